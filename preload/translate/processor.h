/* processor.h: saves and restores the floating-point and vector registers. */
#ifndef TRANSLATE_PROCESSOR_H
#define TRANSLATE_PROCESSOR_H

#include <stdint.h>

enum { VECTOR_STATE_ALIGNMENT = 64, VECTOR_STATE_LIMIT = 4096 };

extern uint32_t vector_state_bytes;

/* Gives up if the processor lacks what translated code needs. */
void processor_start(void);

/* In the layout that the kernel gives signal handlers. */
void vector_state_save(void *area);
void vector_state_restore(const void *area);

#endif
