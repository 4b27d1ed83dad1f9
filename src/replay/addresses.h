/* addresses.h: one process's addresses and stacks as places and sites, from its definitions. */
#ifndef REPLAY_ADDRESSES_H
#define REPLAY_ADDRESSES_H

#include "analyze/finding.h"

struct addresses {
    GTree *modules;
    GHashTable *sites; /* by stack */
    GStringChunk *strings;
};

void addresses_init(struct addresses *addresses);
void addresses_clear(struct addresses *addresses);

/* Takes in an EV_MODULE or EV_FRAME, and ignores the rest. Returns the module that it defines. */
const struct module *addresses_define(struct addresses *addresses, const struct event *event);

/* Its module lasts until another is defined. */
struct place addresses_place(const struct addresses *addresses, uint64_t address);
/* The stack's innermost site outside the monitor, or 0. */
uint64_t addresses_site(const struct addresses *addresses, uint32_t stack);

#endif
