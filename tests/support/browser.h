/* browser.h: HTTP to a server that the test started, and headless Chromium through ChromeDriver.
 * Whatever goes wrong fails the test. */
#ifndef SUPPORT_BROWSER_H
#define SUPPORT_BROWSER_H

#include "support/programs.h"

struct response {
    int status;
    const char *body;
};

/* To 127.0.0.1. `headers` are whole lines, and include Host. */
struct response http_request(int port, const char *method, const char *path, const char *headers,
                             const char *body);

/* Waits for the job to print `before`, and returns the rest of that line. */
const char *job_await_line(struct job job, const char *before);

/* Loads the page afresh, starting the browser if need be. */
void browser_open(const char *url);
/* Runs a function's body in the page, and returns its result as text. */
const char *browser_eval(const char *script);
/* Waits until the text of the first element that matches holds `text`. */
void browser_await(const char *selector, const char *text);
void browser_click(const char *selector);
void browser_press(const char *key); /* a WebDriver key */
/* For a test's .fini. */
void browser_close(void);

#endif
