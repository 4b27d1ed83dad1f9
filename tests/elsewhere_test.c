/* elsewhere_test.c: a trace whose binary is gone, stripped or rebuilt. */
#include <microhttpd.h>
#include <netinet/in.h>

#include "support/programs.h"

/* Leaves "trace", the binary as "kept/whole", and its debug information as "kept/debug". */
static void record_stripped(void) {
    assert_status(execute("mkdir", "kept", "symbols"), 0);
    assert_status(execute("cp", compile("samples/stock_count.c", "-O0"), "kept/whole"), 0);
    assert_status(execute("objcopy", "--only-keep-debug", "kept/whole", "kept/debug"), 0);
    assert_status(execute("strip", "-o", "stock", "kept/whole"), 0);
    unravel("record", "--level=full", "-o", "trace", "./stock");
}

TestSuite(elsewhere, .init = record_stripped);

static const char *analyzed(const char *const *variables) {
    struct result result = job_finish(
        job_start(WORDS(built_path("unravel"), "analyze", "--strict", "--symbols=symbols", "trace"),
                  variables));
    assert_status(result, 66);
    return result.out;
}

static void expect_symbols(const char *report, bool found) {
    cr_expect_eq(strstr(report, "stock_count.c:") != NULL, found, "%s", report);
    cr_expect_eq(strstr(report, "stock+0x") != NULL, !found, "%s", report);
}

Test(elsewhere, a_separate_debug_file_is_found) {
    expect_symbols(analyzed(WORDS("DEBUGINFOD_URLS=")), false);
    execute("cp", "kept/debug", "symbols/stock.debug");
    expect_symbols(analyzed(WORDS("DEBUGINFOD_URLS=")), true);
}

Test(elsewhere, another_build_is_never_used) {
    const char *other = compile("samples/stock_count.c", "-O1");
    execute("cp", other, "stock");
    execute("cp", other, "symbols/stock");
    expect_symbols(analyzed(WORDS("DEBUGINFOD_URLS=")), false);
    execute("cp", "kept/whole", "symbols/stock");
    expect_symbols(analyzed(WORDS("DEBUGINFOD_URLS=")), true);
}

/* A debuginfod that gives the same file, whatever it is asked for. */
static enum MHD_Result send_file(void *path, struct MHD_Connection *connection,
                                 const char *url G_GNUC_UNUSED, const char *method G_GNUC_UNUSED,
                                 const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
                                 size_t *size G_GNUC_UNUSED, void **state G_GNUC_UNUSED) {
    size_t length;
    const char *contents = read_file(path, &length);
    return MHD_queue_response(
        connection, MHD_HTTP_OK,
        MHD_create_response_from_buffer(length, (void *)contents, MHD_RESPMEM_PERSISTENT));
}

static const char *analyzed_with_server(const char *path, const char *cache) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, send_file, (void *)path,
                         MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    cr_assert(server);
    const char *report = analyzed(
        WORDS(g_strdup_printf("DEBUGINFOD_URLS=http://127.0.0.1:%u",
                              MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port),
              g_strconcat("DEBUGINFOD_CACHE_PATH=", scratch_path(cache), NULL), "no_proxy=*"));
    MHD_stop_daemon(server);
    return report;
}

Test(elsewhere, debuginfod_is_believed_only_for_the_same_build) {
    const char *right = scratch_path("kept/whole"),
               *wrong = compile("samples/stock_count.c", "-O1");
    expect_symbols(analyzed_with_server(right, "cache-1"), true);
    expect_symbols(analyzed_with_server(wrong, "cache-2"), false);
    execute("rm", "stock");
    expect_symbols(analyzed_with_server(right, "cache-3"), true);
    expect_symbols(analyzed_with_server(wrong, "cache-4"), false);
}
