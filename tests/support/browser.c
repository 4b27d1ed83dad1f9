/* browser.c: as much of HTTP and WebDriver as the tests need. */
#include "support/browser.h"

#include <netinet/in.h>
#include <sys/wait.h>
#include <unistd.h>

static struct job driver;
static int driver_port;
static char *session;

struct response http_request(int port, const char *method, const char *path, const char *headers,
                             const char *body) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){JOB_TIMEOUT_SECONDS, 0},
               sizeof(struct timeval));
    cr_assert_eq(connect(connection, (struct sockaddr *)&address, sizeof address), 0);
    char *request = g_strdup_printf("%s %s HTTP/1.1\r\n%sContent-Length: %zu\r\n\r\n%s", method,
                                    path, headers, strlen(body), body);
    cr_assert_eq(send(connection, request, strlen(request), MSG_NOSIGNAL),
                 (ssize_t)strlen(request));
    FILE *in = fdopen(connection, "r");
    char line[4096];
    cr_assert(fgets(line, sizeof line, in), "no answer to %s %s", method, path);
    int status = (int)strtol(line + strlen("HTTP/1.1"), NULL, 10);
    size_t length = 0;
    while (fgets(line, sizeof line, in) && *line != '\r')
        if (g_ascii_strncasecmp(line, "Content-Length:", strlen("Content-Length:")) == 0)
            length = strtoul(strchr(line, ':') + 1, NULL, 10);
    char *text = g_malloc0(length + 1);
    cr_assert_eq(fread(text, 1, length, in), length);
    fclose(in);
    return (struct response){status, text};
}

const char *job_await_line(struct job job, const char *before) {
    job_await_output(job, before);
    const char *rest = strstr(read_file(job.out_path, NULL), before) + strlen(before);
    return g_strndup(rest, strcspn(rest, "\n"));
}

static json_t *command(const char *method, const char *path, json_t *arguments) {
    struct response response = http_request(
        driver_port, method, g_strconcat("/session", session ?: "", path, NULL),
        g_strdup_printf("Host: 127.0.0.1:%d\r\n", driver_port), json_dumps(arguments, 0));
    cr_assert_eq(response.status, 200, "%s %s: %.400s", path, json_dumps(arguments, 0),
                 response.body);
    return json_object_get(json_loads(response.body, 0, NULL), "value");
}

static void start_browser(void) {
    const char *binary = g_find_program_in_path("chromium");
    cr_assert(binary, "chromium is not installed");
    driver = job_start(WORDS("chromedriver", "--port=0"), NULL);
    driver_port = (int)strtol(job_await_line(driver, "successfully on port "), NULL, 10);
    json_t *flags = json_pack(
        "[sssssssss]", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--window-size=1366,768", g_strconcat("--user-data-dir=", scratch_path("profile"), NULL));
    if (geteuid() == 0) /* Chromium refuses to start as root otherwise */
        json_array_append_new(flags, json_string("--no-sandbox"));
    json_t *started = command("POST", "",
                              json_pack("{s{s{s{ss so}}}}", "capabilities", "alwaysMatch",
                                        "goog:chromeOptions", "binary", binary, "args", flags));
    session = g_strconcat("/", json_string_value(json_object_get(started, "sessionId")), NULL);
}

void browser_open(const char *url) {
    if (!session)
        start_browser();
    command("POST", "/url", json_pack("{ss}", "url", "about:blank"));
    command("POST", "/url", json_pack("{ss}", "url", url));
}

const char *browser_eval(const char *script) {
    json_t *value =
        command("POST", "/execute/sync", json_pack("{ss s[]}", "script", script, "args"));
    return json_is_string(value) ? json_string_value(value) : json_dumps(value, JSON_ENCODE_ANY);
}

void browser_await(const char *selector, const char *text) {
    enum { LOOK_MS = 20, PATIENCE_MS = 60000 };
    const char *script =
        g_strdup_printf("return document.querySelector(`%s`)?.textContent", selector);
    for (int waited = 0; !strstr(browser_eval(script), text); waited += LOOK_MS) {
        cr_assert_lt(waited, PATIENCE_MS, "%s never held '%s', but '%s'", selector, text,
                     browser_eval(script));
        g_usleep(LOOK_MS * 1000);
    }
}

void browser_click(const char *selector) {
    json_t *element = command("POST", "/element",
                              json_pack("{ss ss}", "using", "css selector", "value", selector));
    const char *id = json_string_value(json_object_iter_value(json_object_iter(element)));
    command("POST", g_strconcat("/element/", id, "/click", NULL), json_object());
}

void browser_press(const char *key) {
    command("POST", "/actions",
            json_pack("{s[{ss ss s[{ss ss}{ss ss}]}]}", "actions", "type", "key", "id", "keys",
                      "actions", "type", "keyDown", "value", key, "type", "keyUp", "value", key));
}

void browser_close(void) {
    if (session)
        command("DELETE", "", json_object());
    if (driver.pid) {
        kill(-driver.pid, SIGKILL);
        waitpid(driver.pid, NULL, 0);
    }
}
