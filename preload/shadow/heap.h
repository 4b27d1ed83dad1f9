/* heap.h: what the allocator's wrappers tell the runtime. `room` is 0 while there is one thread. */
#ifndef SHADOW_HEAP_H
#define SHADOW_HEAP_H

#include "shadow/shadow.h"

/* `site` is NULL for a block of libc's own. */
void heap_allocated(struct thread *self, uint64_t block, uint64_t size, uint64_t room,
                    struct site *site, uint64_t wrapper);
/* Sets up the wrapper's site on first use. */
void heap_freeing(struct thread *self, uint64_t block, uint64_t room, struct site *site,
                  uint64_t wrapper);

#endif
