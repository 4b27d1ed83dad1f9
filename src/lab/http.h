/* http.h: serves the lab to a browser on this machine. */
#ifndef LAB_HTTP_H
#define LAB_HTTP_H

#include "lab/lab.h"

struct http;

/* Listens on 127.0.0.1. Port 0 is any free one. `title` names the program on the page. */
struct http *http_open(struct lab *lab, const char *title, uint16_t port, GError **error);
void http_close(struct http *http); /* accepts NULL */

/* It holds the secret. */
const char *http_address(const struct http *http);
/* Answers the requests that come within a moment. */
void http_serve(struct http *http);

#endif
