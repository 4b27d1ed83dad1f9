/* wrapped.h: atomic operations whose memory order is known, because they come through
 * unravel/atomic.h or libatomic. The monitor performs them itself, so the translator never sees
 * their instructions and infers no order from them. */
#ifndef RUNTIME_WRAPPED_H
#define RUNTIME_WRAPPED_H

#define UNRAVEL_ATOMIC_NO_WRAPPERS
#include "shadow/shadow.h"
#include "unravel/atomic.h"

struct wrapped {
    uint8_t operation; /* enum unravel_operation, without UNRAVEL_OP_THEN_FETCH */
    bool fetches_new;
    uint8_t order, failure_order; /* ATOMIC_ORDER and ATOMIC_BARE */
    uint64_t object, size;
    const void *operand;
    void *result;
};

/* Stands for all of them in cells. The interceptor sets it up. */
extern struct site wrapped_site;

enum wrapped_outcome { WRAPPED_READ, WRAPPED_STORED, WRAPPED_FAULTED };

/* Performs and logs it. After a fault nothing has changed. `self` may be NULL. */
enum wrapped_outcome wrapped_perform(struct thread *self, const struct wrapped *call);

#endif
