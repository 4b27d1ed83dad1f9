/* stacks.h: interns call stacks, so that a cell or an event names a whole stack in 32 bits. A
 * stack is defined in the trace only when an event first refers to it. */
#ifndef RUNTIME_STACKS_H
#define RUNTIME_STACKS_H

#include "runtime/thread.h"

enum { EMPTY_STACK = 1 }; /* 0 stands for "not yet known" in a call frame */

struct stack_node {
    uint64_t address; /* with the module's serial above it */
    uint32_t caller;
    uint32_t site; /* address of the struct site that accesses memory here, or 0 */
};

extern struct lock stacks_lock;
extern struct stack_node *stack_nodes;
extern uint8_t *stack_announced;

void stacks_start(void);
uint32_t stack_push(uint32_t caller, uint64_t address);

void stack_announce_slowly(uint32_t stack);
void stacks_forget_announcements(void);

/* Returns the id by which an event refers to the stack. */
static inline uint32_t stack_announce(uint32_t stack) {
    if (stack <= EMPTY_STACK)
        return 0;
    if (UNLIKELY(!stack_announced[stack]))
        stack_announce_slowly(stack);
    return stack;
}

uint32_t stack_resolve_context(struct thread *self);

/* Full level: the calls that led to the running function. */
static inline uint32_t stack_context(struct thread *self) {
    uint32_t context = self->cpu.top->context;
    return LIKELY(context) ? context : stack_resolve_context(self);
}

/* The stack of the call to the interceptor whose frame address is given, at either level. */
uint32_t stack_of_call(struct thread *self, const uint64_t *frame);

/* Sync level. Until this has run, a stack is its innermost frame alone. */
void unwinder_load(void);
void unwinder_forget(void);

#endif
