/* lab_test.c: the lab's server, and its page in a browser. */
#include <sys/wait.h>

#include "support/browser.h"

#define LEFT "\uE012"
#define RIGHT "\uE014"
#define HOME "\uE011"
#define END "\uE010"

static struct job lab;
static const char *address, *root;
static int port;

static void close_lab(void) {
    if (lab.pid && kill(lab.pid, SIGTERM) == 0)
        waitpid(lab.pid, NULL, 0);
    lab.pid = 0;
}

static void close_all(void) {
    close_lab();
    browser_close();
}

TestSuite(lab, .fini = close_all);

static void open_lab(const char *const *words) {
    close_lab();
    lab = job_start(words, NULL);
    const char *rest = job_await_line(lab, "http://127.0.0.1:");
    address = g_strconcat("http://127.0.0.1:", rest, NULL);
    port = (int)strtol(rest, (char **)&root, 10);
}

#define LAB(...) open_lab(WORDS(built_path("unravel"), "lab", __VA_ARGS__))

static struct response post(const char *name, const char *headers, const char *body) {
    return http_request(port, "POST", g_strconcat(root, name, NULL),
                        headers ?: g_strdup_printf("Host: 127.0.0.1:%d\r\n", port), body);
}

static const char *field(struct response response, const char *key) {
    cr_assert_eq(response.status, 200, "%s", response.body);
    return json_string_value(json_object_get(json_loads(response.body, 0, NULL), key));
}

Test(lab, answers_only_its_own_page) {
    LAB("--", compile("samples/stock_count.c", "-O0"));
    const char *host = g_strdup_printf("Host: 127.0.0.1:%d\r\n", port);
    cr_expect_eq(http_request(port, "GET", root, host, "").status, 200);
    cr_expect_eq(http_request(port, "GET", "/", host, "").status, 403);
    char *near = g_strdup(root);
    near[strlen(near) - 2] ^= 1;
    cr_expect_eq(http_request(port, "GET", near, host, "").status, 403);
    cr_expect_eq(http_request(port, "GET", g_strconcat(root, "../x", NULL), host, "").status, 404);
    cr_expect_eq(post("run", g_strdup_printf("Host: other.test:%d\r\n", port), "{}").status, 403);
    cr_expect_eq(post("run", g_strconcat(host, "Origin: http://other.test\r\n", NULL), "{}").status,
                 403);
    cr_expect_eq(post("run", g_strconcat(host, "Origin: null\r\n", NULL), "{}").status, 403);
    cr_expect(strstr(read_file("/proc/net/tcp", NULL),
                     g_strdup_printf("0100007F:%04X 00000000:0000 0A", port)));
}

Test(lab, survives_bad_requests) {
    LAB("--", compile("samples/stock_count.c", "-O0"));
    for (const char *const *body = WORDS(
             "", "[]", "{\"program\":\"true\"}", "{\"choices\":3}", "{\"choices\":[[9,1,0,1]]}",
             "{\"choices\":[[0,8,0,1]]}", "{\"choices\":[[0,3,0,1]]}", "{\"choices\":[[0,1,7,1]]}",
             "{\"choices\":[[0,1,0,2000000000]]}", "{\"setup\":\"\"}", "{\"setup\":\"x-1-1\"}");
         *body; body++)
        cr_expect_eq(post("run", NULL, *body).status, 400, "%s", *body);
    cr_expect_eq(post("run", NULL, g_strnfill(3 << 20, ' ')).status, 413);
    cr_expect_str_eq(field(post("run", NULL, "{}"), "output"), "3 left\n");
}

Test(lab, a_found_failure_is_saved_replayed_and_opened_again) {
    const char *program = compile("samples/last_seat.c", "-O0");
    LAB("--", program);
    json_t *steps[2];
    for (int i = 0; i < 2; i++)
        steps[i] =
            json_object_get(json_loads(post("run", NULL, "{\"random\":5}").body, 0, NULL), "steps");
    cr_expect(json_equal(steps[0], steps[1]));
    struct response found = post("find", NULL, "{}");
    cr_expect_str_eq(field(found, "title"), "Check, then act");
    json_t *run = json_loads(found.body, 0, NULL);
    json_t *route = json_pack("{sO sO}", "setup", json_object_get(run, "setup"), "choices",
                              json_object_get(run, "choices"));
    write_file("saved", field(post("schedule", NULL, json_dumps(route, 0)), "schedule"));
    assert_status(unravel("replay", "saved", "--", program), 128 + SIGABRT);
    LAB("saved", "--", program);
    cr_expect_str_eq(field(post("run", NULL, "{}"), "cause"), field(found, "cause"));
}

Test(lab, keeps_the_memory_model_of_its_schedule) {
    const char *program = compile("tests/programs/driven/dekker.c", "-O2 -DFENCE=");
    assert_status(unravel("explore", "--memory-model=tso", "-o", "schedule", program), 66);
    LAB("schedule", "--", program);
    cr_expect(strstr(field(post("run", NULL, "{}"), "cause"), "store buffer"));
}

static void step_until(const char *thread, const char *step) {
    const char *script = g_strdup_printf(
        "return document.querySelector('.choice.planned[data-thread=\"%s\"]')?.textContent",
        thread);
    for (int steps = 0; !g_str_equal(browser_eval(script), step); steps++) {
        cr_assert_lt(steps, 20, "thread %s never comes to %s", thread, step);
        browser_press(RIGHT);
    }
}

static void choose(const char *thread) {
    browser_click(g_strdup_printf(".choice[data-thread=\"%s\"]", thread));
    browser_await("body:not(.busy)", "Step");
}

static void steers_the_stock_sample(void) {
    LAB("--", compile("samples/stock_count.c", "-O0"));
    browser_open(address);
    browser_await("#position", "Step 0 of");
    browser_click("#step");
    browser_press(RIGHT);
    browser_await("#position", "Step 2 of");
    browser_click("#back");
    browser_press(LEFT);
    browser_await("#position", "Step 0 of");
    browser_press(END);
    browser_await("#outcome", "3 left");
    browser_await("#findings", "Data race on stock");

    /* Ada reads, Ben reads, Ada writes, Ben writes. */
    browser_press(HOME);
    cr_expect_str_empty(browser_eval("return document.querySelector('#findings').textContent"));
    step_until("1", "write stock");
    browser_await("#code .here.t1", "stock -= order->quantity");
    choose("2");
    step_until("2", "write stock");
    choose("1");
    browser_await("#values", "stock = 7");
    choose("2");
    browser_await("#values", "stock = 6");

    const char *position = browser_eval("return document.querySelector('#position').textContent");
    browser_open(browser_eval("writeLink(); return location.href"));
    browser_await("#position", position);
    browser_await("#values", "stock = 6");
    browser_press(END);
    browser_await("#outcome", "6 left");
    browser_await("#outcome", "ada's update was lost");
}

static void finds_a_deadlock(void) {
    LAB("--", compile("samples/transfer_deadlock.c", "-O0"));
    browser_open(address);
    browser_await("#position", "Step 0 of");
    browser_click("#find");
    browser_await("#outcome", "Deadlock");
    browser_await("#locks", "savings.lockheld bymainwaitingthread 1");
}

static void keeps_text_inert(void) {
    LAB("--", compile("tests/programs/markup.c", "-O0"));
    browser_open(address);
    browser_await("#code", "</script><img src=x onerror=");
    browser_await("#steps", "\\x1b[2J");
    cr_expect_str_eq(browser_eval("return document.images.length + document.title"),
                     "0unravel lab");
}

/* One test, since a browser is slow to start. */
Test(lab, is_steered_from_a_browser) {
    steers_the_stock_sample();
    finds_a_deadlock();
    keeps_text_inert();
}
