/* cause.c: links a story's steps, tries the known patterns, and otherwise names the switches. */
#include "explain/cause.h"

#include "symbols/names.h"

enum { SWITCHES_TOLD = 3, CALLS_TOLD = 2 };

/* No link reaches over steps of its thread that went unseen, or over a change that did. */
static void link_steps(struct story *story) {
    struct table latest = {0}, accesses = {0}, writes = {0};
    for (guint i = 0; i < story->steps->len; i++) {
        struct story_step *step = story_step(story, i);
        uint64_t stretch = (uint64_t)step->stretch << 32 | step->thread;
        step->before = map_get(&latest, stretch);
        map_insert(&latest, stretch)->value = step;
        if (!step->has_value)
            continue;
        uint64_t object = hash_pair(step->object, step->size);
        step->own_access = map_get(&accesses, hash_pair(object, stretch));
        struct story_step *write = map_get(&writes, object);
        if (write && (!write->has_after || write->after == step->value || step_is_stale(step)))
            step->last_write = write;
        map_insert(&accesses, hash_pair(object, stretch))->value = step;
        if (step->number && step_modifies(step))
            map_insert(&writes, object)->value = step;
    }
    table_clear(&latest);
    table_clear(&accesses);
    table_clear(&writes);
}

struct story_step *access_before(const struct story_step *step) {
    struct story_step *access = step->before;
    while (access && !access->has_value)
        access = access->before;
    return access;
}

struct story_step *change_since(const struct story_step *access, struct story_step *until) {
    for (struct story_step *step = until - 1; step > access; step--)
        if (step->number && step->object == access->object && step->has_after &&
            step->thread != access->thread && step_modifies(step))
            return step->after == access->value ? NULL : step;
    return NULL;
}

struct story_step *timeout_before(const struct story_step *step) {
    struct story_step *wait = step->before;
    while (wait && (wait->wake != WAKE_TIMEOUT || wait->kind == STEP_SLEEP || !wait->name))
        wait = wait->before;
    return wait;
}

static void tell_calls(GString *text, const struct story_step *step) {
    unsigned told = 0;
    for (unsigned i = step->stack ? step->stack->focus : 0;
         step->stack && i < step->stack->count && told < CALLS_TOLD; i++) {
        const struct symbol_frame *frame = step->stack->frames[i];
        if (frame->library || !frame->function)
            continue;
        g_autofree char *name = name_abbreviate(frame->function);
        g_autofree char *position = symbol_frame_position(frame);
        g_string_append_printf(text, told++ ? ", called from %s (%s)" : " in %s (%s)", name,
                               position);
    }
}

static void tell_field(struct teller *teller, char field, struct story_step *step) {
    GString *text = teller->cause->text;
    step->is_key = true;
    const struct story_thread *thread = story_thread(teller->story, step->thread);
    g_autofree char *label = step_label_text(step);
    bool opens_sentence = !text->len || g_str_has_suffix(text->str, ". ");
    if (field == 'T' && opens_sentence && !thread->name && step->thread)
        g_string_append_printf(text, "Thread %u", step->thread);
    else if (field == 'T')
        g_string_append(text, thread->label);
    else if (field == 'F')
        tell_calls(text, step);
    else if (field == 'W')
        g_string_append_printf(text, *label ? "(step %s)" : "(%s)", *label ? label : step->where);
    else
        g_string_append(text, (field == 'N'   ? step->name
                               : field == 'V' ? step->value_text
                                              : step->after_text)
                                  ?: "something");
}

void tell(struct teller *teller, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            g_string_append_c(teller->cause->text, *at);
        else if (*++at == 's')
            g_string_append(teller->cause->text, va_arg(arguments, const char *));
        else
            tell_field(teller, *at, va_arg(arguments, struct story_step *));
    }
    va_end(arguments);
}

static struct story_step *step_after(const struct story *story, const struct story_step *step) {
    for (guint i = step - story_step(story, 0) + 1; i < story->steps->len; i++)
        if (story_step(story, i)->before == step)
            return story_step(story, i);
    return NULL;
}

/* The last time that a thread met what another had stored, or stored over it. */
static void tell_last_contact(struct teller *teller) {
    const struct story_step *failure = teller->failure;
    for (guint i = teller->story->taken; i-- > 0;) {
        struct story_step *step = story_step(teller->story, i), *write = step->last_write;
        if (!write || write->thread == step->thread || step->is_minor ||
            (failure && step->thread != failure->thread))
            continue;
        if (step_modifies(step))
            tell(teller, "%T stored %N = %A %W after %T had stored %A %W.", step, step, step, step,
                 write, write, write);
        else
            tell(teller, "%T read %N = %V %W, which %T had stored %W.", step, step, step, step,
                 write, write);
        return;
    }
}

static void tell_switches(struct teller *teller) {
    const struct story *story = teller->story;
    struct story_step *switches[SWITCHES_TOLD];
    unsigned count = 0;
    for (guint i = story->taken; i-- > 0 && count < SWITCHES_TOLD;) {
        struct story_step *step = story_step(story, i);
        if ((step->preempted && i + 1 < story->taken) ||
            (step->wake != WAKE_PROCEED && step->kind == STEP_WAKE))
            switches[count++] = step;
    }
    tell(teller, "The steps fit no known pattern. ");
    if (!count && story->length == story->taken)
        tell(teller, "No thread was preempted. ");
    while (count-- > 0) {
        struct story_step *step = switches[count], *next = step_after(story, step);
        g_autofree char *text = next ? step_text(story, next) : NULL;
        if (step->preempted && next)
            tell(teller, "%T was preempted before \"%s\" %W, and %T ran. ", next, text, next,
                 step + 1);
        else if (step->kind == STEP_WAKE && step->wake != WAKE_PROCEED)
            tell(teller, "%T's wait on %N ended with no signal %W. ", step, step, step);
    }
    tell_last_contact(teller);
}

static bool is_event(const struct story *story, const struct story_step *step,
                     const struct report_finding *finding, const struct report_event *event) {
    const struct report_object *object = finding->object;
    if (event->request.key)
        return step->kind == STEP_MARK && step->flags != EV_USER_ACTION &&
               step->detail == event->request.sequence &&
               (step->flags == EV_MUTATION) == g_str_equal(event->action, "mutation");
    return object && step_is_access(step) && step->thread == event->thread->id &&
           object->address - step->object < step->size &&
           (step->races || story->source == STORY_REPLAY);
}

/* With no values or no failure, the analyzer's first error is all that can be shown. */
static void mark_finding(struct story *story, const struct report_finding *finding) {
    enum { STEPS_OF_EVENT = 3 };
    for (unsigned i = 0; i < finding->event_count; i++) {
        unsigned marked = 0;
        for (guint j = 0; j < story->taken && marked < STEPS_OF_EVENT; j++) {
            bool is_key = is_event(story, story_step(story, j), finding, &finding->events[i]);
            story_step(story, j)->is_key |= is_key;
            marked += is_key;
        }
    }
}

static bool has_deadlock(const struct report *findings) {
    for (guint i = 0; i < findings->errors && i < findings->findings->len; i++)
        if (g_str_equal(((struct report_finding *)findings->findings->pdata[i])->kind->name,
                        "deadlock"))
            return true;
    return false;
}

static char *ending_of(const struct story *story, const struct story_step *crash) {
    if (!story->has_outcome)
        return g_strdup("The trace does not say how the run ended.");
    if (story->outcome.end == SCHEDULE_STOPPED && !story->outcome.status)
        return g_strdup("The run was stopped here, before the program had ended.");
    g_autofree char *outcome = schedule_describe_outcome(story->outcome);
    if (!crash || !*crash->where)
        return g_strdup_printf("The run ended with %s.", outcome);
    return g_strdup_printf("The run ended with %s in %s at %s.", outcome,
                           story_thread(story, crash->thread)->label, crash->where);
}

struct cause cause_find(struct story *story, const struct report *findings) {
    struct schedule_outcome outcome = story->outcome;
    struct cause cause = {.text = g_string_new(NULL),
                          .failed = outcome.end != SCHEDULE_STOPPED &&
                                    (outcome.end != SCHEDULE_EXIT || outcome.status)};
    struct teller teller = {story, &cause, NULL};
    struct story_step *last = story->taken ? story_step(story, story->taken - 1) : NULL;
    link_steps(story);
    if (last && step_is_last(last) && cause.failed && (last->kind == STEP_CRASH || *last->where))
        teller.failure = last;
    if (last && step_is_last(last))
        last->is_key = true;
    cause.ending = ending_of(story, teller.failure);
    if (story->source != STORY_SCHEDULE &&
        (outcome.end == SCHEDULE_DEADLOCK || has_deadlock(findings)))
        cause.title = tell_deadlock(&teller);
    else if (story->source == STORY_REPLAY && outcome.end == SCHEDULE_HANG)
        cause.title = tell_hang(&teller);
    else if (story->source == STORY_REPLAY && cause.failed) {
        if (!(cause.title = tell_bad_order(&teller)))
            tell_switches(&teller);
    } else if (findings->errors)
        mark_finding(story, findings->findings->pdata[0]);
    g_string_truncate(cause.text, strlen(g_strchomp(cause.text->str)));
    return cause;
}

void cause_clear(struct cause *cause) {
    g_string_free(cause->text, true);
    g_free(cause->ending);
}
