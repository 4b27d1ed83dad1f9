/* cursor.c: reads one ring and hands its room back.
 * Invariant: indices into shared memory come from private copies that have been checked. */
#include "collect/cursor.h"

#include "collect/channel.h"

void cursor_open(struct cursor *cursor, struct channel *channel, uint32_t index) {
    struct ring *ring = &channel->rings[index];
    *cursor = (struct cursor){.ring = ring, .slots = channel->slots[index], .thread = ring->thread};
}

bool cursor_refresh(struct cursor *cursor) {
    /* The state first: once it reads closed, the head is the last one. */
    cursor->closed =
        atomic_load_explicit(&cursor->ring->state, memory_order_acquire) == RING_CLOSED;
    uint32_t head = ring_published(cursor->ring);
    uint32_t unmerged = head - cursor->tail;
    if (unmerged > RING_SLOTS || unmerged < cursor->head - cursor->tail)
        return false;
    cursor->head = head;
    return true;
}

bool cursor_take_text(struct cursor *cursor, struct batch *batch) {
    uint32_t size = batch_next(batch)->size;
    uint32_t slots = ring_slots_for_text(size);
    if (size > EVENT_TEXT_MAX || slots >= cursor->head - cursor->tail)
        return false;
    _Static_assert(EVENT_TEXT_MAX % sizeof(struct record) == 0, "whole slots fit the buffer");
    for (uint32_t i = 0; i < slots; i++)
        memcpy(batch->text + i * sizeof(struct record), cursor_slot(cursor, cursor->tail + 1 + i),
               sizeof(struct record));
    cursor->tail += 1 + slots;
    batch_commit_text(batch);
    return true;
}

void cursor_release(struct cursor *cursor) {
    uint32_t done = cursor->tail - (cursor->streak.kind != 0);
    if (cursor->released == done)
        return;
    cursor->released = done;
    cursor->stalled_for = 0;
    ring_consume(cursor->ring, done);
    /* The exchange is a full barrier: a producer that sets `waiting` later sees the new tail. */
    if (atomic_exchange(&cursor->ring->waiting, 0))
        futex_wake_all(&cursor->ring->tail);
}

void cursor_skip_to(struct cursor *cursor, uint32_t head) {
    cursor->head = cursor->tail = head;
    cursor->streak.kind = 0;
    cursor->released = atomic_load(&cursor->ring->tail);
    cursor_release(cursor);
}

void cursor_close(struct cursor *cursor) {
    struct ring *ring = g_steal_pointer(&cursor->ring);
    atomic_store_explicit(&ring->head, 0, memory_order_relaxed);
    atomic_store_explicit(&ring->tail, 0, memory_order_relaxed);
    atomic_store_explicit(&ring->waiting, 0, memory_order_relaxed);
    atomic_store_explicit(&ring->pid, 0, memory_order_relaxed);
    /* Pairs with the compare-and-swap that claims the ring. */
    atomic_store_explicit(&ring->state, RING_FREE, memory_order_release);
}
