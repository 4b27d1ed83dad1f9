/* history.c: the slow path of a history. */
#include "analyze/history.h"

#include <string.h>

void history_resize(struct history *history, size_t size, uint32_t capacity) {
    uint32_t kept = MIN(history->count, capacity);
    uint32_t dropped = history->count - kept;
    uint64_t horizon = dropped ? history_until(history, size, dropped - 1) : history->horizon;
    char *items = g_malloc_n(capacity, size);
    for (uint32_t i = 0; i < kept; i++)
        memcpy(items + i * size, history_at(history, size, dropped + i), size);
    g_free(history->items);
    *history = (struct history){items, capacity, kept, 0, horizon};
}
