/* http.c: one page and three requests, all below a secret path, in the caller's thread.
 * Invariant: nothing is answered unless Host names this server, Origin (if any) is its page, and
 * the path opens with the secret. So no other site or user can drive the program. */
#include "lab/http.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "lab/page.h"
#include "report/writers.h"

enum {
    SECRET_BYTES = 16,
    BODY_MAX = 2 << 20,
    CONNECTIONS_MAX = 64,
    IDLE_SECONDS = 60,
    MOMENT_MS = 200
};

struct http {
    struct lab *lab;
    struct MHD_Daemon *daemon;
    GString *root; /* "/SECRET/" */
    char *hosts[3], *address, *page;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               const char *body) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "Referrer-Policy", "same-origin");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "X-Frame-Options", "DENY");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why) {
    g_autofree char *valid = g_utf8_make_valid(why, -1);
    return respond(connection, status, "text/plain; charset=utf-8", valid);
}

/* Takes as long for a near guess as for a far one. */
static bool has_secret(const struct http *http, const char *path) {
    if (strlen(path) < http->root->len)
        return false;
    volatile unsigned difference = 0;
    for (size_t i = 0; i < http->root->len; i++)
        difference |= path[i] ^ http->root->str[i];
    return !difference;
}

static bool is_allowed(const struct http *http, struct MHD_Connection *connection,
                       const char *path) {
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    const char *origin = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Origin");
    g_autofree char *own_origin = g_strconcat("http://", host, NULL);
    return host && g_strv_contains((const char *const *)http->hosts, host) &&
           (!origin || g_str_equal(origin, own_origin)) && has_secret(http, path);
}

static enum MHD_Result answer_post(struct http *http, struct MHD_Connection *connection,
                                   const char *name, const GString *body) {
    json_t *(*answer)(struct lab *, json_t *, GError **) =
        g_str_equal(name, "run")        ? lab_run
        : g_str_equal(name, "find")     ? lab_find_failure
        : g_str_equal(name, "schedule") ? lab_schedule
                                        : NULL;
    if (!answer)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such request");
    if (body->len > BODY_MAX)
        return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE, "the request is too long");
    g_autoptr(GError) error = NULL;
    json_auto_t *route = json_loadb(body->str, body->len, 0, NULL);
    json_auto_t *view = answer(http->lab, route, &error);
    if (!view)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, error->message);
    g_autofree char *text = json_dumps(view, JSON_COMPACT | JSON_ENSURE_ASCII);
    return respond(connection, MHD_HTTP_OK, "application/json", text);
}

/* Called for the headers, for each piece of the body, and at its end. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version G_GNUC_UNUSED,
                              const char *piece, size_t *size, void **state) {
    struct http *http = context;
    GString *body = *state;
    if (!body) {
        *state = g_string_new(NULL);
        return MHD_YES;
    }
    bool allowed = is_allowed(http, connection, path);
    if (*size) {
        if (allowed && body->len <= BODY_MAX)
            g_string_append_len(body, piece, (gssize)*size);
        *size = 0;
        return MHD_YES;
    }
    if (!allowed)
        return refuse(connection, MHD_HTTP_FORBIDDEN, "open the address that unravel lab printed");
    const char *name = path + http->root->len;
    if (g_str_equal(method, "POST"))
        return answer_post(http, connection, name, body);
    if (g_str_equal(method, "GET") && !*name)
        return respond(connection, MHD_HTTP_OK, "text/html; charset=utf-8", http->page);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such page");
}

static void forget(void *context G_GNUC_UNUSED, struct MHD_Connection *connection G_GNUC_UNUSED,
                   void **state, enum MHD_RequestTerminationCode why G_GNUC_UNUSED) {
    if (*state)
        g_string_free(g_steal_pointer(state), true);
}

static int listen_on_loopback(uint16_t *port) {
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, CONNECTIONS_MAX) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        close(listener);
        return -1;
    }
    *port = ntohs(address.sin_port);
    return listener;
}

struct http *http_open(struct lab *lab, const char *title, uint16_t port, GError **error) {
    uint8_t secret[SECRET_BYTES];
    int listener = getentropy(secret, sizeof secret) == 0 ? listen_on_loopback(&port) : -1;
    if (listener < 0) {
        fail_errno(error, "cannot listen on 127.0.0.1:%u", port);
        return NULL;
    }
    struct http *http = g_new(struct http, 1);
    json_auto_t *data = json_pack("{so}", "program", json_text(title));
    *http = (struct http){.lab = lab,
                          .root = g_string_new("/"),
                          .hosts = {g_strdup_printf("127.0.0.1:%u", port),
                                    g_strdup_printf("localhost:%u", port), NULL},
                          .page = page_render(PAGE_LAB, data)};
    for (size_t i = 0; i < sizeof secret; i++)
        g_string_append_printf(http->root, "%02x", secret[i]);
    g_string_append_c(http->root, '/');
    http->address = g_strconcat("http://", http->hosts[0], http->root->str, NULL);
    http->daemon = MHD_start_daemon(MHD_USE_AUTO, 0, NULL, NULL, handle, http,
                                    MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                                    CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                                    MHD_OPTION_NOTIFY_COMPLETED, forget, NULL, MHD_OPTION_END);
    if (http->daemon)
        return http;
    fail_errno(error, "cannot start the lab's server");
    http_close(http);
    return NULL;
}

void http_close(struct http *http) {
    if (!http)
        return;
    g_clear_pointer(&http->daemon, MHD_stop_daemon);
    g_string_free(http->root, true);
    g_free(http->hosts[0]);
    g_free(http->hosts[1]);
    g_free(http->address);
    g_free(http->page);
    g_free(http);
}

const char *http_address(const struct http *http) {
    return http->address;
}

void http_serve(struct http *http) {
    MHD_run_wait(http->daemon, MOMENT_MS);
}
