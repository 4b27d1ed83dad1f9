/* story.c: gathers a live run's steps as they are granted, and words each. */
#include "explain/story.h"

struct story *story_new(enum story_source source, struct report *names) {
    struct story *story = g_new(struct story, 1);
    *story = (struct story){.source = source,
                            .steps = g_array_new(false, false, sizeof(struct story_step)),
                            .pending = g_array_new(false, false, sizeof(struct story_step)),
                            .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            .analyzer = analyzer_new(),
                            .describer = {names, g_hash_table_new(NULL, NULL)}};
    return story;
}

void story_free(struct story *story) {
    if (!story)
        return;
    g_array_unref(story->steps);
    g_array_unref(story->pending);
    g_hash_table_unref(story->threads);
    g_hash_table_unref(story->describer.known);
    table_clear(&story->blocked);
    analyzer_free(story->analyzer);
    g_free(story);
}

struct story_thread *story_thread(const struct story *story, uint32_t id) {
    struct story_thread *thread = g_hash_table_lookup(story->threads, GUINT_TO_POINTER(id));
    if (!thread) {
        thread = g_new0(struct story_thread, 1);
        thread->label = id ? report_printf(story->describer.report, "thread %u", id) : "main";
        g_hash_table_insert(story->threads, GUINT_TO_POINTER(id), thread);
    }
    return thread;
}

struct story_step *story_add(struct story *story, struct story_step step) {
    if (story->steps->len == STORY_STEPS_MAX)
        g_array_remove_range(story->steps, 0, STORY_STEPS_MAX / 2);
    step.where = step.where ?: "";
    g_array_append_val(story->steps, step);
    story->length = MAX(story->length, step.number);
    story->taken = story->steps->len;
    return story_step(story, story->taken - 1);
}

void story_observe(struct story *story, const struct event *event) {
    if (event->kind == EV_PROCESS_START && (!story->pid || event->object == story->pid)) {
        story->pid = event->object;
        story->process = event->process;
    }
    if (event->process != story->process)
        return;
    if (event->kind == EV_THREAD_NAME && *event->text)
        story_thread(story, (uint32_t)event->object)->name =
            report_printf(story->describer.report, "%s", event->text);
    if (event->kind == EV_PROCESS_END && event->flags != END_EXEC)
        story_name_all(story);
}

static void observe(void *context, const struct event *event, uint64_t number G_GNUC_UNUSED,
                    bool is_evidence G_GNUC_UNUSED) {
    story_observe(context, event);
}

struct event_sink story_sink(struct story *story) {
    analyzer_observe(story->analyzer, (struct observer){observe, story});
    return analyzer_sink(story->analyzer);
}

static struct story_step step_before(const struct standing *thread) {
    struct story_step step = {.thread = thread->id,
                              .size = thread->size,
                              .stack_id = thread->stack,
                              .kind = thread->kind,
                              .flags = thread->flags,
                              .object = thread->object,
                              .detail = thread->detail,
                              .site = thread->site,
                              .value = thread->value,
                              .where = ""};
    step.has_value =
        step_is_access(&step) && step.size <= sizeof step.value && !step_is_free(&step);
    return step;
}

static void finish_last_step(struct story *story, const struct stop *stop,
                             const struct grant *grant) {
    struct story_step *last = story->taken ? story_step(story, story->taken - 1) : NULL;
    const struct standing *thread = last ? stop_find(stop, last->thread) : NULL;
    if (!thread)
        return;
    last->has_after = last->has_value && stop->steps == last->number;
    last->after = last->kind == STEP_READ ? last->value : thread->value_after;
    last->preempted = grant && grant->thread != thread && thread->wakes & WAKE_PROCEED &&
                      thread->kind != STEP_YIELD && thread->kind != STEP_SLEEP;
}

/* It reads what the oldest store that it misses had replaced, if each of those is in the story. */
static void find_stale_value(const struct story *story, struct story_step *load) {
    enum { STEPS_SEARCHED = 4096 };
    uint32_t missed = 0;
    const struct story_step *store = load, *first = load - MIN(story->taken - 1, STEPS_SEARCHED);
    while (missed < load->choice && store-- > first) {
        if (!store->has_value || store->object != load->object || store->kind == STEP_READ)
            continue;
        if (!step_modifies(store) || store->size != load->size)
            break;
        missed++;
    }
    load->has_value &= missed == load->choice;
    load->value = load->has_value ? store->value : 0;
}

static void tap(void *context, const struct stop *stop, const struct grant *grant) {
    struct story *story = context;
    finish_last_step(story, stop, grant);
    g_array_set_size(story->pending, 0);
    bool ends = !grant || grant->thread->kind == STEP_EXIT || grant->thread->kind == STEP_CRASH;
    int waiters = 0;
    for (const struct standing *other = stop->threads; other < stop->threads + stop->count;
         other++) {
        if (ends && (!grant || other != grant->thread))
            g_array_append_vals(story->pending, (struct story_step[]){step_before(other)}, 1);
        waiters += grant && other->kind == STEP_WAKE && other->object == grant->thread->object &&
                   !(other->wakes & WAKE_PROCEED);
    }
    if (!grant)
        return;
    struct story_step *step = story_add(story, step_before(grant->thread));
    step->number = story->length = stop->steps + 1;
    step->wake = grant->wake;
    step->choice = grant->choice;
    step->waiters = waiters;
    if (step_is_stale(step))
        find_stale_value(story, step);
}

struct session_tap story_tap(struct story *story) {
    return (struct session_tap){tap, story};
}

void story_conclude(struct story *story, struct schedule_outcome outcome) {
    story->outcome = outcome;
    story->has_outcome = true;
    story_name_all(story);
}

const struct symbol_frame *step_frame(const struct story_step *step) {
    return step->stack ? report_stack_focus(step->stack) : NULL;
}

const char *step_source(const struct story_step *step) {
    return step->stack && step->stack->source ? step->stack->source : "";
}

static char *access_text(const struct story_step *step) {
    if (step->number && step_is_stale(step))
        return g_strdup_printf("read %s = %s (stale)", step->name, step->value_text ?: "?");
    if (step->detail & STEP_FENCE)
        return g_strdup("fence");
    const char *verb = step_is_free(step)                           ? "free"
                       : step->kind == STEP_ATOMIC && !step->number ? "update"
                                                                    : step_kind_name(step->kind);
    const char *value = step->kind == STEP_READ ? step->value_text : step->after_text;
    if (!step->number || !value)
        return g_strdup_printf("%s %s", verb, step->name);
    if (step->kind == STEP_ATOMIC)
        return g_strdup_printf("atomic %s: %s → %s", step->name, step->value_text, value);
    return g_strdup_printf("%s %s = %s", verb, step->name, value);
}

char *step_text(const struct story *story, const struct story_step *step) {
    const char *verb = step->kind == STEP_SYSCALL ? "system call" : step_kind_name(step->kind);
    const char *late = step->wake == WAKE_TIMEOUT   ? ": timed out"
                       : step->wake == WAKE_GIVE_UP ? ": busy"
                                                    : "";
    if (!step->name)
        return g_strconcat(verb, step->kind == STEP_SLEEP ? "" : late, NULL);
    switch (step->kind) {
    case STEP_READ ... STEP_ATOMIC:
        return access_text(step);
    case STEP_EXIT:
        return g_strdup_printf("exit with code %d", (int)step->detail);
    case STEP_CRASH:
        return g_strdup_printf("crash: %s", g_strsignal((int)step->detail));
    case STEP_JOIN:
    case STEP_CANCEL:
        return g_strdup_printf("%s %s%s", verb, story_thread(story, (uint32_t)step->object)->label,
                               late);
    case STEP_LOCK:
        return g_strdup_printf("%s%slock %s%s", step->flags & SYNC_TRY ? "try to " : "",
                               step->flags & SYNC_READER ? "read-" : "", step->name, late);
    case STEP_WAIT:
        return g_strdup_printf("wait on %s", step->name);
    case STEP_WAKE:
        return g_strdup_printf("%s %s",
                               *late                         ? "time out on"
                               : step->wake == WAKE_SPURIOUS ? "wake spuriously from"
                                                             : "wake from",
                               step->name);
    case STEP_SIGNAL:
        return g_strdup_printf("%s %s%s", step->detail ? "broadcast" : verb, step->name,
                               step->number && !step->waiters ? " (no waiter)" : "");
    default:
        return g_strdup_printf("%s %s%s", verb, step->name, late);
    }
}
