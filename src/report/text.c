/* text.c: a report for a person at a terminal: the user's own lines first, libraries folded.
 * Invariant: every character goes through put(), which makes it inert. */
#include "report/writers.h"

#include <inttypes.h>
#include <string.h>

#include "base/inert.h"
#include "report/wording.h"
#include "symbols/names.h"

#define PLAIN NULL
#define BOLD "1"
#define DIM "2"
#define RED "1;31"
#define GREEN "1;32"
#define YELLOW "1;33"
#define CYAN "36"

enum { SOURCE_WIDTH = 120, CALLERS_SHOWN = 24, CONTEXT_CALLERS_SHOWN = 3 };

struct page {
    const struct report *report;
    GString *text;
    bool coloured;
};

G_GNUC_PRINTF(3, 4)
static void put(struct page *page, const char *style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *inert = inert_text(raw, strlen(raw));
    if (style && page->coloured)
        g_string_append_printf(page->text, "\033[%sm%s\033[0m", style, inert);
    else
        g_string_append(page->text, inert);
}

static void end_line(struct page *page) {
    g_string_append_c(page->text, '\n');
}

static void put_frame(struct page *page, const struct symbol_frame *frame, const char *style) {
    g_autofree char *position = symbol_frame_position(frame);
    if (frame->function) {
        g_autofree char *name = name_abbreviate(frame->function);
        put(page, style, "%s", name);
        put(page, PLAIN, " at ");
    }
    if (frame->file && frame->line)
        put(page, CYAN, "%s:%u", report_short_path(page->report, frame->file), frame->line);
    else
        put(page, CYAN, "%s", position);
}

static void put_source(struct page *page, const struct report_stack *stack) {
    if (!stack->source)
        return;
    g_autofree char *line = g_strdelimit(g_utf8_make_valid(stack->source, -1), "\t", ' ');
    bool cut = g_utf8_strlen(line, -1) > SOURCE_WIDTH;
    if (cut)
        *g_utf8_offset_to_pointer(line, SOURCE_WIDTH) = '\0';
    put(page, DIM, "    %5u | ", report_stack_focus(stack)->line);
    put(page, BOLD, "%s%s", line, cut ? "..." : "");
    end_line(page);
}

/* Frames `first` up to `end`, all a library's, are named by the one that the user's code called. */
static void put_library_run(struct page *page, const char *lead, const struct report_stack *stack,
                            unsigned first, unsigned end) {
    const struct symbol_frame *entry = stack->frames[end - 1];
    g_autofree char *name =
        entry->function ? name_abbreviate(entry->function) : symbol_frame_position(entry);
    put(page, DIM, "    %s %s", lead, name);
    if (end - first > 1)
        put(page, DIM, " and %u more library frame%s", end - first - 1, plural(end - first - 1));
    end_line(page);
}

static void put_stack(struct page *page, const struct report_stack *stack, unsigned callers) {
    const struct symbol_frame *focus = report_stack_focus(stack);
    if (!focus) {
        put(page, DIM, "    (no stack was recorded)");
        end_line(page);
        return;
    }
    put(page, PLAIN, "    ");
    put_frame(page, focus, BOLD);
    end_line(page);
    put_source(page, stack);
    if (stack->focus)
        put_library_run(page, "inside", stack, 0, stack->focus);

    for (unsigned i = stack->focus + 1, end = 0; i < stack->count; i = end, callers--) {
        if (!callers && stack->count - i > 1) {
            put(page, DIM, "    and %u more callers", stack->count - i);
            end_line(page);
            return;
        }
        end = i + 1;
        /* With none of the user's frames to show, the library's are all there is. */
        if (stack->frames[i]->library && !focus->library) {
            while (end < stack->count && stack->frames[end]->library)
                end++;
            put_library_run(page, "from", stack, i, end);
        } else {
            put(page, PLAIN, "    from ");
            put_frame(page, stack->frames[i], PLAIN);
            end_line(page);
        }
    }
}

static void put_locks(struct page *page, const struct report_event *event, bool says_none) {
    if (!event->lock_count && says_none) {
        put(page, PLAIN, event->locks_known ? "    holding no lock" : "    locks held: not known");
        end_line(page);
    }
    for (unsigned i = 0; i < event->lock_count; i++) {
        const struct report_lock *lock = &event->locks[i];
        const struct symbol_frame *frame = report_stack_focus(lock->acquired_at);
        put(page, PLAIN, "    holding ");
        put(page, YELLOW, "%s", lock->object->label);
        put(page, PLAIN, "%s", lock->for_reading ? " for reading" : "");
        if (frame) {
            put(page, PLAIN, ", taken %s ", frame->function ? "in" : "at");
            put_frame(page, frame, PLAIN);
        }
        end_line(page);
    }
}

static void put_event(struct page *page, const struct report_event *event, bool is_access) {
    end_line(page);
    put(page, PLAIN, "  %s:", event->heading);
    end_line(page);
    put_stack(page, event->stack, CALLERS_SHOWN);
    put_locks(page, event, is_access);
    if (event->caveat) {
        put(page, DIM, "    %s", event->caveat);
        end_line(page);
    }
}

/* `told` holds the descriptions and threads that this finding has already shown. */
static void put_object(struct page *page, const struct report_object *object, GHashTable *told) {
    if (!object || !g_hash_table_add(told, (char *)object->description))
        return;
    bool has_stack = object->allocated_at && object->allocated_at->count;
    put(page, PLAIN, "  %s%s", object->description, has_stack ? ":" : ".");
    end_line(page);
    if (has_stack)
        put_stack(page, object->allocated_at, CONTEXT_CALLERS_SHOWN);
}

static void put_thread(struct page *page, const struct report_thread *thread, GHashTable *told) {
    if (!thread || !thread->created_at->count || !g_hash_table_add(told, (char *)thread->label))
        return;
    put(page, PLAIN, "  %c%s was created by %s:", g_ascii_toupper(*thread->label),
        thread->label + 1, thread->creator ? thread->creator->label : "another");
    end_line(page);
    put_stack(page, thread->created_at, CONTEXT_CALLERS_SHOWN);
}

static void put_finding(struct page *page, const struct report_finding *finding) {
    bool is_error = finding->severity == SEVERITY_ERROR;
    put(page, is_error ? RED : YELLOW, is_error ? "error: " : "note: ");
    put(page, BOLD, "%s", finding->message);
    end_line(page);
    for (unsigned i = 0; i < finding->event_count; i++)
        put_event(page, &finding->events[i], !finding->cause);
    end_line(page);

    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    put_object(page, finding->object, told);
    for (unsigned i = 0; i < finding->event_count; i++)
        put_object(page, finding->events[i].object, told);
    for (unsigned i = 0; i < finding->event_count; i++)
        if (finding->events[i].target && strcmp(finding->events[i].action, "create") == 0)
            g_hash_table_add(told, (char *)finding->events[i].target->label);
    for (unsigned i = 0; i < finding->event_count; i++) {
        put_thread(page, finding->events[i].thread, told);
        put_thread(page, finding->events[i].target, told);
    }
    put(page, DIM, "  %s id:%s, seen %" PRIu64 " time%s", finding->kind->name, finding->id,
        finding->count, plural(finding->count));
    end_line(page);
    end_line(page);
}

static void put_sentences(struct page *page, const char *lead, const GPtrArray *sentences) {
    for (unsigned i = 0; i < sentences->len; i++) {
        put(page, YELLOW, "unravel: %s", lead);
        put(page, PLAIN, "%s", (const char *)sentences->pdata[i]);
        end_line(page);
    }
}

static void put_ending(struct page *page) {
    const struct report *report = page->report;
    if (report->end == END_SIGNAL)
        put(page, PLAIN, " The program died of signal %d (%s).", report->status,
            g_strsignal(report->status));
    else if (report->end == END_STUCK)
        put(page, PLAIN, " The program was ended, since it could never go on.");
    else if (report->end == END_INTERRUPTED)
        put(page, PLAIN, " The run was interrupted.");
}

static void put_summary(struct page *page) {
    const struct report *report = page->report;
    bool complete = report->unobserved->len == 0;
    put_sentences(page, "", report->remarks);
    put_sentences(page, "not observed: ", report->unobserved);
    put(page, BOLD, "unravel: ");
    if (report->errors)
        put(page, RED, "%u error%s", report->errors, plural(report->errors));
    else
        put(page, complete && !report_error_count(report) ? GREEN : YELLOW, "no %serrors",
            report->in_baseline ? "new " : "");
    if (report->notes)
        put(page, PLAIN, " and %u note%s", report->notes, plural(report->notes));
    put(page, PLAIN, " in %u thread%s", report->threads, plural(report->threads));
    if (report->processes > 1)
        put(page, PLAIN, " of %u processes", report->processes);
    if (!complete)
        put(page, YELLOW, ", but part of the run went unobserved");
    if (report->in_baseline)
        put(page, PLAIN, "; %u in the baseline", report->in_baseline);
    if (report->suppressed)
        put(page, PLAIN, "; %u suppressed", report->suppressed);
    if (report->in_runtimes)
        put(page, PLAIN, "; %u race%s inside system libraries not shown", report->in_runtimes,
            plural(report->in_runtimes));
    put(page, PLAIN, ".");
    put_ending(page);
    end_line(page);
}

char *report_as_text(const struct report *report, bool coloured) {
    struct page page = {report, g_string_new(NULL), coloured};
    for (unsigned i = 0; i < report->findings->len; i++) {
        const struct report_finding *finding = report->findings->pdata[i];
        if (!finding->in_baseline)
            put_finding(&page, finding);
    }
    put_summary(&page);
    if (report->exploration)
        exploration_append_text(page.text, report->exploration);
    return g_string_free(page.text, FALSE);
}
