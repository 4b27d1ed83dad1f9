/* stacks.h: turns the modules and frames of a process into stacks that outlive it. */
#ifndef ANALYZE_STACKS_H
#define ANALYZE_STACKS_H

#include "analyze/process.h"
#include "analyze/spans.h"

struct mapped_module {
    struct span span;
    const struct module *module;
    uint64_t mapped_at; /* the number of the event */
};

const struct mapped_module *stacks_module_at(const struct process *process, uint64_t address);
const struct frame *stacks_resolve(struct process *process, uint32_t stack);

/* Names the instruction of an access. Inside a library, the calls that led there count too. */
uint64_t stacks_access_key(struct process *process, uint32_t stack);

/* Names a call to the pthread API, deeply enough to see past lock guards and other wrappers. */
uint64_t stacks_call_key(struct process *process, uint32_t stack);

void stacks_on_module(struct process *process, const struct event *event);
void stacks_on_frame(struct process *process, const struct event *event);

void stacks_init(struct process *process);
void stacks_clear(struct process *process);

#endif
