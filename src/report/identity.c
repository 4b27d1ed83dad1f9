/* identity.c: a finding is known by where the user's code stands in it.
 * Invariant: neither key nor id depends on which thread came first, and an id holds no line number,
 * nor an address unless the code has no name at all. */
#include "report/identity.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/names.h"

enum { ID_DIGITS = 12, CALLERS_COUNTED = 3 };

enum precision {
    PRECISION_POSITION, /* for a key */
    PRECISION_STABLE    /* for an id */
};

static void append_frame(GString *text, const struct symbol_frame *frame,
                         enum precision precision) {
    const char *home = frame->file ? frame->file : frame->module ? frame->module : "";
    if (precision == PRECISION_POSITION) {
        /* Padded, so that keys sort in the order of the source. */
        g_string_append_printf(text, "%s:%016" PRIx64 " ", home,
                               frame->line ? frame->line : frame->offset);
    } else if (frame->function) {
        /* A lambda's name depends on the compiler, and on whether it was inlined. */
        g_autofree char *name = name_abbreviate(frame->function);
        bool is_lambda = g_str_has_suffix(name, "{lambda}") || g_str_has_suffix(name, "operator()");
        g_string_append_printf(text, "%s:%s ", name_of_file(home), is_lambda ? "" : name);
    } else {
        g_string_append_printf(text, "%s+%" PRIx64 " ", name_of_file(home),
                               frame->module ? frame->offset : 0);
    }
}

/* The text of the line tells apart two findings in one function, wherever the line moves to. */
static void append_stack(GString *text, const struct report_stack *stack, unsigned depth,
                         enum precision precision) {
    for (unsigned i = stack->focus; i < stack->count && depth; i++) {
        if (i == stack->focus || !stack->frames[i]->library) {
            append_frame(text, stack->frames[i], precision);
            depth--;
        }
    }
    for (const char *at = stack->source; precision == PRECISION_STABLE && at && *at; at++) {
        if (g_str_has_prefix(at, "//") || g_str_has_prefix(at, "/*"))
            break;
        if (!g_ascii_isspace(*at))
            g_string_append_c(text, *at);
    }
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool has_line(const struct report_event *event) {
    const struct symbol_frame *frame = report_stack_focus(event->stack);
    return frame && frame->line;
}

/* Without lines, a reader learns nothing from a note for each pair of moves. */
static bool is_note_without_lines(const struct report_finding *finding) {
    return !finding->cause && finding->event_count == 2 && finding->severity == SEVERITY_NOTE &&
           !has_line(&finding->events[0]) && !has_line(&finding->events[1]);
}

static bool is_known_by_variable(const struct report_finding *finding) {
    return is_note_without_lines(finding) && finding->object &&
           finding->object->kind == LOCATION_GLOBAL;
}

/* Such a note is otherwise known by its write, or by the one access that is exact. And every
 * nameless instruction that one call of memcpy or free races with is the same finding. */
static bool is_absorbed(const struct report_finding *finding, unsigned index) {
    if (is_note_without_lines(finding))
        return finding->events[0].caveat ? index == 0
                                         : strcmp(finding->events[index].action, "read") == 0;
    if (finding->cause || finding->event_count != 2)
        return false;
    const struct report_stack *stack = finding->events[index].stack;
    return stack->count && !stack->in_libc && !stack->frames[0]->function &&
           finding->events[!index].stack->in_libc;
}

/* Programs wrap their lock calls, so for those the wrapper's callers count too. */
static char *signature(const struct report_finding *finding, enum precision precision) {
    if (is_known_by_variable(finding))
        return g_strconcat(finding->kind->name, "\n", finding->object->label, NULL);
    unsigned depth = finding->cause ? CALLERS_COUNTED : 1;
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    /* A leak is known by its last event, the creation: where the thread stood at exit may vary.
     * So is a failure, which many schedules may lead to. */
    bool by_last = finding->event_count && (strcmp(finding->kind->name, "thread-leak") == 0 ||
                                            strcmp(finding->kind->name, "failure") == 0);
    for (unsigned i = by_last ? finding->event_count - 1 : 0; i < finding->event_count; i++) {
        bool is_rival = i == 1 && strcmp(finding->kind->name, "atomicity") == 0; /* one of many */
        if (is_rival || is_absorbed(finding, i))
            continue;
        GString *part = g_string_new(NULL);
        append_stack(part, finding->events[i].stack, depth, precision);
        g_ptr_array_add(parts, g_string_free(part, FALSE));
    }
    g_ptr_array_sort(parts, compare_strings);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s\n%s", finding->kind->name, finding->cause ? finding->cause : "");
    for (unsigned i = 0; i < parts->len; i++)
        if (i == 0 || strcmp(parts->pdata[i], parts->pdata[i - 1]) != 0)
            g_string_append_printf(text, "\n%s", (char *)parts->pdata[i]);
    return g_string_free(text, FALSE);
}

char *identity_key(const struct report_finding *finding) {
    return signature(finding, PRECISION_POSITION);
}

struct keyed {
    char *key; /* first, for compare_strings() */
    struct report_finding *finding;
};

/* Findings that only line numbers tell apart are numbered in the order of the source. */
void identity_assign(struct report *report, GPtrArray *findings) {
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(struct keyed));
    for (unsigned i = 0; i < findings->len; i++) {
        struct keyed keyed = {identity_key(findings->pdata[i]), findings->pdata[i]};
        g_array_append_val(sorted, keyed);
    }
    g_array_sort(sorted, compare_strings);

    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < sorted->len; i++) {
        struct keyed *keyed = &g_array_index(sorted, struct keyed, i);
        g_autofree char *text = signature(keyed->finding, PRECISION_STABLE);
        g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
        const char *id = report_printf(report, "%.*s", ID_DIGITS, digest);
        unsigned use = GPOINTER_TO_UINT(g_hash_table_lookup(uses, id)) + 1;
        g_hash_table_insert(uses, (char *)id, GUINT_TO_POINTER(use));
        keyed->finding->id = use == 1 ? id : report_printf(report, "%s-%u", id, use);
        g_free(keyed->key);
    }
}
