/* waits.c: system calls that may block. Each becomes a step that can be taken once the call would
 * not, since a thread that slept in the kernel would take the turn with it. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "schedule/schedule.h"
#include "schedule/signal_sets.h"
#include "translate/ordering.h"
#include "translate/signals.h"

enum { STANDARD_STREAMS = 3, POLLED_AT_MOST = 1024 };

/* What these are differs between a search and its replay, so their use is never a step. */
static uint64_t standard_objects[STANDARD_STREAMS];

void serial_waits_start(void) {
    for (uint64_t fd = 0; fd < STANDARD_STREAMS; fd++)
        standard_objects[fd] = descriptor_object(fd);
}

static const struct syscall *call_of(const struct step *step) {
    return step->context;
}

static bool descriptor_has(uint64_t fd, short events) {
    return SYS(poll, (&(struct pollfd){(int)fd, events, 0}), 1, 0) != 0;
}

static bool is_readable(const struct thread *thread, const struct step *step) {
    (void)thread;
    return descriptor_has(call_of(step)->arguments[0], POLLIN);
}

static bool is_writable(const struct thread *thread, const struct step *step) {
    (void)thread;
    return descriptor_has(call_of(step)->arguments[0], POLLOUT);
}

static bool has_polled_event(const struct thread *thread, const struct step *step) {
    (void)thread;
    const uint64_t *arguments = call_of(step)->arguments;
    struct pollfd copy[POLLED_AT_MOST];
    for (uint64_t done = 0, count; done < (uint32_t)arguments[1]; done += count) {
        count = MIN((uint32_t)arguments[1] - done, COUNT_OF(copy));
        memcpy(copy, (const struct pollfd *)arguments[0] + done, count * sizeof *copy);
        if (SYS(poll, copy, count, 0) != 0)
            return true;
    }
    return false;
}

static bool has_selected_event(const struct thread *thread, const struct step *step) {
    (void)thread;
    const uint64_t *arguments = call_of(step)->arguments;
    uint64_t count = MIN((uint32_t)arguments[0], FD_SETSIZE);
    uint8_t sets[3][FD_SETSIZE / CHAR_BIT] = {0};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (arguments[i + 1])
            memcpy(sets[i], (const void *)arguments[i + 1], (count + CHAR_BIT - 1) / CHAR_BIT);
    return SYS(select, count, sets[0], sets[1], sets[2], &(struct timeval){0}) != 0;
}

static bool has_changed_child(const struct thread *thread, const struct step *step) {
    (void)thread;
    const struct syscall *call = call_of(step);
    int pid = (int)call->arguments[0];
    siginfo_t info = {0};
    long failed =
        call->number == SYS_waitid
            ? SYS(waitid, call->arguments[0], call->arguments[1], &info,
                  call->arguments[3] | WNOHANG | WNOWAIT)
            : SYS(waitid,
                  pid > 0     ? P_PID
                  : pid == -1 ? P_ALL
                              : P_PGID,
                  pid < 0 ? -pid : pid, &info, call->arguments[2] | WEXITED | WNOHANG | WNOWAIT);
    return failed || info.si_pid;
}

static bool has_awaited_signal(const struct thread *thread, const struct step *step) {
    const struct syscall *call = call_of(step);
    if (call->number == SYS_pause)
        return false;
    uint64_t set = *(const uint64_t *)call->arguments[0];
    return signal_sets_of(thread).pending & (call->number == SYS_rt_sigsuspend ? ~set : set);
}

static struct step step_for(const struct syscall *call, uint64_t pc) {
    return (struct step){.kind = STEP_SYSCALL,
                         .external = true,
                         .detail = (uint64_t)call->number,
                         .pc = pc,
                         .context = call};
}

static bool may_block(const struct syscall *call) {
    int flags_at = call->number == SYS_recvfrom || call->number == SYS_sendto   ? 3
                   : call->number == SYS_recvmsg || call->number == SYS_sendmsg ? 2
                                                                                : 0;
    return !(flags_at && call->arguments[flags_at] & MSG_DONTWAIT) &&
           !(SYS(fcntl, call->arguments[0], F_GETFL) & O_NONBLOCK);
}

static long interrupted(struct thread *self) {
    const struct thread_signals *signals = &self->signals;
    return signals->actions[signals->pending.si_signo].flags & SA_RESTART ? SYSCALL_NOT_MADE
                                                                          : -EINTR;
}

static long transfer(struct thread *self, struct syscall *call, uint64_t pc,
                     bool (*is_ready)(const struct thread *, const struct step *)) {
    struct step step = step_for(call, pc);
    step.object = descriptor_object(call->arguments[0]);
    for (size_t i = 0; i < COUNT_OF(standard_objects); i++)
        step.object = step.object == standard_objects[i] ? 0 : step.object;
    if (!step.object)
        return ordering_perform(self, call);
    step.is_ready = is_ready && may_block(call) ? is_ready : NULL;
    /* Room for a little is no promise of room for all, so a long write goes in pieces. */
    bool in_pieces = step.is_ready && call->number == SYS_write && call->arguments[2] > PIPE_BUF;
    uint64_t wanted = call->arguments[2];
    long done = 0;
    do {
        if (serial_step(self, step) == WAKE_INTERRUPTED)
            return done ?: interrupted(self);
        call->arguments[2] = in_pieces ? MIN(wanted - (uint64_t)done, PIPE_BUF) : wanted;
        long result = ordering_perform(self, call);
        if (result <= 0 || !in_pieces)
            return done ?: result;
        done += result;
        call->arguments[1] += (uint64_t)result;
    } while ((uint64_t)done < wanted);
    return done;
}

enum timeout_form { TIMEOUT_MILLISECONDS, TIMEOUT_TIMESPEC, TIMEOUT_TIMEVAL };

/* Waits in virtual time, then makes the call with no time to wait. */
static long await(struct thread *self, struct syscall *call, uint64_t pc,
                  bool (*is_ready)(const struct thread *, const struct step *), int timeout_at,
                  enum timeout_form form) {
    uint64_t *timeout = &call->arguments[timeout_at];
    struct timespec duration = {(int)*timeout / 1000, (int)*timeout % 1000 * 1000000L};
    bool timed = form == TIMEOUT_MILLISECONDS
                     ? (int)*timeout >= 0
                     : *timeout && read_safely(&duration, *timeout, sizeof duration);
    duration.tv_nsec *= form == TIMEOUT_TIMEVAL ? 1000 : 1;
    struct step step = step_for(call, pc);
    step.is_ready = timed && !duration.tv_sec && !duration.tv_nsec ? NULL : is_ready;
    step.deadline = timed ? serial_deadline_after(&duration) : 0;
    if (serial_step(self, step) == WAKE_INTERRUPTED)
        return -EINTR;
    struct timespec no_time = {0};
    if (timed)
        *timeout = form == TIMEOUT_MILLISECONDS ? 0 : (uint64_t)&no_time;
    return ordering_perform(self, call);
}

static long await_untimed(struct thread *self, struct syscall *call, uint64_t pc,
                          bool (*is_ready)(const struct thread *, const struct step *)) {
    struct step step = step_for(call, pc);
    step.is_ready = is_ready;
    if (serial_step(self, step) != WAKE_INTERRUPTED)
        return ordering_perform(self, call);
    return is_ready == has_awaited_signal ? -EINTR : interrupted(self);
}

static long send_signal(struct thread *self, struct syscall *call, uint64_t pc) {
    long result = await_untimed(self, call, pc, NULL);
    EACH_SERIAL_THREAD(thread) if (thread != self) signal_sets_settle(thread);
    return result;
}

long serial_syscall(struct thread *self, struct syscall *call, uint64_t pc) {
    long result;
    switch (call->number) {
    case SYSCALL_STEP:
        return serial_sync_step(self, call, pc);
    case SYS_futex:
        return serial_futex(self, call, pc);
    case SYS_sched_yield:
        serial_step(self, (struct step){.kind = STEP_YIELD, .pc = pc});
        return 0;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_accept:
    case SYS_accept4:
        return transfer(self, call, pc, is_readable);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
        return transfer(self, call, pc, is_writable);
    case SYS_close:
    case SYS_shutdown:
    case SYS_connect:
        return transfer(self, call, pc, NULL);
    case SYS_poll:
    case SYS_ppoll:
        return await(self, call, pc, has_polled_event, 2,
                     call->number == SYS_poll ? TIMEOUT_MILLISECONDS : TIMEOUT_TIMESPEC);
    case SYS_select:
    case SYS_pselect6:
        return await(self, call, pc, has_selected_event, 4,
                     call->number == SYS_select ? TIMEOUT_TIMEVAL : TIMEOUT_TIMESPEC);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return await(self, call, pc, is_readable, 3,
                     call->number == SYS_epoll_pwait2 ? TIMEOUT_TIMESPEC : TIMEOUT_MILLISECONDS);
    case SYS_rt_sigtimedwait:
        return await(self, call, pc, has_awaited_signal, 2, TIMEOUT_TIMESPEC);
    case SYS_pause:
    case SYS_rt_sigsuspend:
        return await_untimed(self, call, pc, has_awaited_signal);
    case SYS_wait4:
    case SYS_waitid:
        return await_untimed(self, call, pc,
                             call->arguments[call->number == SYS_wait4 ? 2 : 3] & WNOHANG
                                 ? NULL
                                 : has_changed_child);
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
        return send_signal(self, call, pc);
    default:
        return serial_clock_call(self, call, pc, &result) ? result : ordering_perform(self, call);
    }
}
