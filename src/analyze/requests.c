/* requests.c: holds each mark against the latest of its kind. A server makes marks without end, so
 * they are kept in two generations. Invariant: while a mark is kept, so is every later one. */
#include "analyze/requests.h"

#include "analyze/evidence.h"
#include "analyze/locations.h"
#include "analyze/stacks.h"

enum { GENERATION = 1 << 17 };

/* What a mark is looked up as. */
enum role { BY_SEQUENCE = 1, NEWEST_OF_KEY, WRITER_OF_FIELD, SAME_MUTATION, LATEST_ACTION };

struct mark {
    uint64_t index;
    uint64_t number; /* of its event */
    uint64_t sequence, began, time;
    struct thread *thread;
    const char *key; /* belongs to the generation */
    uint32_t stack;
};

struct requests {
    struct generation {
        struct table marks;
        GStringChunk *keys;
        uint64_t windows_end;
    } young, old;
    uint64_t mutations;
    bool has_forgotten;
};

static uint64_t index_of(enum role role, uint64_t subject, uint64_t detail) {
    return hash_pair(hash_pair(role, subject), detail);
}

static const struct mark *find(const struct requests *requests, uint64_t index) {
    const struct mark *mark = table_find(&requests->young.marks, sizeof *mark, index);
    return mark ? mark : table_find(&requests->old.marks, sizeof *mark, index);
}

static void keep(struct requests *requests, uint64_t index, struct mark mark) {
    struct generation *young = &requests->young;
    if (!young->keys)
        young->keys = g_string_chunk_new(4096);
    struct mark *kept = table_insert(&young->marks, sizeof mark, index);
    mark.index = kept->index;
    mark.key = kept->key ? kept->key : g_string_chunk_insert_const(young->keys, mark.key);
    *kept = mark;
}

static void clear_generation(struct generation *generation) {
    table_clear(&generation->marks);
    g_clear_pointer(&generation->keys, g_string_chunk_free);
}

static void note_forgotten(struct process *process) {
    note_unobserved(process->run, "Some requests or mutations were followed by so many others that "
                                  "they were forgotten, and their order was not checked.");
}

static void age(struct process *process, uint64_t now) {
    struct requests *requests = process->requests;
    if (requests->old.windows_end > now)
        note_forgotten(process);
    requests->has_forgotten |= requests->old.marks.count > 0;
    clear_generation(&requests->old);
    requests->old = requests->young;
    requests->young = (struct generation){0};
}

/* Returns the finding if it is new. `winner` is one of the two marks, or NULL. */
static struct finding *report(struct process *process, enum finding_kind kind,
                              const struct mark *first, const struct mark *second,
                              const struct mark *winner) {
    static const struct {
        enum severity severity;
        const char *cause, *actions[2];
    } kinds[] = {
        [FINDING_SUPERSEDED] = {SEVERITY_NOTE, "late response", {"begin", "response"}},
        [FINDING_STALE_WRITE] = {SEVERITY_ERROR, "late write", {"write", "write"}},
        [FINDING_DUPLICATE] = {SEVERITY_ERROR, "repeated mutation", {"mutation", "mutation"}},
    };
    uint64_t key =
        hash_pair(stacks_call_key(process, first->stack), stacks_call_key(process, second->stack));
    struct cause *cause =
        causes_count(process->run->causes, (struct occurrence){kind, kinds[kind].severity, key, 1,
                                                               event_number(process)});
    if (!cause || cause->finding.events)
        return NULL;
    cause->finding.cause = kinds[kind].cause;
    uint64_t origin = MIN(first->began, second->began);
    const struct mark *marks[] = {first, second};
    for (unsigned i = 0; i < G_N_ELEMENTS(marks); i++) {
        const struct mark *mark = marks[i];
        evidence_add(process, &cause->finding, mark->thread, kinds[kind].actions[i], mark->stack)
            ->request = (struct request){
            g_string_chunk_insert_const(process->run->strings, mark->key), mark->sequence,
            mark->began - origin, mark->time - origin, mark == winner};
    }
    return &cause->finding;
}

static void on_begin(struct requests *requests, const struct event *event, struct mark mark) {
    keep(requests, index_of(BY_SEQUENCE, mark.sequence, 0), mark);
    uint64_t index = index_of(NEWEST_OF_KEY, event->object, 0);
    const struct mark *newest = find(requests, index);
    keep(requests, index, newest && newest->sequence > mark.sequence ? *newest : mark);
}

static void on_response(struct process *process, const struct event *event, struct mark mark) {
    const struct mark *newest = find(process->requests, index_of(NEWEST_OF_KEY, event->object, 0));
    if (newest && newest->sequence > mark.sequence)
        report(process, FINDING_SUPERSEDED, newest, &mark, newest);
}

static void on_write(struct process *process, const struct event *event, struct mark mark) {
    uint64_t field = mark.thread->mark_detail;
    uint64_t index = index_of(WRITER_OF_FIELD, event->object, field);
    const struct mark *last = find(process->requests, index);
    struct finding *finding =
        last && last->sequence > mark.sequence && !locations_are_newer(process, field, last->number)
            ? report(process, FINDING_STALE_WRITE, last, &mark, &mark)
            : NULL;
    if (finding)
        finding->location = locations_describe(process, field, 0, UINT64_MAX);
    keep(process->requests, index, mark);
}

static bool user_acted_since(const struct requests *requests, uint64_t key,
                             const struct mark *mutation) {
    const struct mark *action = find(requests, index_of(LATEST_ACTION, key, 0));
    return action && action->number > mutation->number;
}

static void on_mutation(struct process *process, const struct event *event, struct mark mark) {
    struct requests *requests = process->requests;
    uint64_t window = mark.thread->mark_detail;
    uint64_t index = index_of(SAME_MUTATION, event->object, event->arg);
    const struct mark *last = find(requests, index);
    mark.sequence = ++requests->mutations;
    if (last && mark.time <= last->time + window &&
        !user_acted_since(requests, event->object, last) && !user_acted_since(requests, 0, last))
        report(process, FINDING_DUPLICATE, last, &mark, NULL);
    keep(requests, index, mark);
    requests->young.windows_end = MAX(requests->young.windows_end, mark.time + window);
}

static void on_progress(struct process *process, const struct event *event, struct mark mark) {
    const struct mark *begin = find(process->requests, index_of(BY_SEQUENCE, mark.sequence, 0));
    if (!begin) { /* or it began before a fork */
        if (process->requests->has_forgotten)
            note_forgotten(process);
        return;
    }
    mark.began = begin->began;
    mark.key = begin->key;
    (event->kind == EV_REQUEST_WRITE ? on_write : on_response)(process, event, mark);
}

void requests_on_event(struct process *process, struct thread *thread, const struct event *event) {
    if (!process->requests)
        process->requests = g_new0(struct requests, 1);
    if (process->requests->young.marks.count >= GENERATION)
        age(process, thread->mark_time);
    struct mark mark = {.number = event_number(process),
                        .sequence = event->arg,
                        .began = thread->mark_time,
                        .time = thread->mark_time,
                        .thread = thread,
                        .key = event_info(event->kind)->traits & TRAIT_TEXT ? event->text : "",
                        .stack = event->stack};
    if (event->kind == EV_REQUEST_BEGIN)
        on_begin(process->requests, event, mark);
    else if (event->kind == EV_MUTATION)
        on_mutation(process, event, mark);
    else if (event->kind == EV_USER_ACTION)
        keep(process->requests, index_of(LATEST_ACTION, event->object, 0), mark);
    else
        on_progress(process, event, mark);
}

void requests_clear(struct process *process) {
    if (!process->requests)
        return;
    clear_generation(&process->requests->young);
    clear_generation(&process->requests->old);
    g_free(process->requests);
}
