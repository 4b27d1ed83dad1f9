/* objects.c: the steps that interceptors ask for. A lock is taken only once it is free, so libc's
 * own call never blocks. Conditions are ours alone, since which waiter wakes is a choice. */
#include <pthread.h>

#include "schedule/schedule.h"

static bool mutex_is_ready(const struct thread *thread, const struct step *step) {
    const pthread_mutex_t *mutex = (const pthread_mutex_t *)step->object;
    enum { PRIORITY_CEILING = 64, CEILING_SHIFT = 19, ROBUST = 16, TYPE = 3 };
    int kind = mutex->__data.__kind;
    uint32_t word = (uint32_t)mutex->__data.__lock &
                    (kind & PRIORITY_CEILING ? (1U << CEILING_SHIFT) - 1 : FUTEX_TID_MASK);
    bool relock_returns =
        (kind & TYPE) == PTHREAD_MUTEX_RECURSIVE || (kind & TYPE) == PTHREAD_MUTEX_ERRORCHECK;
    if (!word || (relock_returns && mutex->__data.__owner == thread->tid))
        return true;
    if (!(kind & ROBUST))
        return false;
    /* Its owner has ended, and the kernel is about to say so. */
    EACH_SERIAL_THREAD(other) if ((uint32_t)other->tid == word) return false;
    return SYS(tgkill, process.pid, word, 0) == 0;
}

static bool prefers_writers(const struct step *step) {
    return step->kind == STEP_LOCK && (step->flags & OBJECT_TYPE_MASK) == OBJECT_RWLOCK &&
           ((const pthread_rwlock_t *)step->object)->__data.__flags ==
               PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

static bool has_waiting_writer(const struct step *step) {
    EACH_SERIAL_THREAD(thread) {
        const struct step *other = &thread->serial.step;
        if (other->kind == STEP_LOCK && other->object == step->object && other->is_ready &&
            !(other->flags & SYNC_READER))
            return true;
    }
    return false;
}

static bool lock_is_ready(const struct thread *thread, const struct step *step) {
    enum { READER_SHIFT = 3 };
    const pthread_rwlock_t *rwlock = (const pthread_rwlock_t *)step->object;
    switch (step->flags & OBJECT_TYPE_MASK) {
    case OBJECT_SPINLOCK:
        return *(const int *)step->object > 0;
    case OBJECT_RWLOCK:
        if (rwlock->__data.__cur_writer)
            return rwlock->__data.__cur_writer == thread->tid;
        return !(rwlock->__data.__readers >> READER_SHIFT) ||
               (step->flags & SYNC_READER && !(prefers_writers(step) && has_waiting_writer(step)));
    default:
        return mutex_is_ready(thread, step);
    }
}

static bool has_ended(uint64_t id) {
    EACH_SERIAL_THREAD(thread) if (thread->id == id) return false;
    return true;
}

static bool wait_is_over(const struct thread *thread, const struct step *step) {
    return step->kind == STEP_TAKE   ? *(const uint32_t *)step->object > 0
           : step->kind == STEP_JOIN ? has_ended(step->object)
                                     : !thread->serial.condition;
}

static bool wait_is_ready(const struct thread *thread, const struct step *step) {
    return thread->serial.cancelled || wait_is_over(thread, step);
}

/* Wakes all waiters, or the one that `choice` others have waited longer than. */
static void signal_condition(uint64_t condition, bool all, uint32_t choice) {
    struct thread *chosen = NULL;
    EACH_SERIAL_THREAD(thread) {
        if (thread->serial.condition != condition)
            continue;
        uint32_t longer = 0;
        EACH_SERIAL_THREAD(other)
        longer += !all && other->serial.condition == condition &&
                  other->serial.waiting_since < thread->serial.waiting_since;
        if (all)
            thread->serial.condition = 0;
        else if (longer == choice || (!longer && !chosen))
            chosen = thread;
    }
    if (chosen)
        chosen->serial.condition = 0;
}

static void take_effect(struct thread *self, const struct step *step) {
    static uint64_t waits;
    if (step->kind == STEP_WAIT) {
        self->serial.condition = step->object;
        self->serial.waiting_since = waits++;
    } else if (step->kind == STEP_SIGNAL) {
        signal_condition(step->object, step->detail, self->serial.entry->choice);
    } else if (step->kind == STEP_CANCEL) {
        EACH_SERIAL_THREAD(thread) thread->serial.cancelled |= thread->id == step->object;
    }
}

long serial_sync_step(struct thread *self, const struct syscall *call, uint64_t pc) {
    struct step step = *(const struct step *)call->arguments[0];
    const struct timespec *time = (const struct timespec *)call->arguments[2];
    bool blocks = !(step.flags & SYNC_TRY) || time;
    bool waits = step.kind == STEP_TAKE || step.kind == STEP_JOIN || step.kind == STEP_WAKE;
    step.pc = pc;
    step.external = step.flags & SYNC_EXTERNAL;
    step.deadline = time ? serial_deadline((clockid_t)call->arguments[1], time) : 0;
    step.is_ready = !blocks                  ? NULL
                    : waits                  ? wait_is_ready
                    : step.kind == STEP_LOCK ? lock_is_ready
                                             : NULL;
    volatile bool queues = false;
    if (blocks && !(step.flags & SYNC_READER))
        UNLESS_FAULTING(self) queues = prefers_writers(&step);
    if (queues) /* a writer that waits keeps readers out, so its coming is a step too */
        serial_step(self, (struct step){.kind = STEP_ARRIVE, .object = step.object, .pc = pc});
    unsigned wake = serial_step(self, step);
    if (wake == WAKE_INTERRUPTED)
        return step.kind == STEP_TAKE ? EINTR : SYSCALL_NOT_MADE;
    bool cancelled = waits && blocks && wake == WAKE_PROCEED && !wait_is_over(self, &step);
    self->serial.cancelled &= !cancelled;
    if (step.kind == STEP_WAKE)
        self->serial.condition = 0;
    if (step.kind == STEP_JOIN && wake == WAKE_PROCEED && has_ended(step.object))
        serial_unjoined = MAX(serial_unjoined - 1, serial_live);
    take_effect(self, &step);
    if (wake == WAKE_GIVE_UP && !time)
        return EBUSY;
    if (wake == WAKE_TIMEOUT || wake == WAKE_GIVE_UP)
        return time && (uint64_t)time->tv_nsec >= NANOSECONDS ? EINVAL : ETIMEDOUT;
    return cancelled ? ECANCELED : 0;
}
