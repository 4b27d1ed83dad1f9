/* requests.h: the annotations that mark requests and mutations. */
#ifndef INTERCEPT_REQUESTS_H
#define INTERCEPT_REQUESTS_H

#include "runtime/annotations.h"

void mark_request(struct thread *self, uint32_t stack, enum unravel_annotation what, void *object,
                  uint64_t detail);

#endif
