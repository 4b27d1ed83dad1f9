/* futexes.c: futexes among threads that run one at a time. They also stand behind libc's barriers,
 * once and internal locks. */
#include "runtime/log.h"
#include "runtime/maps.h"
#include "runtime/stacks.h"
#include "schedule/schedule.h"
#include "translate/ordering.h"

static bool is_woken(const struct thread *thread, const struct step *step) {
    return thread->serial.woken ||
           (step->external && *(const volatile uint32_t *)step->object != step->detail);
}

long serial_futex_wake(uint64_t word, long most) {
    long woken = 0;
    for (; woken < most; woken++) {
        struct thread *longest = NULL;
        EACH_SERIAL_THREAD(thread) {
            const struct thread_serial *state = &thread->serial;
            if (state->step.kind == STEP_FUTEX && state->step.object == word && !state->woken &&
                (!longest || state->waiting_since < longest->serial.waiting_since))
                longest = thread;
        }
        if (!longest)
            break;
        longest->serial.woken = true;
    }
    return woken;
}

/* Libc waits for a lock that was free when its step was granted, so another process has just taken
 * it. That differs from run to run, and so must not be a step. */
static bool lost_to_other_process(const struct thread *self, const struct syscall *call) {
    const struct step *granted = &self->serial.step;
    return !call->sites && !call->arguments[3] && granted->external &&
           (granted->kind == STEP_LOCK || granted->kind == STEP_TAKE) &&
           call->arguments[0] - granted->object < sizeof(pthread_rwlock_t);
}

/* libstdc++ never says that a futex is private. */
static bool others_may_wake(const struct syscall *call) {
    struct mapping mapping;
    return !(call->arguments[1] & FUTEX_PRIVATE_FLAG) &&
           (!call->sites || !maps_find(call->arguments[0], &mapping) || mapping.shared);
}

static long await(struct thread *self, const struct syscall *call, uint64_t pc) {
    const uint64_t *arguments = call->arguments;
    const struct timespec *time = (const struct timespec *)arguments[3];
    uint32_t value;
    if (!read_safely(&value, arguments[0], sizeof value))
        return -EFAULT;
    if (value != (uint32_t)arguments[2])
        return -EAGAIN;
    clockid_t clock = arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (call->sites && !time) /* so that a deadlock on the program's own locks can be told */
        log_event(self, EV_BLOCK, OBJECT_FUTEX, stack_push(stack_context(self), pc), arguments[0],
                  0);
    self->serial.woken = false;
    self->serial.waiting_since = process.serial->steps;
    unsigned wake =
        serial_step(self, (struct step){.kind = STEP_FUTEX,
                                        .flags = OBJECT_FUTEX,
                                        .external = others_may_wake(call),
                                        .size = sizeof value,
                                        .object = arguments[0],
                                        .detail = value,
                                        .deadline = !time ? 0
                                                    : (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT
                                                        ? serial_deadline_after(time)
                                                        : serial_deadline(clock, time),
                                        .pc = pc,
                                        .is_ready = is_woken});
    self->serial.woken = true;
    return wake == WAKE_TIMEOUT ? -ETIMEDOUT : wake == WAKE_INTERRUPTED ? -EINTR : 0;
}

long serial_futex(struct thread *self, const struct syscall *call, uint64_t pc) {
    const uint64_t *arguments = call->arguments;
    uint64_t operation = arguments[1] & FUTEX_CMD_MASK;
    if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) {
        long result = lost_to_other_process(self, call) ? ordering_perform(self, call)
                                                        : await(self, call, pc);
        if (call->sites && (result == 0 || result == -EAGAIN))
            shadow_futex(self, arguments[0], ATOMIC_ACQUIRES);
        return result;
    }
    long result = ordering_perform(self, call); /* for waiters in other processes */
    if (result < 0)
        return result;
    if (operation == FUTEX_WAKE)
        return result + serial_futex_wake(arguments[0], (int)arguments[2]);
    /* A waiter may always be woken for nothing, so the rarer operations wake them all. */
    if (operation == FUTEX_WAKE_OP)
        result += serial_futex_wake(arguments[4], INT32_MAX);
    return result + serial_futex_wake(arguments[0], INT32_MAX);
}
