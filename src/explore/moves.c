/* moves.c: fairness. A thread that spins is held back until another changes something, and time
 * moves only when nothing better can be done.
 * Invariant: the moves depend on the steps so far and on nothing else. */
#include "explore/moves.h"

enum {
    REPEATS_OF_A_SPIN = 2,
    /* How long a sleeper is passed over for spinners, and for threads that may be polling. */
    SPINS_PER_SLEEP = 32,
    STEPS_PER_SLEEP = 2000,
    SLEEPS_PER_TIMEOUT = 16 /* a wait that times out is likelier to be taken for an error */
};

struct pace {
    uint64_t last_step; /* 1 + the number of its last step, or of the one that created it */
    uint64_t own_changes;
    uint64_t yielded_at; /* 1 + the changes by others at its last yield */

    /* Brent's search for a cycle among its steps since `changes` last moved. */
    uint64_t idle_since, idle_steps, site, object;
    unsigned repeats;
};

struct moves *moves_new(void) {
    struct moves *moves = g_new0(struct moves, 1);
    moves->paces = g_array_new(false, true, sizeof(struct pace));
    return moves;
}

void moves_free(struct moves *moves) {
    g_array_unref(moves->paces);
    g_free(moves);
}

void moves_begin_run(struct moves *moves) {
    g_array_set_size(moves->paces, 0);
    moves->steps = moves->changes = moves->spins = 0;
}

static struct pace *pace_of(const struct moves *moves, const struct standing *thread) {
    return &g_array_index(moves->paces, struct pace, thread->id);
}

uint64_t moves_waited(const struct moves *moves, const struct standing *thread) {
    return moves->steps + 1 - pace_of(moves, thread)->last_step;
}

bool moves_is_spinning(const struct moves *moves, const struct standing *thread) {
    const struct pace *pace = pace_of(moves, thread);
    if (is_yield(thread->kind))
        return pace->yielded_at == 1 + moves->changes - pace->own_changes;
    return pace->repeats >= REPEATS_OF_A_SPIN && pace->idle_since == moves->changes &&
           pace->site == thread->site && pace->object == thread->object;
}

static void offer(struct moves *moves, const struct standing *thread, enum wake wake, bool early) {
    moves->all[moves->count++] = (struct move){thread, wake, early};
}

static bool awaits_time(const struct standing *thread) {
    return (thread->wakes & (WAKE_TIMEOUT | WAKE_PROCEED)) == WAKE_TIMEOUT;
}

static bool is_overdue(const struct moves *moves, const struct standing *sleeper) {
    unsigned scale = sleeper->kind == STEP_SLEEP ? 1 : SLEEPS_PER_TIMEOUT;
    return moves->spins >= SPINS_PER_SLEEP * scale ||
           moves_waited(moves, sleeper) >= STEPS_PER_SLEEP * scale;
}

void moves_list(struct moves *moves, const struct stop *stop) {
    const struct standing *end = stop->threads + stop->count, *spinner = NULL, *sleeper = NULL;
    if (end[-1].id >= moves->paces->len)
        g_array_set_size(moves->paces, end[-1].id + 1);
    moves->count = 0;
    bool any_early = false;
    for (const struct standing *thread = stop->threads; thread < end; thread++) {
        struct pace *pace = pace_of(moves, thread);
        pace->last_step = pace->last_step ?: moves->steps + 1;
        any_early |= thread->wakes & (WAKE_TIMEOUT | WAKE_SPURIOUS);
        if (awaits_time(thread) && (!sleeper || thread->deadline < sleeper->deadline))
            sleeper = thread;
        if (!(thread->wakes & WAKE_PROCEED))
            continue;
        if (!moves_is_spinning(moves, thread))
            offer(moves, thread, WAKE_PROCEED, false);
        else if (!spinner || pace->last_step < pace_of(moves, spinner)->last_step)
            spinner = thread;
    }
    moves->holds_spinner = spinner != NULL;
    bool time_moves = sleeper && ((!moves->count && !spinner) || is_overdue(moves, sleeper));
    if (time_moves) {
        moves->count = 0;
        for (const struct standing *thread = sleeper; thread < end; thread++)
            if (awaits_time(thread) && thread->deadline == sleeper->deadline)
                offer(moves, thread, WAKE_TIMEOUT, false);
    } else if (spinner && !moves->count) {
        moves->spins++;
        offer(moves, spinner, WAKE_PROCEED, false);
    }
    moves->usual = moves->count;
    for (const struct standing *thread = stop->threads; any_early && thread < end; thread++) {
        if (awaits_time(thread) && !(time_moves && thread->deadline == sleeper->deadline))
            offer(moves, thread, WAKE_TIMEOUT, true);
        if ((thread->wakes & (WAKE_SPURIOUS | WAKE_PROCEED)) == WAKE_SPURIOUS)
            offer(moves, thread, WAKE_SPURIOUS, true);
    }
}

static bool changes_anything(const struct standing *before, const struct standing *after) {
    switch (before->kind) {
    case STEP_READ:
    case STEP_YIELD:
    case STEP_SLEEP:
        return false;
    case STEP_LOCK:
    case STEP_TAKE:
    case STEP_JOIN:
        return !(before->flags & SYNC_TRY);
    case STEP_ATOMIC:
        return !after || before->size > sizeof before->value || after->value_after != before->value;
    default:
        return true;
    }
}

bool moves_note(struct moves *moves, const struct standing *before, enum wake wake, uint32_t unseen,
                const struct standing *after) {
    struct pace *pace = pace_of(moves, before);
    moves->steps += 1 + unseen;
    pace->last_step = moves->steps + 1;
    if (wake == WAKE_TIMEOUT)
        moves->spins = 0;
    if (changes_anything(before, unseen ? NULL : after)) {
        moves->changes++;
        pace->own_changes++;
        return true;
    }
    if (is_yield(before->kind))
        pace->yielded_at = 1 + moves->changes - pace->own_changes;
    if (pace->idle_since != moves->changes)
        pace->idle_steps = pace->repeats = 0;
    pace->idle_since = moves->changes;
    if (pace->idle_steps++ && pace->site == before->site && pace->object == before->object) {
        pace->repeats++;
    } else if ((pace->idle_steps & (pace->idle_steps - 1)) == 0) {
        pace->site = before->site;
        pace->object = before->object;
        pace->repeats = 0;
    }
    return false;
}

const struct move *moves_find(const struct moves *moves, const struct standing *thread) {
    for (unsigned i = 0; i < moves->usual; i++)
        if (moves->all[i].thread == thread)
            return &moves->all[i];
    return NULL;
}

bool moves_would_preempt(const struct moves *moves, const struct standing *thread) {
    return thread && thread->wakes & WAKE_PROCEED && !is_yield(thread->kind) &&
           moves_find(moves, thread) && !moves_is_spinning(moves, thread);
}

const struct move *moves_longest_waiting(const struct moves *moves) {
    const struct move *longest = moves->all;
    for (const struct move *move = moves->all; move < moves->all + moves->usual; move++)
        if (moves_waited(moves, move->thread) > moves_waited(moves, longest->thread))
            longest = move;
    return longest;
}
