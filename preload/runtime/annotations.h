/* annotations.h: acts on an annotation, in whichever tool's spelling it came. */
#ifndef RUNTIME_ANNOTATIONS_H
#define RUNTIME_ANNOTATIONS_H

#include "runtime/thread.h"
#include "unravel/annotate.h"

void annotate(struct thread *self, enum unravel_annotation what, uint64_t object, uint64_t detail);

#endif
