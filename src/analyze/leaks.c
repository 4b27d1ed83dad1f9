/* leaks.c: groups the threads left behind by the call that created them. */
#include "analyze/leaks.h"

#include "analyze/deadlock.h"
#include "analyze/evidence.h"
#include "analyze/stacks.h"

static const char *leak_of(const struct process *process, const struct thread *thread) {
    if (!thread->creator || thread->joined || thread->flags & THREAD_INTERNAL)
        return NULL;
    if (thread->ended)
        return thread->flags & THREAD_DETACHED ? NULL
                                               : "thread finished but was never joined or detached";
    return !thread->deadlocked && thread_is_waiting(process, thread)
               ? "thread was still blocked at exit"
               : NULL;
}

void leaks_conclude(struct process *process, struct causes *causes) {
    for (guint i = 0; i < process->threads->len; i++) {
        struct thread *thread = process->threads->pdata[i];
        const char *phrase = leak_of(process, thread);
        if (!phrase)
            continue;
        uint64_t key = hash_pair((uintptr_t)phrase, stacks_call_key(process, thread->created_at));
        struct cause *cause =
            causes_count(causes, (struct occurrence){FINDING_THREAD_LEAK, SEVERITY_NOTE, key, 1,
                                                     event_number(process)});
        if (!cause || cause->finding.events)
            continue;
        cause->finding.cause = phrase;
        if (!thread->ended)
            evidence_add_blocked(process, &cause->finding, thread);
        evidence_add(process, &cause->finding, thread->creator, "create", thread->created_at)
            ->target = evidence_thread(process, thread);
    }
}
