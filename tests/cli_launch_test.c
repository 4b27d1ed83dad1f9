/* What the launcher and the bare collector do around a program: statuses, signals and files. */
#include <signal.h>
#include <sys/stat.h>

#include "support/programs.h"

/* Does what its first argument says. */
static const char PROGRAM[] =
    "#include <fcntl.h>\n#include <pthread.h>\n#include <signal.h>\n#include <stdio.h>\n"
    "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"
    "static void leave(int number) { _exit(number); }\n"
    "static void relock(void) {\n"
    "    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;\n"
    "    pthread_mutex_lock(&mutex);\n"
    "    pthread_mutex_lock(&mutex);\n"
    "}\n"
    "static void show_inheritance(void) {\n"
    "    sigset_t mask;\n"
    "    sigprocmask(SIG_BLOCK, NULL, &mask);\n"
    "    for (int n = 0; n < 32; n++) {\n"
    "        struct sigaction action = {0};\n"
    "        sigaction(n, NULL, &action);\n"
    "        printf(\"%d %d %d %d\\n\", n, fcntl(n, F_GETFD), sigismember(&mask, n),\n"
    "               action.sa_handler == SIG_IGN);\n"
    "    }\n"
    "}\n"
    "int main(int argc, char **argv) {\n"
    "    setbuf(stdout, NULL);\n"
    "    signal(SIGTERM, leave);\n"
    "    if (!strcmp(argv[1], \"exit\")) return printf(\"%d\", getpid()), argc;\n"
    "    if (!strcmp(argv[1], \"kill\")) raise(SIGKILL);\n"
    "    if (!strcmp(argv[1], \"wait\")) for (puts(\"ready\");;) pause();\n"
    "    if (!strcmp(argv[1], \"relock\")) relock();\n"
    "    if (!strcmp(argv[1], \"inherit\")) show_inheritance();\n"
    "    if (!strcmp(argv[1], \"daemon\") && fork() == 0) {\n"
    "        setsid();\n"
    "        alarm(200);\n"
    "        for (puts(\"ready\"); access(\"go\", F_OK);) usleep(1000);\n"
    "        relock();\n"
    "    }\n"
    "    return 0;\n"
    "}\n";

static const char *program;

static void build_program(void) {
    program = compile_text("program.c", PROGRAM, "");
}

TestSuite(launcher, .init = build_program, .timeout = 300);
TestSuite(preloaded, .init = build_program, .timeout = 300);

static json_int_t program_field(const json_t *report, const char *name) {
    return json_integer_value(json_object_get(json_object_get(report, "program"), name));
}

static struct job start_run(const char *action) {
    struct job job = job_start(
        WORDS(built_path("unravel"), "run", "--format=json", "--report=report", program, action),
        NULL);
    job_await_output(job, "ready");
    return job;
}

static struct job start_preloaded(const char *options, const char *action) {
    return job_start(WORDS(program, action), WORDS(g_strconcat("LD_PRELOAD=", preload_path(), NULL),
                                                   g_strconcat("UNRAVEL_OPTIONS=", options, NULL)));
}

/* The suite's timeout ends the wait for a report that never comes. */
static json_t *await_report(size_t findings) {
    for (;; g_usleep(5000)) {
        json_t *report = json_load_file(scratch_path("report"), 0, NULL);
        if (report && report_is_complete(report) &&
            count_findings(report, NULL, "error") == findings)
            return report;
    }
}

Test(launcher, passes_on_arguments_and_status) {
    struct result result = monitor(program, "exit", "--", "--strict");
    assert_status(result, 4);
    cr_assert(report_is_complete(result.report) && program_field(result.report, "exit_code") == 4);
    result = monitor("--", program, "kill");
    assert_status(result, 128 + SIGKILL);
    cr_assert(report_is_complete(result.report));
    cr_assert_eq(program_field(result.report, "signal"), SIGKILL);
}

Test(launcher, leaks_no_descriptor_or_signal_state) {
#define ODDLY "env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1"
    struct result native = execute(ODDLY, program, "inherit");
    struct result result = execute(ODDLY, built_path("unravel"), "run", "-o", "trace",
                                   "--report=report", program, "inherit");
    assert_status(result, 0);
    cr_assert_str_eq(result.out, native.out);
}

Test(launcher, forwards_a_signal) {
    struct job job = start_run("wait");
    kill(job.pid, SIGTERM);
    struct result result = job_finish(job);
    assert_status(result, SIGTERM);
}

Test(launcher, reports_after_an_interrupt) {
    struct job job = start_run("wait");
    kill(-job.pid, SIGINT);
    struct result result = job_finish(job);
    assert_status(result, 128 + SIGINT);
    cr_assert_eq(count_findings(report_load(scratch_path("report")), NULL, "error"), 0);
}

Test(launcher, ends_a_deadlock) {
    struct result result = monitor(program, "relock");
    assert_status(result, 66);
    cr_assert(first_finding(result.report, "deadlock", "error"));
}

Test(launcher, waits_for_a_daemon) {
    struct job job = start_run("daemon");
    write_file("go", "");
    struct result result = job_finish(job);
    assert_status(result, 66);
}

Test(launcher, does_not_wait_for_children_of_the_shell) {
    struct result result = execute("bash", "-c", "exec \"$0\" run \"$1\" exit 2> >(cat)",
                                   built_path("unravel"), program);
    assert_status(result, 2);
}

Test(launcher, names_files_by_pid) {
    struct result result =
        unravel("run", "--format=json", "--report=r%%.%p", "-o", "t.%p", program, "exit");
    report_load(scratch_path(g_strconcat("r%.", result.out, NULL)));
    result = unravel_json("analyze", g_strconcat("t.", result.out, NULL));
    assert_status(result, 0);
    cr_assert_eq(program_field(result.report, "exit_code"), 2);
}

Test(launcher, record_keeps_earlier_traces_and_secrets) {
    write_file("unravel.trace", "precious");
    struct result result = unravel("record", program, "exit", "hunter2");
    assert_status(result, 3);
    cr_assert(strstr(result.err, "unravel.2.trace"));
    cr_assert_str_eq(read_file(scratch_path("unravel.trace"), NULL), "precious");
    struct stat status;
    cr_assert(stat(scratch_path("unravel.2.trace"), &status) == 0 &&
              status.st_mode % 01000 == 0600);
    cr_assert(strstr(unravel("info", "unravel.2.trace").out, "level:     sync\ncomplete:  yes"));
    cr_assert(!strstr(unravel("dump", "unravel.2.trace").out, "hunter2"));
}

Test(launcher, finds_the_library_when_installed_under_an_awkward_name) {
    execute("install", "-D", built_path("unravel"), "my tools:1/bin/unravel");
    struct result result = execute("my tools:1/bin/unravel", "run", program, "exit");
    assert_status(result, 125);
    execute("install", "-D", built_path("libunravel.so"), "my tools:1/lib/libunravel.so");
    result = execute("my tools:1/bin/unravel", "run", program, "exit");
    assert_status(result, 2);
}

Test(launcher, a_program_that_never_attaches_is_not_clean) {
    const char *library = compile_text("library.c", "int unused;", "-shared");
    const char *broken =
        compile_text("broken.c", "int main(void) { return 0; }",
                     g_strconcat("-Wl,--no-as-needed ", g_shell_quote(library), NULL));
    remove(library);
    struct result result = unravel("run", broken);
    assert_status(result, 125);
    cr_assert(strstr(result.err, "nothing was observed"));
}

Test(preloaded, has_the_report_ready_when_the_program_exits) {
    struct result result = monitor_preloaded(program, "exit");
    assert_status(result, 2);
    cr_assert(report_is_complete(result.report));
}

Test(preloaded, has_the_report_ready_when_it_ends_a_deadlock) {
    struct result result = monitor_preloaded(program, "relock");
    assert_status(result, 128 + SIGKILL);
    cr_assert(first_finding(result.report, "deadlock", "error"));
}

Test(preloaded, reports_on_a_program_that_was_killed) {
    job_finish(start_preloaded("--format=json --report=report", "kill"));
    cr_assert(report_is_complete(await_report(0)));
}

Test(preloaded, adds_what_a_daemon_does_later) {
    struct result result = job_finish(start_preloaded("--format json --report 'report'", "daemon"));
    assert_status(result, 0);
    cr_assert_eq(count_findings(report_load(scratch_path("report")), NULL, "error"), 0);
    write_file("go", "");
    await_report(1);
}

Test(preloaded, refuses_bad_options) {
    for (const char *const *options = WORDS("--stirct", "'open", "word"); *options; options++) {
        struct result result = job_finish(start_preloaded(*options, "exit"));
        assert_status(result, 125);
        cr_assert(g_str_has_prefix(result.err, "unravel: UNRAVEL_OPTIONS: "), "%s", result.err);
        cr_assert_str_empty(result.out);
    }
}
