/* perfetto.c: a trace in the JSON trace-event format, which Perfetto's viewer opens.
 * Events between two readings of the clock are spread evenly, so that their order shows.
 * Invariant: only the strokes since the last reading are held in memory. */
#include "base/text.h"
#include "export/activity.h"
#include "export/export.h"
#include "report/writers.h"

enum { PENDING_MAX = 1 << 18, LAST_EVENTS_APART_NS = 1000 };

struct tick {
    uint64_t number, time;
};

struct perfetto {
    FILE *out;
    GString *text; /* still to be written */
    struct activity activity;
    struct describer describer;
    GArray *pending, *ticks;
    GHashTable *quoted; /* a label, by pointer -> its JSON without the quotes */
    struct table lanes_of_evidence, places;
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
    size_t high = perfetto->ticks->len - 1, low = ticks[high - 1].number <= number ? high - 1 : 0;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(ticks[middle].number <= number ? &low : &high) = middle;
    }
    return ticks[low].time + (uint64_t)((__uint128_t)(ticks[high].time - ticks[low].time) *
                                        (number - ticks[low].number) /
                                        MAX(ticks[high].number - ticks[low].number, 1));
}

/* Leaves the object open. Perfetto takes thread 0 for the kernel's idle one, so lanes count from 1.
 */
static void open_event(struct perfetto *perfetto, char phase, const struct lane *lane,
                       uint64_t number, const char *verb, const char *quoted_subject) {
    GString *text = perfetto->text;
    text_write_if_long(text, perfetto->out);
    if (perfetto->opened)
        text_add(text, ",\n{\"ph\":\"");
    else
        text_add(text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"");
    perfetto->opened = true;
    text_add_bytes(text, &phase, 1);
    text_add(text, "\",\"cat\":\"sync\",\"name\":\"");
    text_add(text, verb);
    text_add(text, quoted_subject);
    text_add_decimal(text, "\",\"pid\":", lane->thread.process);
    text_add_decimal(text, ",\"tid\":", lane->index + 1);
    text_add_thousandths(text, ",\"ts\":", time_of(perfetto, number));
}

static void close_with_id(struct perfetto *perfetto) {
    text_add_decimal(perfetto->text, ",\"id\":", perfetto->ids);
    text_add(perfetto->text, "}");
}

/* A flow must start and end in a slice. */
static void print_arrow_end(struct perfetto *perfetto, char phase, const struct lane *lane,
                            uint64_t number, const char *subject) {
    open_event(perfetto, 'X', lane, number, "", subject);
    text_add(perfetto->text, ",\"dur\":0}");
    open_event(perfetto, phase, lane, number, "", subject);
    text_add(perfetto->text, ",\"bp\":\"e\"");
    close_with_id(perfetto);
}

static void print_arguments(struct perfetto *perfetto, const struct stroke *stroke) {
    GString *text = perfetto->text;
    text_add_decimal(text, ",\"args\":{\"thread\":", stroke->lane->thread.id);
    text_add(text, ",\"at\":\"");
    struct map_entry *place = map_insert(&perfetto->places, (uintptr_t)stroke->stack);
    if (!place->value)
        place->value = (void *)quoted(perfetto, stack_label(stroke->stack, &perfetto->describer));
    text_add(text, place->value);
    text_add(text, stroke->unfinished ? "\",\"unfinished\":true}" : "\"}");
}

static void print_stroke(struct perfetto *perfetto, const struct stroke *stroke) {
    const char *subject = quoted(perfetto, stroke_subject(stroke, &perfetto->describer));
    perfetto->ids++;
    if (stroke->kind == STROKE_ARROW) {
        print_arrow_end(perfetto, 's', stroke->other, stroke->from, subject);
        print_arrow_end(perfetto, 'f', stroke->lane, stroke->to, subject);
    } else if (stroke->kind == STROKE_WAIT) {
        open_event(perfetto, 'X', stroke->lane, stroke->from, "wait for ", subject);
        print_arguments(perfetto, stroke);
        text_add_thousandths(perfetto->text, ",\"dur\":",
                             time_of(perfetto, stroke->to) - time_of(perfetto, stroke->from));
        text_add(perfetto->text, "}");
    } else {
        /* Holds need not nest, as a thread's slices must, so each lock has a track of its own. */
        open_event(perfetto, 'b', stroke->lane, stroke->from, "hold ", subject);
        print_arguments(perfetto, stroke);
        close_with_id(perfetto);
        open_event(perfetto, 'e', stroke->lane, stroke->to, "hold ", subject);
        close_with_id(perfetto);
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
        open_event(perfetto, 'i', lane, finding->found_at, "",
                   quoted(perfetto, finding->kind->title));
        g_string_append_printf(perfetto->text, ",\"s\":\"t\",\"args\":{\"message\":\"%s\"}}",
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
        g_string_append_printf(perfetto->text, ",\"args\":{\"name\":\"%s\"}}",
                               quoted(perfetto, lane_label(lane, &perfetto->describer)));
    }
    text_add(perfetto->text, perfetto->opened ? "\n]}\n" : "{\"traceEvents\":[]}\n");
    text_write(perfetto->text, perfetto->out);
    report_free(report);
}

bool export_perfetto(const char *path, const char *const *symbol_folders, FILE *out,
                     struct trace_summary *summary, GError **error) {
    struct analyzer *analyzer = analyzer_new();
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) texts = g_hash_table_new_full(NULL, NULL, NULL, free);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct stroke));
    g_autoptr(GArray) ticks = g_array_new(false, true, sizeof(struct tick));
    g_autoptr(GString) text = g_string_new(NULL);
    struct perfetto perfetto = {.out = out,
                                .text = text,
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
    table_clear(&perfetto.places);
    activity_clear(&perfetto.activity);
    report_free(perfetto.describer.report);
    analyzer_free(analyzer);
    return read;
}
