/* activity.c: pairs the events that open and close each hold and wait.
 * Invariant: any stream is accepted, and an event costs a few table probes. */
#include "export/activity.h"

#include "symbols/names.h"
#include "symbols/objects.h"

struct open_hold {
    uint64_t key, depth;
    struct stroke stroke;
};

static void free_lane(void *data) {
    struct lane *lane = data;
    g_free((char *)lane->thread.name);
    g_free(lane);
}

void activity_init(struct activity *activity, struct analyzer *analyzer,
                   void (*draw)(void *, const struct stroke *), void *context) {
    *activity = (struct activity){.analyzer = analyzer,
                                  .draw = draw,
                                  .context = context,
                                  .lanes = g_ptr_array_new_with_free_func(free_lane),
                                  .objects = g_ptr_array_new_with_free_func(g_free)};
}

void activity_clear(struct activity *activity) {
    g_ptr_array_unref(activity->lanes);
    g_ptr_array_unref(activity->objects);
    table_clear(&activity->lanes_by_id);
    table_clear(&activity->objects_by_address);
    table_clear(&activity->holds);
    table_clear(&activity->process_ends);
}

struct lane *activity_lane(struct activity *activity, uint32_t process, uint32_t thread) {
    struct map_entry *entry = map_insert(&activity->lanes_by_id, (uint64_t)process << 32 | thread);
    if (!entry->value) {
        struct lane *lane = entry->value = g_new(struct lane, 1);
        *lane = (struct lane){.index = activity->lanes->len,
                              .thread = {.process = process, .id = thread},
                              .first = activity->number};
        g_ptr_array_add(activity->lanes, lane);
    }
    return entry->value;
}

uint64_t activity_lane_end(const struct activity *activity, const struct lane *lane) {
    const struct map_entry *end = map_find(&activity->process_ends, lane->thread.process);
    return MAX(lane->first, lane->last ? lane->last : end ? end->number : activity->number);
}

static struct sync_object *object_of(struct activity *activity, const struct event *event) {
    struct map_entry *entry =
        map_insert(&activity->objects_by_address, hash_pair(event->process, event->object));
    struct sync_object *object = entry->value;
    if (!object) {
        object = entry->value = g_new0(struct sync_object, 1);
        object->location = analyzer_location(activity->analyzer, event->process, event->object, 0);
        object->flags = event->kind == EV_ATOMIC ? OBJECT_FUTEX : event->flags;
        g_ptr_array_add(activity->objects, object);
    }
    return object;
}

static struct stroke stroke_here(struct activity *activity, enum stroke_kind kind,
                                 struct lane *lane, const struct event *event) {
    return (struct stroke){.kind = kind,
                           .lane = lane,
                           .stack =
                               analyzer_stack(activity->analyzer, event->process, event->stack),
                           .from = activity->number,
                           .to = activity->number};
}

static void draw_arrow(struct activity *activity, struct lane *lane, struct lane *other,
                       uint64_t from, struct sync_object *object) {
    if (other && other != lane && from)
        activity->draw(activity->context, &(struct stroke){STROKE_ARROW, lane, other, object, NULL,
                                                           from, activity->number, false});
}

static void acquire(struct activity *activity, struct lane *lane, struct sync_object *object) {
    draw_arrow(activity, lane, object->released_by, object->released_at, object);
}

static void release(struct activity *activity, struct lane *lane, struct sync_object *object) {
    object->released_by = lane;
    object->released_at = activity->number;
}

static void begin_wait(struct activity *activity, struct lane *lane, const struct event *event) {
    lane->wait = stroke_here(activity, STROKE_WAIT, lane, event);
    lane->waiting_since = activity->time;
    if ((event->flags & OBJECT_TYPE_MASK) == OBJECT_THREAD) {
        lane->wait.other = activity_lane(activity, event->process, (uint32_t)event->object);
        return;
    }
    lane->wait.object = object_of(activity, event);
    lane->wait.object->waits++;
    lane->wait.object->waited_at = lane->wait.stack ?: lane->wait.object->waited_at;
    lane->is_in_the_way = lane->wait.object->holders > 0;
}

/* A serial run announces a wait before every lock. One that nobody held meanwhile was none. */
static void end_wait(struct activity *activity, struct lane *lane, const struct event *event) {
    struct sync_object *object = lane->wait.object;
    if (event->kind == EV_LOCK && object && (object->flags & OBJECT_TYPE_MASK) <= OBJECT_SPINLOCK &&
        !lane->is_in_the_way && object->released_at < lane->wait.from) {
        object->waits--;
        lane->wait.lane = NULL;
        return;
    }
    lane->wait.to = activity->number;
    if (object)
        object->waited += activity->time - lane->waiting_since;
    activity->draw(activity->context, &lane->wait);
    lane->wait.lane = NULL;
}

static uint64_t hold_key(const struct lane *lane, const struct sync_object *object) {
    return hash_pair(lane->index, (uintptr_t)object);
}

static void lock(struct activity *activity, struct lane *lane, const struct event *event) {
    struct sync_object *object = object_of(activity, event);
    struct open_hold *hold = table_insert(&activity->holds, sizeof *hold, hold_key(lane, object));
    if (hold->depth++)
        return;
    hold->stroke = stroke_here(activity, STROKE_HOLD, lane, event);
    hold->stroke.object = object;
    object->locked_at = object->locked_at ?: hold->stroke.stack;
    object->acquisitions++;
    object->holders++;
    acquire(activity, lane, object);
}

static void unlock(struct activity *activity, struct lane *lane, const struct event *event) {
    struct sync_object *object = object_of(activity, event);
    struct open_hold *hold = table_find(&activity->holds, sizeof *hold, hold_key(lane, object));
    release(activity, lane, object);
    if (!hold || --hold->depth)
        return;
    object->holders--;
    hold->stroke.to = activity->number;
    activity->draw(activity->context, &hold->stroke);
    table_remove(&activity->holds, sizeof *hold, hold);
}

static void consume_thread_event(struct activity *activity, struct lane *lane,
                                 const struct event *event) {
    struct lane *target = activity_lane(activity, event->process, (uint32_t)event->object);
    if (event->kind == EV_THREAD_CREATE) {
        target->thread.creator = &lane->thread;
    } else if (event->kind == EV_THREAD_START && lane->thread.creator) {
        draw_arrow(activity, lane,
                   activity_lane(activity, event->process, lane->thread.creator->id), lane->first,
                   NULL);
        lane->first = activity->number;
    } else if (event->kind == EV_THREAD_END || event->kind == EV_THREAD_ABANDON) {
        target->last = activity->number;
    } else if (event->kind == EV_THREAD_JOIN) {
        draw_arrow(activity, lane, target, target->last, NULL);
    } else if (event->kind == EV_THREAD_NAME) {
        g_free((char *)target->thread.name);
        target->thread.name = g_strdup(event->text);
    }
}

void activity_consume(struct activity *activity, const struct event *event, uint64_t number) {
    activity->number = number;
    if (event->kind == EV_TIME)
        activity->time = MAX(activity->time, event->object);
    if (event->kind == EV_PROCESS_END)
        map_insert(&activity->process_ends, event->process)->number = number;
    if (!(event_info(event->kind)->traits & TRAIT_ORDERED))
        return;
    struct lane *lane = activity_lane(activity, event->process, event->thread);
    if (lane->wait.lane)
        end_wait(activity, lane, event);
    switch (event->kind) {
    case EV_THREAD_CREATE ... EV_THREAD_NAME:
        consume_thread_event(activity, lane, event);
        break;
    case EV_LOCK:
        lock(activity, lane, event);
        break;
    case EV_UNLOCK:
        unlock(activity, lane, event);
        break;
    case EV_BLOCK:
        begin_wait(activity, lane, event);
        break;
    case EV_BARRIER_ARRIVE:
        begin_wait(activity, lane, event);
        /* fall through */
    case EV_COND_SIGNAL:
    case EV_RELEASE:
        release(activity, lane, object_of(activity, event));
        break;
    case EV_COND_WAKE:
    case EV_BARRIER_LEAVE:
    case EV_ACQUIRE:
        if (event->kind != EV_COND_WAKE || !event->arg)
            acquire(activity, lane, object_of(activity, event));
        break;
    case EV_ATOMIC:
        if (event->flags & ATOMIC_ACQUIRES)
            acquire(activity, lane, object_of(activity, event));
        if (event->flags & ATOMIC_RELEASES)
            release(activity, lane, object_of(activity, event));
        break;
    case EV_INIT:
        release(activity, NULL, object_of(activity, event));
        break;
    default:
        break;
    }
}

static void add_unfinished(const struct activity *activity, GArray *strokes, struct stroke stroke) {
    if (!stroke.lane)
        return;
    stroke.to = MAX(stroke.from, activity_lane_end(activity, stroke.lane));
    stroke.unfinished = true;
    g_array_append_val(strokes, stroke);
}

GArray *activity_unfinished(const struct activity *activity) {
    GArray *strokes = g_array_new(false, false, sizeof(struct stroke));
    for (size_t i = 0; i < activity->holds.capacity; i++) {
        const struct open_hold *hold = (void *)table_entry(&activity->holds, sizeof *hold, i);
        if (hold->key)
            add_unfinished(activity, strokes, hold->stroke);
    }
    for (guint i = 0; i < activity->lanes->len; i++)
        add_unfinished(activity, strokes, ((struct lane *)activity->lanes->pdata[i])->wait);
    return strokes;
}

const char *lane_label(const struct lane *lane, struct describer *describer) {
    return describe_thread_info(describer, &lane->thread)->label;
}

/* A program may take a million locks at one place. */
static const char *member_label(const struct frame *stack, struct describer *describer) {
    const void *key = stack ? &stack->caller : NULL; /* the frame itself is its stack's key */
    void *member = NULL;
    if (key && !g_hash_table_lookup_extended(describer->known, key, NULL, &member)) {
        member = (void *)symbols_member(describer->report->symbols, stack, USED_AS_LOCK, 0);
        g_hash_table_insert(describer->known, (void *)key, member);
    }
    return member;
}

const char *sync_object_label(const struct sync_object *object, struct describer *describer) {
    const char *label = g_hash_table_lookup(describer->known, object);
    if (label)
        return label;
    const struct report_object *named =
        describe_sync_object(describer, &object->location, object->flags);
    bool is_word = (object->flags & OBJECT_TYPE_MASK) == OBJECT_FUTEX;
    label = is_word && named->name ? named->name : named->label;
    const char *member = named->name ? NULL : member_label(object->locked_at, describer);
    if (member)
        label = report_printf(describer->report, "%s (%s)", member, label);
    g_hash_table_insert(describer->known, (void *)object, (void *)label);
    return label;
}

const char *stroke_subject(const struct stroke *stroke, struct describer *describer) {
    if (stroke->object)
        return sync_object_label(stroke->object, describer);
    if (stroke->kind == STROKE_WAIT)
        return lane_label(stroke->other, describer);
    return stroke->from == stroke->other->last ? "join" : "create";
}

const char *stack_label(const struct frame *stack, struct describer *describer) {
    const struct symbol_frame *frame = report_stack_focus(describe_stack(describer, stack));
    const char *label = frame ? g_hash_table_lookup(describer->known, frame) : "";
    if (label)
        return label;
    g_autofree char *position = symbol_frame_position(frame);
    g_autofree char *function = frame->function ? name_abbreviate(frame->function) : NULL;
    label = report_printf(describer->report, "%s%s%s", function ?: "", function ? " at " : "",
                          position);
    g_hash_table_insert(describer->known, (void *)frame, (void *)label);
    return label;
}
