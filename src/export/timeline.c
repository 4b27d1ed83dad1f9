/* timeline.c: keeps every stroke at the start, at the end and around findings. For the rest it
 * keeps only how much each lane held and waited, in buckets that widen as the run grows. */
#include "export/timeline.h"

#include "export/activity.h"
#include "report/writers.h"

enum {
    CHUNK_EVENTS = 2048,
    HEAD_CHUNKS = 8,
    TAIL_CHUNKS = 16,
    PINS_MAX = 24,
    BUCKETS = 1024,
    LANES_MAX = 256,
    STROKES_MAX = 200000,
    MARKS_MAX = 1 << 14,
    RECENT_POSITIONS = 256,
    CONTENDED_MAX = 10
};

struct chunk {
    uint64_t index;
    bool pinned;
    GArray *strokes; /* those that end in it */
};

struct lane_summary {
    uint64_t covered[STROKE_ARROW][BUCKETS]; /* events spent holding, and waiting */
    struct moment {
        uint64_t position, number;
    } recent[RECENT_POSITIONS]; /* a ring of its ordered events */
    uint64_t ordered;
};

struct mark {
    uint64_t key;
    uint64_t earlier; /* for a race: the other thread's last event before its access, or 0 */
};

struct timeline {
    struct activity activity;
    GQueue tail;            /* struct chunk */
    GArray *kept, *windows; /* struct stroke; the indexes (uint64_t) of their chunks */
    uint64_t pinned_until;  /* an index of a chunk */
    unsigned pins, bucket_bits;
    struct lane_summary *summaries[LANES_MAX];
    uint64_t times[BUCKETS];
    struct table marks;
};

static struct lane_summary *summary_of(struct timeline *timeline, const struct lane *lane) {
    if (lane->index >= LANES_MAX)
        return NULL;
    if (!timeline->summaries[lane->index])
        timeline->summaries[lane->index] = g_new0(struct lane_summary, 1);
    return timeline->summaries[lane->index];
}

static void halve(uint64_t *buckets, bool adds) {
    for (unsigned i = 0; i < BUCKETS; i++)
        buckets[i] = i < BUCKETS / 2 ? buckets[2 * i] + (adds ? buckets[2 * i + 1] : 0) : 0;
}

static void widen_buckets(struct timeline *timeline) {
    timeline->bucket_bits++;
    halve(timeline->times, false);
    for (unsigned i = 0; i < LANES_MAX; i++)
        for (unsigned kind = 0; timeline->summaries[i] && kind < STROKE_ARROW; kind++)
            halve(timeline->summaries[i]->covered[kind], true);
}

static void draw(void *context, const struct stroke *stroke) {
    struct timeline *timeline = context;
    struct lane_summary *summary = summary_of(timeline, stroke->lane);
    if (!summary || (stroke->kind == STROKE_ARROW && stroke->other->index >= LANES_MAX))
        return;
    g_array_append_val(((struct chunk *)g_queue_peek_tail(&timeline->tail))->strokes, *stroke);
    unsigned bits = timeline->bucket_bits;
    for (uint64_t at = stroke->from; stroke->kind != STROKE_ARROW && at < stroke->to;) {
        uint64_t until = MIN(stroke->to, ((at >> bits) + 1) << bits);
        summary->covered[stroke->kind][at >> bits] += until - at;
        at = until;
    }
}

static void free_chunk(void *data) {
    g_array_unref(((struct chunk *)data)->strokes);
    g_free(data);
}

/* A stroke that reaches back into a window stays, or that window would have a hole. */
static void retire_chunk(struct timeline *timeline, struct chunk *chunk) {
    GArray *windows = timeline->windows;
    if (chunk->pinned && timeline->kept->len + chunk->strokes->len < STROKES_MAX)
        g_array_append_val(windows, chunk->index);
    uint64_t last = windows->len ? g_array_index(windows, uint64_t, windows->len - 1) : 0;
    for (guint i = 0; i < chunk->strokes->len && timeline->kept->len < STROKES_MAX; i++) {
        const struct stroke *stroke = &g_array_index(chunk->strokes, struct stroke, i);
        if (stroke->from / CHUNK_EVENTS <= last)
            g_array_append_val(timeline->kept, *stroke);
    }
    free_chunk(chunk);
}

static void open_chunk(struct timeline *timeline, uint64_t index) {
    struct chunk *chunk = g_new(struct chunk, 1);
    *chunk = (struct chunk){index, index <= timeline->pinned_until,
                            g_array_new(false, false, sizeof(struct stroke))};
    g_queue_push_tail(&timeline->tail, chunk);
    if (timeline->tail.length > TAIL_CHUNKS)
        retire_chunk(timeline, g_queue_pop_head(&timeline->tail));
}

static uint64_t number_before(const struct lane_summary *summary, uint64_t position) {
    for (uint64_t back = 1; summary && back <= MIN(summary->ordered, RECENT_POSITIONS); back++) {
        struct moment moment = summary->recent[(summary->ordered - back) % RECENT_POSITIONS];
        if (moment.position < position)
            return moment.number;
    }
    return 0;
}

static void mark_evidence(struct timeline *timeline, const struct event *event, uint64_t number) {
    if (event->kind == EV_HANDOVER && timeline->marks.count < MARKS_MAX) {
        struct lane *lane =
            activity_lane(&timeline->activity, event->process, event->earlier.thread);
        struct mark *mark = table_insert(&timeline->marks, sizeof *mark, number);
        mark->earlier = number_before(summary_of(timeline, lane), event->earlier.position);
    }
    if (number / CHUNK_EVENTS < timeline->pinned_until || timeline->pins++ >= PINS_MAX)
        return;
    timeline->pinned_until = number / CHUNK_EVENTS + 1;
    const GList *link = timeline->tail.tail;
    for (int i = 0; i < 2 && link; i++, link = link->prev)
        ((struct chunk *)link->data)->pinned = true;
}

static void observe(void *context, const struct event *event, uint64_t number, bool is_evidence) {
    struct timeline *timeline = context;
    if (number % CHUNK_EVENTS == 0)
        open_chunk(timeline, number / CHUNK_EVENTS);
    while (number >> timeline->bucket_bits >= BUCKETS)
        widen_buckets(timeline);
    activity_consume(&timeline->activity, event, number);
    if (!(number & ((UINT64_C(1) << timeline->bucket_bits) - 1)))
        timeline->times[number >> timeline->bucket_bits] = timeline->activity.time;
    if (is_evidence)
        mark_evidence(timeline, event, number);
    if (!(event_info(event->kind)->traits & TRAIT_ORDERED))
        return;
    struct lane_summary *summary =
        summary_of(timeline, activity_lane(&timeline->activity, event->process, event->thread));
    if (summary)
        summary->recent[summary->ordered++ % RECENT_POSITIONS] =
            (struct moment){event->position, number};
}

struct timeline *timeline_new(struct analyzer *analyzer) {
    struct timeline *timeline = g_new0(struct timeline, 1);
    activity_init(&timeline->activity, analyzer, draw, timeline);
    timeline->kept = g_array_new(false, false, sizeof(struct stroke));
    timeline->windows = g_array_new(false, false, sizeof(uint64_t));
    timeline->pinned_until = HEAD_CHUNKS - 1;
    open_chunk(timeline, 0);
    analyzer_observe(analyzer, (struct observer){observe, timeline});
    return timeline;
}

void timeline_free(struct timeline *timeline) {
    activity_clear(&timeline->activity);
    g_queue_clear_full(&timeline->tail, free_chunk);
    g_array_unref(timeline->kept);
    g_array_unref(timeline->windows);
    for (unsigned i = 0; i < LANES_MAX; i++)
        g_free(timeline->summaries[i]);
    table_clear(&timeline->marks);
    g_free(timeline);
}

/* As JSON. */

struct drawing {
    struct describer describer;
    json_t *strokes, *texts;
    GHashTable *text_numbers;
};

static json_int_t text_number(struct drawing *drawing, const char *text) {
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(drawing->text_numbers, text));
    if (!number) {
        json_array_append_new(drawing->texts, json_text(text));
        number = json_array_size(drawing->texts);
        g_hash_table_insert(drawing->text_numbers, (void *)text, GSIZE_TO_POINTER(number));
    }
    return (json_int_t)number - 1;
}

static void add_strokes(struct drawing *drawing, const GArray *strokes) {
    for (guint i = 0; i < MIN(strokes->len, STROKES_MAX); i++) {
        const struct stroke *stroke = &g_array_index(strokes, struct stroke, i);
        if (stroke->lane->index < LANES_MAX)
            json_array_append_new(
                drawing->strokes,
                json_pack("[iiIIIIii]", stroke->kind, stroke->lane->index, (json_int_t)stroke->from,
                          (json_int_t)(stroke->to - stroke->from),
                          text_number(drawing, stroke_subject(stroke, &drawing->describer)),
                          text_number(drawing, stack_label(stroke->stack, &drawing->describer)),
                          stroke->other ? stroke->other->index : 0, stroke->unfinished));
    }
}

static json_t *buckets_json(const struct timeline *timeline, const uint64_t *buckets) {
    json_t *array = json_array();
    for (uint64_t i = 0; buckets && i <= timeline->activity.number >> timeline->bucket_bits; i++)
        json_array_append_new(array, json_integer((json_int_t)buckets[i]));
    return array;
}

static json_t *lanes_json(const struct timeline *timeline, struct describer *describer) {
    json_t *lanes = json_array();
    bool has_gaps = timeline->activity.number >= (HEAD_CHUNKS + TAIL_CHUNKS) * CHUNK_EVENTS;
    for (guint i = 0; i < MIN(timeline->activity.lanes->len, LANES_MAX); i++) {
        const struct lane *lane = timeline->activity.lanes->pdata[i];
        const struct lane_summary *summary = has_gaps ? timeline->summaries[i] : NULL;
        json_array_append_new(
            lanes,
            json_pack("{so sI sI sI sI so so}", "label", json_text(lane_label(lane, describer)),
                      "process", (json_int_t)lane->thread.process, "thread",
                      (json_int_t)lane->thread.id, "first", (json_int_t)lane->first, "last",
                      (json_int_t)activity_lane_end(&timeline->activity, lane), "held",
                      buckets_json(timeline, summary ? summary->covered[STROKE_HOLD] : NULL),
                      "waited",
                      buckets_json(timeline, summary ? summary->covered[STROKE_WAIT] : NULL)));
    }
    return lanes;
}

static int most_waits_first(const void *left, const void *right) {
    const struct sync_object *const *a = left, *const *b = right;
    return ((*a)->waits < (*b)->waits) - ((*a)->waits > (*b)->waits);
}

static json_t *contended_json(const struct activity *activity, struct describer *describer) {
    g_autoptr(GPtrArray) locks = g_ptr_array_new();
    for (guint i = 0; i < activity->objects->len; i++) {
        struct sync_object *object = activity->objects->pdata[i];
        if (object->acquisitions && object->waits)
            g_ptr_array_add(locks, object);
    }
    g_ptr_array_sort(locks, most_waits_first);
    json_t *array = json_array();
    for (guint i = 0; i < MIN(locks->len, CONTENDED_MAX); i++) {
        const struct sync_object *lock = locks->pdata[i];
        json_array_append_new(array,
                              json_pack("{so sI sI sI so}", "lock",
                                        json_text(sync_object_label(lock, describer)),
                                        "acquisitions", (json_int_t)lock->acquisitions, "waits",
                                        (json_int_t)lock->waits, "waited", (json_int_t)lock->waited,
                                        "at", json_text(stack_label(lock->waited_at, describer))));
    }
    return array;
}

static json_t *marks_json(const struct timeline *timeline, const struct report *report) {
    json_t *marks = json_array();
    for (guint i = 0; i < report->findings->len; i++) {
        const struct report_finding *finding = report->findings->pdata[i];
        const struct mark *mark = table_find(&timeline->marks, sizeof *mark, finding->found_at);
        json_t *threads = json_array();
        for (unsigned j = 0; j < finding->event_count; j++)
            json_array_append_new(threads, json_pack("[ii]", finding->events[j].thread->process,
                                                     finding->events[j].thread->id));
        json_array_append_new(marks, json_pack("{ss sI sI so}", "id", finding->id, "at",
                                               (json_int_t)finding->found_at, "earlier",
                                               (json_int_t)(mark ? mark->earlier : 0), "threads",
                                               threads));
    }
    return marks;
}

json_t *timeline_as_json(const struct timeline *timeline, struct report *report) {
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) text_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) unfinished = activity_unfinished(&timeline->activity);
    struct drawing drawing = {{report, known}, json_array(), json_array(), text_numbers};
    json_t *windows = json_array();
    add_strokes(&drawing, timeline->kept);
    for (guint i = 0; i < timeline->windows->len; i++)
        json_array_append_new(
            windows, json_integer((json_int_t)g_array_index(timeline->windows, uint64_t, i)));
    for (const GList *link = timeline->tail.head; link; link = link->next) {
        const struct chunk *chunk = link->data;
        add_strokes(&drawing, chunk->strokes);
        json_array_append_new(windows, json_integer((json_int_t)chunk->index));
    }
    add_strokes(&drawing, unfinished);
    return json_pack(
        "{sI si si sI so so so so so so so}", "events", (json_int_t)timeline->activity.number,
        "threads", timeline->activity.lanes->len, "chunk", CHUNK_EVENTS, "bucket",
        (json_int_t)1 << timeline->bucket_bits, "times", buckets_json(timeline, timeline->times),
        "detailed", windows, "lanes", lanes_json(timeline, &drawing.describer), "strokes",
        drawing.strokes, "texts", drawing.texts, "marks", marks_json(timeline, report), "contended",
        contended_json(&timeline->activity, &drawing.describer));
}
