/* html_test.c: the HTML report, in a browser. */
#include "support/browser.h"

static void open_report(const char *program) {
    assert_status(unravel("run", "--format=html", "--report=report.html", program), 66);
    browser_open(g_filename_to_uri(scratch_path("report.html"), NULL, NULL));
}

static void shows_a_race(void) {
    open_report(compile("samples/stock_count.c", "-O0"));
    browser_await(".finding summary", "Data race on stock");
    browser_await(".event .here", "stock -= order->quantity;");
    browser_await(".status", "Events");
    cr_expect_str_eq(browser_eval("const {at, earlier} = data.timeline.marks[0];"
                                  "return 0 < earlier && earlier < at"),
                     "true");
    const char *whole = browser_eval("return document.querySelector('canvas').toDataURL()");
    browser_click("#zoom-in");
    cr_expect_str_neq(browser_eval("return new Promise(requestAnimationFrame).then(() => "
                                   "document.querySelector('canvas').toDataURL())"),
                      whole);
    cr_expect_str_eq(browser_eval("return performance.getEntriesByType('resource').length"), "0");
}

static void keeps_text_inert(void) {
    const char *source = read_file(source_path("tests/programs/markup.c"), NULL);
    open_report(compile_text("<img src=y>\033\xff.c", source, "-O0"));
    browser_await(".event .here", "</script><img src=x onerror=");
    browser_await(".events", "\\x1b[2J");
    browser_await(".events", "<img src=y>\\x1b");
    cr_expect_str_eq(browser_eval("return document.images.length + document.title"),
                     "0unravel report");
}

/* A long run, which ends with each thread holding the lock that the other wants. */
static void summarises_a_long_deadlock(void) {
    open_report(compile_text("long.c",
                             "#include <pthread.h>\n"
                             "pthread_mutex_t locks[2], busy; pthread_barrier_t both;\n"
                             "void *work(void *odd) {\n"
                             "  for (int i = 0; i < 250000; i++)\n"
                             "    pthread_mutex_lock(&busy), pthread_mutex_unlock(&busy);\n"
                             "  pthread_mutex_lock(&locks[!!odd]); pthread_barrier_wait(&both);\n"
                             "  pthread_mutex_lock(&locks[!odd]); return 0; }\n"
                             "int main(void) { pthread_t t; pthread_barrier_init(&both, 0, 2);\n"
                             "  pthread_create(&t, 0, work, &t); work(0); }\n",
                             "-O0"));
    browser_await(".graph", "wants locks[0]");
    browser_await(".graph", "wants locks[1]");
    browser_await(".contended", "mutex locks[1]");
    browser_await(".status", "Pale bars");
    cr_expect_lt(strlen(read_file(scratch_path("report.html"), NULL)), 4 << 20);
}

static void shows_the_run_that_a_search_found(void) {
    assert_status(unravel("explore", "--format=html", "--report=report.html", "-o", "schedule",
                          compile("samples/last_seat.c", "-O0")),
                  66);
    browser_open(g_filename_to_uri(scratch_path("report.html"), NULL, NULL));
    browser_await(".verdict", "Check, then act. Both threads read seats = 1");
    browser_await(".story", "write seats = -1");
    /* Each thread takes the lock twice, and most find it free. */
    cr_expect_str_eq(browser_eval("const {lanes, strokes, contended} = data.timeline;"
                                  "return [lanes.length, strokes.filter(([kind]) => !kind).length,"
                                  "contended.every(({waits}) => waits < 3)].join()"),
                     "3,4,true");
}

/* One test, since a browser is slow to start. */
Test(html, draws_findings_and_the_run, .fini = browser_close) {
    shows_a_race();
    shows_the_run_that_a_search_found();
    keeps_text_inert();
    summarises_a_long_deadlock();
}
