/* json.c: a report as JSON. Scripts rely on these names: add to them, never change one. */
#include "report/writers.h"

#include <inttypes.h>

#include "symbols/names.h"

json_t *json_text(const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

/* A string, since many readers keep only 53 bits of a number. */
static json_t *json_hex(uint64_t number) {
    return json_sprintf("0x%" PRIx64, number);
}

static json_t *json_known(bool known, json_int_t number) {
    return known ? json_integer(number) : json_null();
}

static json_t *json_sentences(const GPtrArray *sentences) {
    json_t *array = json_array();
    for (unsigned i = 0; i < sentences->len; i++)
        json_array_append_new(array, json_text(sentences->pdata[i]));
    return array;
}

static json_t *stack_json(const struct report_stack *stack) {
    json_t *frames = json_array();
    for (unsigned i = 0; i < stack->count; i++) {
        const struct symbol_frame *frame = stack->frames[i];
        json_t *json = json_pack(
            "{so so so so so so sb sb}", "function", json_text(frame->function), "file",
            json_text(frame->file), "line", json_known(frame->line, frame->line), "column",
            json_known(frame->column, frame->column), "module",
            json_text(frame->module ? name_of_file(frame->module) : NULL), "offset",
            json_hex(frame->offset), "inlined", frame->inlined, "library", frame->library);
        if (i == stack->focus && stack->source)
            json_object_set_new(json, "source", json_text(stack->source));
        json_array_append_new(frames, json);
    }
    return frames;
}

static json_t *thread_number(const struct report_thread *thread) {
    return json_known(thread, thread ? thread->id : 0);
}

static json_t *object_json(const struct report_object *object) {
    static const char *const kinds[] = {[LOCATION_UNKNOWN] = "unknown",
                                        [LOCATION_GLOBAL] = "global",
                                        [LOCATION_HEAP] = "heap",
                                        [LOCATION_STACK] = "stack",
                                        [LOCATION_TLS] = "thread-local"};
    if (!object)
        return json_null();
    json_t *json = json_pack(
        "{ss so so so so so}", "kind", kinds[object->kind], "name", json_text(object->name),
        "description", json_text(object->description), "address", json_hex(object->address), "size",
        json_known(object->size, object->size), "thread", thread_number(object->thread));
    const struct symbol_variable *variable = object->variable;
    if (object->kind == LOCATION_GLOBAL)
        json_object_update_new(
            json, json_pack("{so so so so}", "file", json_text(variable->file), "line",
                            json_known(variable->line, variable->line), "module",
                            json_text(object->module ? name_of_file(object->module) : NULL),
                            "offset", json_hex(object->offset)));
    if (object->kind == LOCATION_HEAP)
        json_object_update_new(json,
                               json_pack("{sI sI so}", "block_size", (json_int_t)object->block_size,
                                         "block_offset", (json_int_t)object->offset, "allocated_at",
                                         stack_json(object->allocated_at)));
    return json;
}

static json_t *locks_json(const struct report_event *event) {
    json_t *locks = event->locks_known ? json_array() : json_null();
    for (unsigned i = 0; i < event->lock_count; i++) {
        const struct report_lock *lock = &event->locks[i];
        json_array_append_new(locks, json_pack("{so sb so}", "lock", object_json(lock->object),
                                               "for_reading", lock->for_reading, "acquired_at",
                                               stack_json(lock->acquired_at)));
    }
    return locks;
}

static json_t *event_json(const struct report_event *event) {
    const struct report_thread *thread = event->thread;
    return json_pack("{so so so sb so so so so so sI so so so}", "thread", thread_number(thread),
                     "action", json_text(event->action), "stack", stack_json(event->stack),
                     "atomic", event->atomic, "description", json_text(event->heading), "caveat",
                     json_text(event->caveat), "object", object_json(event->object),
                     "target_thread", thread_number(event->target), "locks", locks_json(event),
                     "process", (json_int_t)thread->process, "thread_name", json_text(thread->name),
                     "created_by", thread_number(thread->creator), "created_at",
                     stack_json(thread->created_at));
}

static json_t *request_json(const struct request *request) {
    return json_pack("{so sI sI sI sb}", "key", json_text(request->key), "sequence",
                     (json_int_t)request->sequence, "began_ns", (json_int_t)request->began, "at_ns",
                     (json_int_t)request->at, "won", request->won);
}

static json_t *finding_json(const struct report_finding *finding) {
    json_t *events = json_array();
    for (unsigned i = 0; i < finding->event_count; i++) {
        json_t *event = event_json(&finding->events[i]);
        if (finding->events[i].request.key)
            json_object_set_new(event, "request", request_json(&finding->events[i].request));
        json_array_append_new(events, event);
    }
    return json_pack("{ss ss ss so so sI sb sb so so}", "kind", finding->kind->name, "severity",
                     finding->severity == SEVERITY_ERROR ? "error" : "note", "id", finding->id,
                     "message", json_text(finding->message), "cause", json_text(finding->cause),
                     "count", (json_int_t)finding->count, "in_baseline", finding->in_baseline,
                     "predicted", finding->witness != NULL, "location",
                     object_json(finding->object), "events", events);
}

json_t *report_as_json(const struct report *report) {
    json_t *findings = json_array();
    for (unsigned i = 0; i < report->findings->len; i++)
        json_array_append_new(findings, finding_json(report->findings->pdata[i]));
    json_t *program =
        json_pack("{so so}", "exit_code", json_known(report->end == END_EXIT, report->status),
                  "signal", json_known(report->end == END_SIGNAL, report->status));
    json_t *summary =
        json_pack("{si si si si si si si sI}", "errors", report->errors, "notes", report->notes,
                  "in_baseline", report->in_baseline, "suppressed", report->suppressed,
                  "in_system_libraries", report->in_runtimes, "threads", report->threads,
                  "processes", report->processes, "events", (json_int_t)report->events);
    return json_pack("{si sb so so so so so sO*}", "version", REPORT_VERSION, "complete",
                     report->unobserved->len == 0, "program", program, "findings", findings,
                     "unobserved", json_sentences(report->unobserved), "remarks",
                     json_sentences(report->remarks), "summary", summary, "exploration",
                     report->exploration);
}
