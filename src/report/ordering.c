/* ordering.c: words atomicity and request-order findings. */
#include "report/ordering.h"

#include <inttypes.h>

#include "report/wording.h"
#include "symbols/objects.h"
#include "symbols/statements.h"

bool grade_atomicity(struct describer *describer, const struct finding *found,
                     struct grade *grade) {
    struct report *report = describer->report;
    const struct location *at = &found->location;
    if (symbols_is_test(report->symbols,
                        report_stack_focus(describe_stack(describer, found->reread))))
        return false;
    const struct frame *act = g_array_index(found->events, struct finding_event, 2).stack;
    if (at->kind != LOCATION_GLOBAL)
        grade->field = symbols_member(report->symbols, act, USED_BY_WRITE, at->size);
    return true;
}

static const char *object_label(const struct report_finding *finding) {
    return finding->object ? finding->object->label : "memory";
}

static const char *word_atomicity(struct report *report, struct report_finding *finding,
                                  bool came_between) {
    struct report_event *check = &finding->events[0], *rival = check + 1, *act = check + 2;
    const char *doing = *rival->action == 'w' ? "write" : "same check";
    check->heading = report_printf(report, "The check, by %s", check->thread->label);
    rival->heading = report_printf(report, "The %s that %s between, by %s", doing,
                                   came_between ? "came" : "could come", rival->thread->label);
    act->heading = report_printf(report, "The write, by %s", act->thread->label);
    return report_printf(report,
                         "%stomicity violation on %s: %s reads it%s, drops the lock and "
                         "writes it%s; %s %s between.",
                         finding->severity == SEVERITY_NOTE ? "Possible a" : "A",
                         object_label(finding), check->thread->label,
                         in_function(report, check->stack), in_function(report, act->stack),
                         rival->thread->label,
                         came_between            ? "wrote it in"
                         : *rival->action == 'w' ? "could write it in"
                                                 : "could pass the same check in");
}

static const char *duration(struct report *report, uint64_t nanoseconds) {
    return report_printf(report, "%.3f ms", (double)nanoseconds / 1e6);
}

static const char *request_heading(struct report *report, const struct report_event *event) {
    const struct request *request = &event->request;
    const char *at = duration(report, request->at), *by = event->thread->label;
    if (*event->action == 'm')
        return report_printf(report, "Mutation %" PRIu64 " at %s, by %s", request->sequence, at,
                             by);
    if (*event->action == 'b')
        return report_printf(report, "Request %" PRIu64 " begins at %s, in %s", request->sequence,
                             at, by);
    return report_printf(report, "Request %" PRIu64 ", begun at %s, %s at %s, in %s",
                         request->sequence, duration(report, request->began),
                         *event->action == 'w' ? "writes" : "is answered", at, by);
}

const char *word_ordering(struct report *report, struct report_finding *finding,
                          const struct finding *found) {
    if (found->kind == FINDING_ATOMICITY)
        return word_atomicity(report, finding, found->came_between);
    for (unsigned i = 0; i < finding->event_count; i++)
        finding->events[i].heading = request_heading(report, &finding->events[i]);
    const struct request *first = &finding->events[0].request;
    const struct request *second = &finding->events[1].request;
    if (found->kind == FINDING_DUPLICATE)
        return report_printf(report,
                             "Duplicate \"%s\": mutation %" PRIu64 " repeats mutation %" PRIu64
                             " after %s, with no user action between, so both took effect.",
                             second->key, second->sequence, first->sequence,
                             duration(report, MAX(first->at, second->at)));
    if (found->kind == FINDING_SUPERSEDED)
        return report_printf(report,
                             "Superseded \"%s\": request %" PRIu64 " was answered after the newer "
                             "request %" PRIu64 " began, so its answer is out of date.",
                             second->key, second->sequence, first->sequence);
    return report_printf(report,
                         "Stale write to %s: \"%s\" request %" PRIu64 " overwrote the value of the "
                         "newer request %" PRIu64 ", so the older one won.",
                         object_label(finding), second->key, second->sequence, first->sequence);
}
