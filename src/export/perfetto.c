/* perfetto.c: a trace in the JSON trace-event format, which Perfetto's viewer opens.
 * Events between two readings of the clock are spread evenly, so that their order shows.
 * Invariant: only the strokes since the last reading are held in memory. */
#include <inttypes.h>

#include "export/activity.h"
#include "export/export.h"
#include "report/writers.h"

enum { PENDING_MAX = 1 << 18, LAST_EVENTS_APART_NS = 1000 };

struct tick {
    uint64_t number, time;
};

struct perfetto {
    FILE *out;
    struct activity activity;
    struct describer describer;
    GArray *pending, *ticks;
    GHashTable *quoted; /* a label, by pointer -> its JSON without the quotes */
    struct table lanes_of_evidence;
    uint64_t ids;
    bool opened;
};

static const char *quoted(struct perfetto *perfetto, const char *text) {
    char *json = g_hash_table_lookup(perfetto->quoted, text);
    if (!json) {
        json_auto_t *string = json_text(text);
        json = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        json[strlen(json) - 1] = '\0';
        g_hash_table_insert(perfetto->quoted, (void *)text, json);
    }
    return json + 1;
}

static uint64_t time_of(const struct perfetto *perfetto, uint64_t number) {
    const struct tick *ticks = (const struct tick *)perfetto->ticks->data;
    size_t low = 0, high = perfetto->ticks->len - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(ticks[middle].number <= number ? &low : &high) = middle;
    }
    return ticks[low].time + (uint64_t)((__uint128_t)(ticks[high].time - ticks[low].time) *
                                        (number - ticks[low].number) /
                                        MAX(ticks[high].number - ticks[low].number, 1));
}

static void print_time(const struct perfetto *perfetto, const char *key, uint64_t nanoseconds) {
    fprintf(perfetto->out, ",\"%s\":%" PRIu64 ".%03u", key, nanoseconds / 1000,
            (unsigned)(nanoseconds % 1000));
}

/* Leaves the object open. Perfetto takes thread 0 for the kernel's idle one, so lanes count from 1.
 */
static void open_event(struct perfetto *perfetto, char phase, const struct lane *lane,
                       uint64_t number, const char *verb, const char *subject) {
    fputs(perfetto->opened ? ",\n" : "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n",
          perfetto->out);
    perfetto->opened = true;
    fprintf(perfetto->out,
            "{\"ph\":\"%c\",\"cat\":\"unravel\",\"name\":\"%s%s\",\"pid\":%u,\"tid\":%u", phase,
            verb, quoted(perfetto, subject), lane->thread.process, lane->index + 1);
    print_time(perfetto, "ts", time_of(perfetto, number));
}

/* A flow must start and end in a slice. */
static void print_arrow_end(struct perfetto *perfetto, char phase, const struct lane *lane,
                            uint64_t number, const char *subject) {
    open_event(perfetto, 'X', lane, number, "", subject);
    fputs(",\"dur\":0}", perfetto->out);
    open_event(perfetto, phase, lane, number, "", subject);
    fprintf(perfetto->out, ",\"bp\":\"e\",\"id\":%" PRIu64 "}", perfetto->ids);
}

static void print_stroke(struct perfetto *perfetto, const struct stroke *stroke) {
    const char *subject = stroke_subject(stroke, &perfetto->describer);
    perfetto->ids++;
    if (stroke->kind == STROKE_ARROW) {
        print_arrow_end(perfetto, 's', stroke->other, stroke->from, subject);
        print_arrow_end(perfetto, 'f', stroke->lane, stroke->to, subject);
        return;
    }
    if (stroke->kind == STROKE_WAIT) {
        open_event(perfetto, 'X', stroke->lane, stroke->from, "wait for ", subject);
        print_time(perfetto, "dur",
                   time_of(perfetto, stroke->to) - time_of(perfetto, stroke->from));
    } else {
        /* Holds need not nest, as a thread's slices must, so each lock has a track of its own. */
        open_event(perfetto, 'b', stroke->lane, stroke->from, "hold ", subject);
        fprintf(perfetto->out, ",\"id\":%" PRIu64, perfetto->ids);
    }
    fprintf(perfetto->out, ",\"args\":{\"thread\":%u,\"at\":\"%s\",\"unfinished\":%s}}",
            stroke->lane->thread.id,
            quoted(perfetto, stack_label(stroke->stack, &perfetto->describer)),
            stroke->unfinished ? "true" : "false");
    if (stroke->kind == STROKE_HOLD) {
        open_event(perfetto, 'e', stroke->lane, stroke->to, "hold ", subject);
        fprintf(perfetto->out, ",\"id\":%" PRIu64 "}", perfetto->ids);
    }
}

static void print_pending(struct perfetto *perfetto, uint64_t least_apart) {
    struct tick last = g_array_index(perfetto->ticks, struct tick, perfetto->ticks->len - 1);
    struct tick tick = {perfetto->activity.number, perfetto->activity.time};
    tick.time = MAX(tick.time, last.time + (tick.number - last.number) * least_apart);
    g_array_append_val(perfetto->ticks, tick);
    for (guint i = 0; i < perfetto->pending->len && !ferror(perfetto->out); i++)
        print_stroke(perfetto, &g_array_index(perfetto->pending, struct stroke, i));
    g_array_set_size(perfetto->pending, 0);
}

static void draw(void *context, const struct stroke *stroke) {
    g_array_append_val(((struct perfetto *)context)->pending, *stroke);
}

static void observe(void *context, const struct event *event, uint64_t number, bool is_evidence) {
    struct perfetto *perfetto = context;
    activity_consume(&perfetto->activity, event, number);
    perfetto->describer.report->processes += event->kind == EV_PROCESS_START;
    if (is_evidence)
        map_insert(&perfetto->lanes_of_evidence, number)->value =
            activity_lane(&perfetto->activity, event->process, event->thread);
    if (event->kind == EV_TIME || perfetto->pending->len >= PENDING_MAX)
        print_pending(perfetto, 1);
}

static void print_findings(struct perfetto *perfetto, const struct report *report) {
    for (guint i = 0; i < report->findings->len; i++) {
        const struct report_finding *finding = report->findings->pdata[i];
        const struct lane *lane = map_get(&perfetto->lanes_of_evidence, finding->found_at);
        if (!lane && !finding->event_count)
            continue;
        if (!lane)
            lane = activity_lane(&perfetto->activity, finding->events->thread->process,
                                 finding->events->thread->id);
        open_event(perfetto, 'i', lane, finding->found_at, "", finding->kind->title);
        fprintf(perfetto->out, ",\"s\":\"t\",\"args\":{\"message\":\"%s\"}}",
                quoted(perfetto, finding->message));
    }
}

static void finish(struct perfetto *perfetto, const char *const *symbol_folders) {
    g_autoptr(GArray) unfinished = activity_unfinished(&perfetto->activity);
    g_array_append_vals(perfetto->pending, unfinished->data, unfinished->len);
    print_pending(perfetto, LAST_EVENTS_APART_NS);
    struct report *report =
        report_build(analyzer_conclude(perfetto->activity.analyzer),
                     &(struct report_options){.symbol_folders = symbol_folders});
    print_findings(perfetto, report);
    g_hash_table_remove_all(perfetto->describer.known); /* threads may have been named since */
    for (guint i = 0; i < perfetto->activity.lanes->len; i++) {
        const struct lane *lane = perfetto->activity.lanes->pdata[i];
        open_event(perfetto, 'M', lane, 0, "", "thread_name");
        fprintf(perfetto->out, ",\"args\":{\"name\":\"%s\"}}",
                quoted(perfetto, lane_label(lane, &perfetto->describer)));
    }
    fputs(perfetto->opened ? "\n]}\n" : "{\"traceEvents\":[]}\n", perfetto->out);
    report_free(report);
}

bool export_perfetto(const char *path, const char *const *symbol_folders, FILE *out,
                     struct trace_summary *summary, GError **error) {
    struct analyzer *analyzer = analyzer_new();
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) texts = g_hash_table_new_full(NULL, NULL, NULL, free);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct stroke));
    g_autoptr(GArray) ticks = g_array_new(false, true, sizeof(struct tick));
    struct perfetto perfetto = {.out = out,
                                .describer = {report_blank(symbol_folders), known},
                                .pending = pending,
                                .ticks = g_array_set_size(ticks, 1),
                                .quoted = texts};
    activity_init(&perfetto.activity, analyzer, draw, &perfetto);
    analyzer_observe(analyzer, (struct observer){observe, &perfetto});
    bool read = trace_read(path, analyzer_sink(analyzer), summary, error);
    if (read)
        finish(&perfetto, symbol_folders);
    table_clear(&perfetto.lanes_of_evidence);
    activity_clear(&perfetto.activity);
    report_free(perfetto.describer.report);
    analyzer_free(analyzer);
    return read;
}
