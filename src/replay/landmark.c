/* landmark.c: one run gives the report. A second watches the finding's sites, for the first time
 * that its last event is about to happen after its first one has. */
#include "replay/landmark.h"

#include "analyze/analyzer.h"
#include "base/error.h"
#include "report/model.h"

/* One event of the finding. */
struct mark {
    uint32_t thread;
    uint64_t sites[2]; /* its innermost frame, and libc's caller */
    uint64_t address;  /* 0: any */
};

static uint64_t site_of(const struct report_stack *stack, unsigned index) {
    const struct symbol_frame *frame = stack && index < stack->count ? stack->frames[index] : NULL;
    return frame ? serial_site(frame->module ? frame->module : "", frame->offset) : 0;
}

static struct mark mark_of(const struct report_finding *finding, unsigned index, GArray *sites) {
    const struct report_event *event = &finding->events[index];
    bool is_race = g_str_equal(finding->kind->name, "data-race") && finding->object;
    struct mark mark = {
        event->thread->id,
        {site_of(event->stack, 0), site_of(event->stack, event->stack ? event->stack->in_libc : 0)},
        is_race ? finding->object->address : 0};
    for (size_t i = 0; i < G_N_ELEMENTS(mark.sites); i++)
        if (mark.sites[i])
            g_array_append_val(sites, mark.sites[i]);
    return mark;
}

static bool is_at(const struct standing *thread, const struct mark *mark) {
    return thread && thread->id == mark->thread &&
           (thread->site == mark->sites[0] || thread->site == mark->sites[1]) &&
           (!mark->address || mark->address - thread->object < thread->size);
}

static bool count_pauses(struct landmark *landmark, struct follower *follower,
                         const struct report_finding *finding, GError **error) {
    struct mark first = mark_of(finding, 0, landmark->sites);
    struct mark last = mark_of(finding, finding->event_count - 1, landmark->sites);
    follower_watch(follower, landmark->sites);
    landmark->thread = last.thread;
    bool has_first = false;
    if (!follower_start(follower, (struct event_sink){0}, error))
        return false;
    for (uint64_t pauses = 1; follower_segment(follower); pauses++) {
        if (!follower_advance(follower, UINT64_MAX, error))
            return false;
        const struct standing *next = follower_next_thread(follower);
        if (is_at(next, &last) && (has_first || !landmark->pauses))
            landmark->pauses = pauses;
        if (is_at(next, &last) && has_first)
            break;
        has_first |= is_at(next, &first);
    }
    return landmark->pauses ||
           fail(error, "finding %s comes about at no step of the schedule", finding->id);
}

const struct report_finding *landmark_pick(const struct report *report, const char *option,
                                           const char *id, GError **error) {
    const struct report_finding *found = NULL;
    g_autoptr(GString) ids = g_string_new(NULL);
    unsigned matches = 0;
    for (guint i = 0; i < report->findings->len; i++) {
        const struct report_finding *finding = report->findings->pdata[i];
        if (g_str_equal(finding->id, id) && finding->event_count > 0)
            return finding;
        g_string_append_printf(ids, "%s%s", i ? ", " : "", finding->id);
        if (g_str_has_prefix(finding->id, id) && finding->event_count > 0) {
            found = finding;
            matches++;
        }
    }
    if (matches == 1)
        return found;
    fail(error, "%s: '%s' names %s finding of this run, which has %s", option, id,
         matches ? "more than one" : "no", ids->len ? ids->str : "none");
    return NULL;
}

bool landmark_find(struct landmark *landmark, struct follower *follower, const char *id,
                   const struct report_options *grading, GError **error) {
    *landmark = (struct landmark){.sites = g_array_new(false, false, sizeof(uint64_t))};
    struct analyzer *analyzer = analyzer_new();
    bool found = follower_start(follower, analyzer_sink(analyzer), error) &&
                 follower_finish(follower, error);
    if (found) {
        struct report *report = report_build(analyzer_conclude(analyzer), grading);
        const struct report_finding *finding = landmark_pick(report, "--finding", id, error);
        if (finding)
            landmark->thread = finding->events[0].thread->id;
        found = finding && (g_str_equal(finding->kind->name, "deadlock") ||
                            count_pauses(landmark, follower, finding, error));
        report_free(report);
    }
    follower_abandon(follower);
    analyzer_free(analyzer);
    return found;
}
