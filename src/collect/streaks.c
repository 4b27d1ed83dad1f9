/* streaks.c: reads the length of a streak again, and tells the difference.
 * Invariant: a cursor is in a bucket only while its streak is open. */
#include "collect/streaks.h"

static struct cursor **bucket_of(struct merge *merge, uint64_t object) {
    return &merge->streaks[ticket_stripe(object) % STREAK_BUCKETS];
}

static void unlink_at(struct merge *merge, struct cursor **link) {
    merge->stripes[ticket_stripe((*link)->streak.object)].streaks--;
    *link = (*link)->next_streak;
}

void streaks_open(struct merge *merge, struct cursor *cursor, const struct record *record) {
    struct cursor **bucket = bucket_of(merge, record->object);
    cursor->streak = *record;
    cursor->next_streak = *bucket;
    *bucket = cursor;
    merge->stripes[ticket_stripe(record->object)].streaks++;
}

static void catch_up(struct merge *merge, struct cursor *cursor) {
    struct record *streak = &cursor->streak;
    uint64_t length =
        __atomic_load_n(&cursor_slot(cursor, cursor->tail - 1)->arg, __ATOMIC_ACQUIRE);
    if (length < streak->arg || length > STREAK_MAX) {
        merge->damage = STREAK_DAMAGE;
        return;
    }
    while (streak->arg < length) {
        struct event *event = batch_next(merge->batch);
        event_from_record(event, streak, merge->process);
        event->thread = cursor->thread;
        event->position = cursor->position + 1;
        event->arg = length - streak->arg - 1;
        if (streak->arg % 2 == 0)
            *event = streak_unlock(event);
        streak->arg += 1 + event->arg;
        cursor->position += 1 + event->arg;
        batch_commit(merge->batch);
    }
}

void streaks_follow(struct merge *merge, struct cursor *cursor) {
    catch_up(merge, cursor);
    if (cursor->tail == cursor->head && !cursor->closed)
        return;
    struct cursor **link = bucket_of(merge, cursor->streak.object);
    while (*link && *link != cursor)
        link = &(*link)->next_streak;
    if (*link)
        unlink_at(merge, link);
    cursor->streak.kind = 0;
}

void streaks_precede(struct merge *merge, uint64_t object, uint8_t kind) {
    for (struct cursor **link = bucket_of(merge, object), *cursor; (cursor = *link);) {
        bool matches = cursor->streak.object == object;
        if (matches)
            catch_up(merge, cursor);
        /* Once another thread has held the mutex, the streak cannot go on. */
        if (matches && (kind == EV_LOCK || kind == EV_STREAK))
            unlink_at(merge, link);
        else
            link = &cursor->next_streak;
    }
}
