/* serial.h: what the commands that run a program serially share. */
#ifndef CLI_SERIAL_H
#define CLI_SERIAL_H

#include <signal.h>

#include "schedule/schedule.h"

/* From now on, a request to stop only stores its signal's number in the result. */
const volatile sig_atomic_t *serial_catch_interrupts(void);

/* All of our standard input, so that each of many runs can be given it. A terminal gives none. */
GBytes *serial_read_input(GError **error);

/* Nanoseconds since 1970. */
uint64_t serial_epoch(void);

/* The status that a shell would give for it. */
int serial_status(struct schedule_outcome outcome);

#endif
