/* describe.c: gives the threads, objects and events of a finding their names. */
#include "report/describe.h"

#include <inttypes.h>

#include "report/stack.h"
#include "report/wording.h"
#include "symbols/names.h"

const struct report_stack *describe_stack(struct describer *describer, const struct frame *frame) {
    struct report_stack *stack = g_hash_table_lookup(describer->known, frame);
    if (!stack) {
        stack = report_stack_new(describer->report, frame);
        g_hash_table_insert(describer->known, (void *)frame, stack);
    }
    return stack;
}

static struct report_thread *name_thread(struct describer *describer,
                                         const struct thread_info *info) {
    struct report *report = describer->report;
    struct report_thread *thread = info ? g_hash_table_lookup(describer->known, info) : NULL;
    if (thread || !info)
        return thread;
    thread = REPORT_NEW(report, struct report_thread, 1);
    g_hash_table_insert(describer->known, (void *)info, thread);
    thread->process = info->process;
    thread->id = info->id;
    thread->name = info->name && *info->name ? report_printf(report, "%s", info->name) : NULL;

    GString *label = g_string_new("the main thread");
    if (info->id)
        g_string_printf(label, "thread %u", info->id);
    if (thread->name)
        g_string_append_printf(label, " \"%s\"", thread->name);
    if (report->processes > 1)
        g_string_append_printf(label, " of process %u", info->process);
    thread->label = report_keep(report, g_string_free(label, FALSE));
    return thread;
}

/* Its creator gets only a name, since a line of ancestors may be of any length. */
const struct report_thread *describe_thread_info(struct describer *describer,
                                                 const struct thread_info *info) {
    struct report_thread *thread = name_thread(describer, info);
    if (thread) {
        thread->creator = name_thread(describer, info->creator);
        thread->created_at = describe_stack(describer, info->created_at);
    }
    return thread;
}

static void describe_global(struct report *report, struct report_object *object,
                            const struct location *location) {
    if (!object->variable)
        object->variable = symbols_variable(report->symbols, location->global, location->size);
    if (!object->name)
        object->name = object->variable->path;
    if (location->global.module)
        object->module = report_printf(report, "%s", location->global.module->path);
    object->offset = location->global.offset;
}

/* `type` is "mutex" or the like, or NULL for plain memory. */
static const struct report_object *describe_object(struct describer *describer,
                                                   const struct location *location,
                                                   const char *type, const struct grade *grade) {
    if (location->kind == LOCATION_NONE)
        return NULL;
    struct report *report = describer->report;
    struct report_object *object = REPORT_NEW(report, struct report_object, 1);
    *object = (struct report_object){
        .kind = location->kind,
        .address = location->address,
        .size = location->size,
        .name = location->name ? report_printf(report, "%s", location->name) : grade->field,
        .variable = grade->variable,
        .thread = describe_thread_info(describer, location->thread),
    };
    if (location->kind == LOCATION_GLOBAL)
        describe_global(report, object, location);
    if (location->kind == LOCATION_HEAP) {
        object->offset = location->address - location->block;
        object->block_size = location->block_size;
        object->allocated_at = describe_stack(describer, location->allocated_at);
    }
    word_object(report, object, type);
    return object;
}

const struct report_object *describe_sync_object(struct describer *describer,
                                                 const struct location *location, uint8_t flags) {
    static const char *const types[OBJECT_TYPE_MASK + 1] = {
        [OBJECT_MUTEX] = "mutex",         [OBJECT_RECURSIVE_MUTEX] = "mutex",
        [OBJECT_CHECKED_MUTEX] = "mutex", [OBJECT_RWLOCK] = "rwlock",
        [OBJECT_SPINLOCK] = "spinlock",   [OBJECT_CONDITION] = "condition",
        [OBJECT_SEMAPHORE] = "semaphore", [OBJECT_BARRIER] = "barrier",
        [OBJECT_ONCE] = "once control",   [OBJECT_FUTEX] = "futex",
    };
    struct location whole = *location;
    whole.size = 0;
    return describe_object(describer, &whole, types[flags & OBJECT_TYPE_MASK] ?: "object",
                           &(struct grade){0});
}

static void describe_event(struct describer *describer, struct report_event *event,
                           const struct finding_event *found) {
    static const struct thread_info nobody = {.id = UINT32_MAX, .name = "unknown"};
    struct report *report = describer->report;
    event->thread = describe_thread_info(describer, found->thread ? found->thread : &nobody);
    event->action = report_printf(report, "%s", found->action);
    event->stack = describe_stack(describer, found->stack);
    event->object = describe_sync_object(describer, &found->object, found->object_flags);
    event->target = describe_thread_info(describer, found->target);
    event->request = found->request;
    if (found->request.key)
        event->request.key = report_printf(report, "%s", found->request.key);
    event->locks_known = found->held != NULL;
    event->locks = REPORT_NEW(report, struct report_lock, found->held ? found->held->len : 0);
    for (unsigned i = 0; found->held && i < found->held->len; i++) {
        const struct held_lock *held = &g_array_index(found->held, struct held_lock, i);
        struct report_lock lock = {describe_sync_object(describer, &held->lock, held->flags),
                                   held->flags & SYNC_READER,
                                   describe_stack(describer, held->acquired_at)};
        if (lock.object)
            event->locks[event->lock_count++] = lock;
    }
}

struct report_finding *describe_finding(struct describer *describer, const struct finding *found,
                                        const struct grade *grade) {
    struct report *report = describer->report;
    struct report_finding *finding = REPORT_NEW(report, struct report_finding, 1);
    finding->severity = grade->verdict == VERDICT_NOTE ? SEVERITY_NOTE : found->severity;
    finding->cause = found->cause;
    finding->count = found->count;
    finding->witness = found->witness;
    finding->found_at = found->found_at;
    finding->event_count = found->events->len;
    finding->events = REPORT_NEW(report, struct report_event, finding->event_count);
    for (unsigned i = 0; i < finding->event_count; i++) {
        struct report_event *event = &finding->events[i];
        describe_event(describer, event, &g_array_index(found->events, struct finding_event, i));
        event->atomic = i < G_N_ELEMENTS(grade->atomic) && grade->atomic[i];
        /* Only an event knows what type of object was misused. */
        if (!finding->object && event->object && event->object->address == found->location.address)
            finding->object = event->object;
    }
    if (!finding->object)
        finding->object = describe_object(describer, &found->location, NULL, grade);
    word_finding(report, finding, found, grade);
    return finding;
}
