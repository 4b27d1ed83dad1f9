#include "shadow/heap.h"

#include "runtime/log.h"
#include "runtime/stacks.h"
#include "schedule/schedule.h"

void heap_allocated(struct thread *self, uint64_t block, uint64_t size, uint64_t room) {
    shadow_reset(block, room);
    log_event(self, EV_ALLOC, 0, stack_context(self), block, size);
}

void heap_freeing(struct thread *self, uint64_t block, uint64_t room, struct site *site,
                  uint64_t wrapper) {
    if (UNLIKELY(!site->pc))
        site_init(site, wrapper, 0, ACCESS_WRITE | ACCESS_FREE);
    if (is_scheduled(self))
        serial_routine(self, block, room, site->flags);
    if (room < (uint64_t)1 << 40) /* else the pointer is wild, and the allocator will say so */
        shadow_free(self, block, room, site);
}
