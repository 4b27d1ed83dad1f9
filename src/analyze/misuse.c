/* misuse.c: reports each wrong use once, and stays silent about the faults that follow from it. */
#include "analyze/misuse.h"

#include "analyze/channels.h"
#include "analyze/evidence.h"
#include "analyze/locks.h"
#include "analyze/stacks.h"

/* Finding the waiter only adds detail to a finding, so it is not worth a long search. */
enum { WAITERS_SEARCHED = 1 << 14 };

static const char ended_holding[] = "thread ended while holding a lock";

static uint64_t misuse_key(struct process *process, const char *phrase, uint32_t stack) {
    return hash_pair((uintptr_t)phrase, stacks_call_key(process, stack));
}

/* Returns the finding if it is new, for the caller to add its events. */
static struct finding *count(struct process *process, const char *phrase, enum severity severity,
                             uint32_t stack) {
    struct occurrence occurrence = {FINDING_MISUSE, severity, misuse_key(process, phrase, stack), 1,
                                    event_number(process)};
    struct cause *cause = causes_count(process->run->causes, occurrence);
    if (!cause || cause->finding.events)
        return NULL;
    cause->finding.cause = phrase;
    return &cause->finding;
}

static struct blocking call_of(const struct event *event) {
    return (struct blocking){.object = event->object, .stack = event->stack, .flags = event->flags};
}

/* The faulty call comes first. Returns the finding if it is new. */
static struct finding *report(struct process *process, struct thread *thread, const char *phrase,
                              enum severity severity, const char *action, struct blocking call) {
    struct finding *finding = count(process, phrase, severity, call.stack);
    if (finding)
        finding->location = evidence_add_call(process, finding, thread, action, call)->object;
    return finding;
}

static void add_holder(struct process *process, struct finding *finding, const struct hold *hold) {
    if (!finding || !hold)
        return;
    g_array_index(finding->events, struct finding_event, 0).target =
        evidence_thread(process, hold->thread);
    evidence_add_hold(process, finding, hold);
}

void misuse_unlock(struct process *process, struct thread *thread, const struct event *event,
                   const struct hold *hold) {
    /* A thread whose lock was released under it is not to blame for its own unlock. */
    const struct map_entry *robbed = map_find(&process->robbed, event->object);
    bool excused = robbed && robbed->value == thread;
    if (excused)
        map_remove(&process->robbed, event->object);
    if (hold && !unlock_fails_cleanly(event->flags))
        map_insert(&process->robbed, event->object)->value = hold->thread;
    if (excused || map_find(&process->destroyed, event->object))
        return;

    struct blocking call = call_of(event);
    const char *action = "unlock";
    const char *phrase =
        hold ? "unlock of a lock that another thread holds" : "unlock of a lock that nobody holds";
    if (waits_with_mutex(thread) && thread->wait_mutex == event->object) {
        call.stack = thread->wait_stack;
        action = "wait";
        phrase = "wait on a condition without holding its mutex";
    }
    enum severity severity = unlock_fails_cleanly(event->flags) ? SEVERITY_NOTE : SEVERITY_ERROR;
    add_holder(process, report(process, thread, phrase, severity, action, call), hold);
}

bool misuse_destroy_held(struct process *process, struct thread *thread, const struct event *event,
                         const struct hold *hold) {
    if (hold->thread->ended && may_be_robust(hold->flags))
        return false;
    map_insert(&process->destroyed, event->object);
    struct finding *finding = report(process, thread, "destruction of a lock that is still held",
                                     SEVERITY_ERROR, "destroy", call_of(event));
    add_holder(process, finding, hold);
    return true;
}

static void add_waiter(struct process *process, struct finding *finding, struct blocking call,
                       const struct channel *channel) {
    struct thread *waiter = finding ? TAILQ_FIRST(&process->living) : NULL;
    for (int i = 0; waiter && i < WAITERS_SEARCHED; i++, waiter = TAILQ_NEXT(waiter, link)) {
        if (waiter->waits_in == channel && channel_detains(waiter)) {
            call.stack = waiter->wait_stack;
            evidence_add_call(process, finding, waiter, "wait", call);
            return;
        }
    }
}

void misuse_destroy_awaited(struct process *process, struct thread *thread,
                            const struct event *event, const struct channel *channel) {
    const char *phrase = channel->type == OBJECT_CONDITION
                             ? "destruction of a condition that a thread is waiting on"
                             : "destruction of a barrier that a thread is waiting at";
    struct blocking call = call_of(event);
    map_insert(&process->destroyed, event->object);
    add_waiter(process, report(process, thread, phrase, SEVERITY_ERROR, "destroy", call), call,
               channel);
}

void misuse_init_awaited(struct process *process, struct thread *thread, const struct event *event,
                         const struct channel *channel) {
    const char *phrase = channel->type == OBJECT_CONDITION
                             ? "initialisation of a condition that a thread is waiting on"
                             : "initialisation of a barrier that a thread is waiting at";
    struct blocking call = call_of(event);
    add_waiter(process, report(process, thread, phrase, SEVERITY_ERROR, "init", call), call,
               channel);
}

void misuse_second_mutex(struct process *process, struct thread *thread, const struct event *event,
                         const struct channel *condition) {
    struct blocking call = call_of(event);
    call.flags = OBJECT_CONDITION;
    struct finding *finding = report(process, thread, "wait on one condition with two mutexes",
                                     SEVERITY_ERROR, "wait", call);
    add_waiter(process, finding, call, condition);
}

void misuse_end_holding(struct process *process, const struct hold *hold) {
    if (may_be_robust(hold->flags) || map_find(&process->destroyed, hold->lock->address))
        return;
    struct finding *finding = count(process, ended_holding, SEVERITY_NOTE, hold->stack);
    if (finding) {
        evidence_add_hold(process, finding, hold);
        finding->location = g_array_index(finding->events, struct finding_event, 0).object;
    }
}

void misuse_withdraw_end_holding(struct process *process, struct causes *causes,
                                 const struct hold *hold) {
    causes_withdraw(causes, FINDING_MISUSE, misuse_key(process, ended_holding, hold->stack));
}

/* Only a note: it does no harm unless another thread still wants the mutex. */
static void on_freed_held(struct process *process, struct thread *thread,
                          const struct event *event) {
    const struct lock *lock = lock_find(process, event->object);
    const struct hold *hold = lock ? hold_find(lock, thread) : NULL;
    if (!hold)
        return;
    if (!map_find(&process->destroyed, event->object))
        add_holder(process,
                   report(process, thread, "release of memory with a mutex that is still held",
                          SEVERITY_NOTE, "free", call_of(event)),
                   hold);
    locks_forget(process, event->object);
}

void misuse_on_event(struct process *process, struct thread *thread, const struct event *event) {
    static const struct {
        const char *action, *phrase;
    } faults[] = {
        [MISUSE_JOIN_UNJOINABLE] = {"join", "join of a thread that is not joinable"},
        [MISUSE_JOIN_SELF] = {"join", "join of a thread by itself"},
        [MISUSE_DETACH_UNJOINABLE] = {"detach", "detach of a thread that is not joinable"},
        [MISUSE_DESTROYED] = {"use", "use of an object after its destruction"},
        [MISUSE_DESTROYED_AGAIN] = {"destroy", "destruction of a mutex that is already destroyed"},
    };
    if (event->arg == MISUSE_FREED_HELD) {
        on_freed_held(process, thread, event);
        return;
    }
    if (event->arg >= G_N_ELEMENTS(faults)) {
        note_damage(process->run);
        return;
    }
    if (event->arg == MISUSE_DESTROYED) {
        if (map_find(&process->destroyed, event->object))
            return;
        map_insert(&process->destroyed, event->object);
    }
    report(process, thread, faults[event->arg].phrase, SEVERITY_ERROR, faults[event->arg].action,
           call_of(event));
}

void misuse_forget(struct process *process, uint64_t object) {
    map_remove(&process->destroyed, object);
    map_remove(&process->robbed, object);
}

void misuse_clear(struct process *process) {
    table_clear(&process->destroyed);
    table_clear(&process->robbed);
}
