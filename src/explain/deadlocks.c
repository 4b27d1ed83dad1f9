/* deadlocks.c: says what each stuck or spinning thread waits for, and what became of its wake-up.
 */
#include "explain/cause.h"

enum { WAITERS_TOLD = 6, READS_SEARCHED = 4 };

/* The step in which the lock's present holder took it, or NULL. */
static struct story_step *holder_of(const struct story *story, uint64_t lock) {
    struct table released = {0};
    struct story_step *found = NULL;
    for (guint i = story->taken; i-- > 0 && !found;) {
        struct story_step *step = story_step(story, i);
        if ((step->kind == STEP_UNLOCK && step->object == lock) ||
            (step->kind == STEP_WAIT && step->detail == lock)) {
            map_insert(&released, step->thread)->number++;
        } else if (step->kind == STEP_LOCK && step->object == lock && step->wake == WAKE_PROCEED) {
            struct map_entry *unlocks = map_insert(&released, step->thread);
            if (unlocks->number)
                unlocks->number--;
            else if (!(step->flags & SYNC_TRY) || story->source == STORY_TRACE)
                found = step; /* a live try may have failed */
        }
    }
    table_clear(&released);
    return found;
}

/* A thread that is left alone begins its wait without a step. */
static struct story_step *wait_of(struct story_step *waiter) {
    return waiter->before && waiter->before->kind == STEP_WAIT ? waiter->before : waiter;
}

static const char *tell_lost_wakeup(struct teller *teller, struct story_step *waiter) {
    if (waiter->kind != STEP_WAKE)
        return NULL;
    struct story_step *wait = wait_of(waiter), *first = story_step(teller->story, 0);
    struct story_step *signal = wait;
    while (signal > first && (signal->kind != STEP_SIGNAL || signal->object != wait->object))
        signal--;
    if (signal->kind != STEP_SIGNAL || signal->object != wait->object ||
        signal->thread == wait->thread)
        return NULL;
    struct story_step *read = access_before(wait);
    if (!read && !signal->waiters) {
        tell(teller,
             "%T signalled %N %W while no thread was waiting. %T began to wait only afterwards "
             "%W, and no signal follows.",
             signal, signal, signal, wait, wait);
        return "Lost wake-up";
    }
    for (int i = 0; read && read < signal && i < READS_SEARCHED; i++, read = access_before(read)) {
        struct story_step *change = read->kind == STEP_READ ? change_since(read, wait) : NULL;
        if (!change)
            continue;
        tell(teller,
             "%T read %N = %V %W. Before it began to wait, %T set %N to %A %W and signalled %N "
             "%W. ",
             read, read, read, read, change, change, change, change, signal, signal);
        tell(teller, "%T then waited %W without looking again, for a signal that had already gone.",
             wait, wait);
        return "Lost wake-up";
    }
    return NULL;
}

/* Of what the waiter had looked at, and that has changed without its waking. */
static void tell_unseen_change(struct teller *teller, struct story_step *wait) {
    struct story_step *end = story_step(teller->story, teller->story->taken), *change = NULL;
    struct story_step *read = wait->before;
    for (int i = 0; !change && read && read->kind == STEP_READ && i < READS_SEARCHED;
         i++, read = read->before)
        change = change_since(read, end);
    if (!change)
        return;
    struct story_step *signal = change;
    while (signal < end && (signal->kind != STEP_SIGNAL || signal->object != wait->object))
        signal++;
    tell(teller, "%T has since set %N to %A %W", change, change, change, change);
    if (signal == end)
        tell(teller, ", and no signal on %N followed. ", wait);
    else if (signal > wait && signal->waiters > 1)
        tell(teller, ", but the signal on %N %W woke only one of its waiters. ", signal, signal);
    else
        tell(teller, ". ");
}

static void tell_waiter(struct teller *teller, struct story_step *waiter) {
    struct story_step *holder =
        waiter->kind == STEP_LOCK ? holder_of(teller->story, waiter->object) : NULL;
    struct story_step *wait = wait_of(waiter);
    struct story_step *read = waiter->kind == STEP_WAKE ? wait->before : NULL;
    if (holder && holder->thread == waiter->thread)
        tell(teller, "%T waits for %N, which it took itself %W", waiter, waiter, holder);
    else if (holder)
        tell(teller, "%T waits for %N, which %T holds %W", waiter, waiter, holder, holder);
    else if (waiter->kind == STEP_JOIN)
        tell(teller, "%T waits for %s to end", waiter,
             story_thread(teller->story, (uint32_t)waiter->object)->label);
    else
        tell(teller, "%T waits on %N%F", waiter, waiter, waiter);
    if (read && read->kind == STEP_READ)
        tell(teller, ", having read %N = %V", read, read);
    if (read && read->kind == STEP_READ && read->before && read->before->kind == STEP_READ &&
        read->before->object != read->object)
        tell(teller, " and %N = %V", read->before, read->before);
    tell(teller, ". ");
    if (read)
        tell_unseen_change(teller, wait);
    struct story_step *timeout = timeout_before(waiter);
    if (timeout)
        tell(teller, "Its earlier wait on %N had timed out %W. ", timeout, timeout);
}

static bool is_awaited(const struct story *story, uint64_t object) {
    for (guint i = story->taken; i < story->steps->len; i++)
        if (story_step(story, i)->object == object)
            return true;
    return false;
}

/* Work that was announced when all who might have taken it were busy. */
static void tell_unheard_signal(struct teller *teller) {
    for (guint i = teller->story->taken; i-- > 0;) {
        struct story_step *step = story_step(teller->story, i);
        if (step->kind != STEP_SIGNAL)
            continue;
        if (!step->waiters && !is_awaited(teller->story, step->object))
            tell(teller,
                 " The last signal on %N %W found no waiter, and no thread waits there now.", step,
                 step);
        return;
    }
}

const char *tell_deadlock(struct teller *teller) {
    const struct story *story = teller->story;
    guint stuck = story->steps->len - story->taken, told = 0;
    for (guint i = story->taken; i < story->taken + MIN(stuck, 8 * WAITERS_TOLD); i++) {
        const char *title = tell_lost_wakeup(teller, story_step(story, i));
        story_step(story, i)->is_key |= title != NULL;
        if (title)
            return title;
    }
    bool awaits_locks = false, awaits_others = false;
    /* A thread that only waits for a stuck one to end is seldom part of the cause. */
    for (int joins = 0; joins < 2 && !(awaits_locks && !awaits_others && told > 1); joins++) {
        for (guint i = story->taken; i < story->steps->len && told < WAITERS_TOLD; i++) {
            struct story_step *waiter = story_step(story, i);
            if ((waiter->kind == STEP_JOIN) != joins)
                continue;
            tell_waiter(teller, waiter);
            told++;
            *(waiter->kind == STEP_LOCK ? &awaits_locks : &awaits_others) = true;
        }
    }
    if (told == WAITERS_TOLD && stuck > told)
        tell(teller, "More threads are waiting. ");
    if (story->outcome.end == SCHEDULE_DEADLOCK)
        tell(teller,
             awaits_others ? "No thread is left to wake them." : "None can go on to unlock.");
    if (awaits_others)
        tell_unheard_signal(teller);
    return "Deadlock";
}

/* The thread's last read, if it had made the same one before; else NULL. */
static struct story_step *spin_of(const struct story_step *pending) {
    struct story_step *read = access_before(pending);
    for (int i = 0; read && i < READS_SEARCHED; i++, read = access_before(read))
        if (!step_modifies(read) && !read->is_minor && read->own_access &&
            read->own_access->site == read->site && read->own_access->value == read->value)
            return read;
    return NULL;
}

const char *tell_hang(struct teller *teller) {
    const struct story *story = teller->story;
    guint end = MIN(story->steps->len, story->taken + WAITERS_TOLD);
    const char *title = NULL;
    for (guint i = story->taken; i < end && !title; i++) {
        const struct story_step *spin = spin_of(story_step(story, i));
        title = spin ? tell_bad_order_on(teller, spin->object) : NULL;
    }
    tell(teller, title ? " " : "");
    for (guint i = story->taken; i < end; i++) {
        struct story_step *pending = story_step(story, i), *spin = spin_of(pending);
        if (pending->blocked)
            tell_waiter(teller, pending);
        else if (spin)
            tell(teller, "%T keeps reading %N = %V%F. ", spin, spin, spin, spin);
        else
            tell(teller, "%T is still running%F. ", pending, pending);
    }
    return title ?: "Hang";
}
