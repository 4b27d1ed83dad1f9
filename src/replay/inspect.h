/* inspect.h: reads a run that stands still, as the program sees itself. Nothing here changes it. */
#ifndef REPLAY_INSPECT_H
#define REPLAY_INSPECT_H

#include "serial/session.h"

/* In the order in which gdb asks for them. */
struct __attribute__((packed)) inspected_registers {
    uint64_t general[16], pc;
    uint32_t flags, segments[6];
    uint8_t x87[8][10];
    uint32_t x87_control[8];
    uint8_t xmm[16][16];
    uint32_t mxcsr;
};

bool inspect_registers(pid_t pid, const struct standing *thread,
                       struct inspected_registers *registers);

/* From a file of /proc/PID, such as "mem". Returns how many bytes there were, or -1. */
ssize_t inspect_file(pid_t pid, const char *name, uint64_t offset, void *bytes, size_t size);

/* Where the thread's own variables of the module with that link map begin, or 0. */
uint64_t inspect_thread_storage(pid_t pid, const struct standing *thread, uint64_t link_map);

#endif
