/* suppress.c: reads ThreadSanitizer's suppression files and matches as it does, with two additions:
 * chains of frames ("inner <- ... <- outer") and finding ids ("id:"). */
#include "report/filter.h"

#include <string.h>

#include "base/error.h"
#include "base/inert.h"
#include "base/text_file.h"
#include "symbols/names.h"

#define ANY_FRAMES "..."

enum { QUOTED_BYTES = 80, FILE_MEGABYTES_MAX = 4 };

struct rule {
    const char *type;
    char **chain; /* patterns, innermost first */
};

struct suppressions {
    GArray *rules;
    GHashTable *ids;
};

static const char *const rule_types[] = {"race",   "race_top",        "mutex", "deadlock", "thread",
                                         "signal", "called_from_lib", "id",    NULL};

static void rule_clear(void *rule) {
    g_strfreev(((struct rule *)rule)->chain);
}

struct suppressions *suppressions_new(void) {
    struct suppressions *suppressions = g_new(struct suppressions, 1);
    suppressions->rules = g_array_new(FALSE, FALSE, sizeof(struct rule));
    g_array_set_clear_func(suppressions->rules, rule_clear);
    suppressions->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return suppressions;
}

void suppressions_free(struct suppressions *suppressions) {
    if (!suppressions)
        return;
    g_array_unref(suppressions->rules);
    g_hash_table_unref(suppressions->ids);
    g_free(suppressions);
}

/* Returns what is wrong with it, or NULL. */
static const char *add_chain(struct suppressions *suppressions, const char *type,
                             const char *pattern) {
    /* A template argument may be "<-1>", but no name has an arrow without a digit after it. */
    g_auto(GStrv) chain = g_regex_split_simple("<-(?![0-9])", pattern, G_REGEX_RAW, 0);
    bool names_a_frame = false;
    for (char **link = chain; *link; link++) {
        if (!*g_strstrip(*link))
            return "a pattern is missing beside \"<-\"";
        names_a_frame |= strcmp(*link, ANY_FRAMES) != 0;
    }
    if (!names_a_frame)
        return "the pattern is missing";
    if (chain[1] && strcmp(type, "called_from_lib") == 0)
        return "called_from_lib takes one library, not a chain of frames";
    struct rule rule = {type, g_steal_pointer(&chain)};
    g_array_append_val(suppressions->rules, rule);
    return NULL;
}

static const char *add_rule(struct suppressions *suppressions, char *line) {
    char *pattern = strchr(line, ':');
    if (!pattern)
        return "expected TYPE:PATTERN, such as race:my_function";
    *pattern++ = '\0';
    g_strstrip(line);
    g_strstrip(pattern);
    const char *const *type = rule_types;
    while (*type && g_ascii_strcasecmp(*type, line) != 0)
        type++;
    if (!*type)
        return "the type must be race, race_top, mutex, deadlock, thread, signal, "
               "called_from_lib or id";
    if (strcmp(*type, "id") != 0)
        return add_chain(suppressions, *type, pattern);
    if (!g_regex_match_simple("^[0-9a-f]{12}(-[0-9]+)?$", pattern, G_REGEX_CASELESS | G_REGEX_RAW,
                              0))
        return "an id is 12 hexadecimal digits, as a report prints it";
    g_hash_table_add(suppressions->ids, g_ascii_strdown(pattern, -1));
    return NULL;
}

/* A lambda's name has a '#' too, but never after a space. */
static void cut_comment(char *line) {
    char *mark = line;
    while (*mark && (*mark != '#' || (mark != line && !g_ascii_isspace(mark[-1]))))
        mark++;
    *mark = '\0';
}

bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error) {
    g_autofree char *contents = text_file_read(path, FILE_MEGABYTES_MAX, error);
    if (!contents)
        return false;
    char *rest = contents;
    for (unsigned number = 1; *rest; number++) {
        size_t length = strcspn(rest, "\r\n");
        g_autoptr(GString) line = g_string_new_len(rest, (gssize)length);
        rest += length + (g_str_has_prefix(rest + length, "\r\n") ? 2 : rest[length] != '\0');
        g_string_replace(line, "\u00a0", " ", 0); /* as pasted from a web page */
        cut_comment(line->str);
        g_autofree char *rule = g_strdup(g_strstrip(line->str));
        const char *problem = *rule ? add_rule(suppressions, rule) : NULL;
        if (problem) {
            g_autofree char *shown = inert_text(line->str, strnlen(line->str, QUOTED_BYTES));
            return fail(error, "%s:%u: \"%s\": %s", path, number, shown, problem);
        }
    }
    return true;
}

/* A pattern matches any part of the text; '^' and '$' anchor it and '*' stands for anything. */
static bool pattern_matches(const char *pattern, const char *text) {
    if (!pattern || !text || !*text)
        return false;
    bool anchored = *pattern == '^';
    for (pattern += anchored;; pattern++, anchored = false) {
        size_t length = strcspn(pattern, "*$"), left = strlen(text);
        if (pattern[length] == '$')
            return (anchored ? left == length : left >= length) &&
                   memcmp(text + left - length, pattern, length) == 0;
        const char *found = memmem(text, left, pattern, length);
        if (!found || (anchored && found != text))
            return false;
        text = found + length;
        pattern += length;
        if (!*pattern)
            return true;
    }
}

static bool frame_matches(const char *pattern, const struct symbol_frame *frame) {
    if (pattern_matches(pattern, frame->function) || pattern_matches(pattern, frame->file) ||
        pattern_matches(pattern, frame->module))
        return true;
    /* They are one routine in libc. */
    if (g_strcmp0(frame->function, "memmove") == 0)
        return pattern_matches(pattern, "memcpy");
    /* Reports show names without parameters, so a name copied from one must match too. */
    g_autofree char *brief = frame->function ? name_abbreviate(frame->function) : NULL;
    return pattern_matches(pattern, brief);
}

/* `open[i]`: the patterns so far match a run of frames that ends just before frame i. */
static bool chain_matches(char **chain, const struct report_stack *stack, bool at_top) {
    bool open[stack->count + 1];
    for (unsigned i = 0; i <= stack->count; i++)
        open[i] = i == 0 || !at_top;
    for (; *chain; chain++) {
        if (strcmp(*chain, ANY_FRAMES) == 0) {
            for (unsigned i = 1; i <= stack->count; i++)
                open[i] |= open[i - 1];
            continue;
        }
        for (unsigned i = stack->count; i > 0; i--)
            open[i] = open[i - 1] && frame_matches(*chain, stack->frames[i - 1]);
        open[0] = false;
    }
    return memchr(open, true, stack->count + 1) != NULL;
}

static bool event_matches(const struct rule *rule, const struct report_finding *finding,
                          const struct report_event *event) {
    const struct report_stack *stack = event->stack;
    const char *type = finding->kind->suppression;
    if (strcmp(rule->type, "called_from_lib") == 0)
        return stack->in_libc < stack->count &&
               pattern_matches(*rule->chain, stack->frames[stack->in_libc]->module);
    if (strcmp(rule->type, "race_top") == 0)
        return strcmp(type, "race") == 0 && chain_matches(rule->chain, stack, true);
    if (strcmp(rule->type, type) != 0)
        return false;
    for (unsigned i = 0; strcmp(type, "deadlock") == 0 && i < event->lock_count; i++)
        if (chain_matches(rule->chain, event->locks[i].acquired_at, false))
            return true;
    return chain_matches(rule->chain, stack, false);
}

static bool object_matches(const struct rule *rule, const struct report_finding *finding,
                           const struct report_object *object) {
    if (!object || rule->chain[1] || strcmp(rule->type, finding->kind->suppression) != 0)
        return false;
    return pattern_matches(*rule->chain, object->name) ||
           pattern_matches(*rule->chain, object->module) ||
           (object->variable && pattern_matches(*rule->chain, object->variable->name));
}

bool suppressions_match(const struct suppressions *suppressions,
                        const struct report_finding *finding) {
    for (unsigned i = 0; suppressions && i < suppressions->rules->len; i++) {
        const struct rule *rule = &g_array_index(suppressions->rules, struct rule, i);
        if (object_matches(rule, finding, finding->object))
            return true;
        for (unsigned j = 0; j < finding->event_count; j++)
            if (event_matches(rule, finding, &finding->events[j]) ||
                object_matches(rule, finding, finding->events[j].object))
                return true;
    }
    return false;
}

bool suppressions_have_id(const struct suppressions *suppressions, const char *id) {
    return suppressions && g_hash_table_contains(suppressions->ids, id);
}
