/* library.c: a program causes a race inside a library by calling it from two threads with one
 * object, and that is an error like any other. A race is only counted if the program cannot have
 * caused it, or if the library seems to look at a word without its lock on purpose. */
#include "report/library.h"

#include "analyze/table.h"
#include "symbols/names.h"

struct side {
    const struct finding_event *event;
    const struct symbol_site *site; /* the innermost that is not libc's or ours, or NULL */
    const struct frame *call;       /* the innermost of the program's own, or NULL */
};

/* The races between two calls of the program's. */
struct meeting {
    uint64_t key;
    const struct finding *first;
    bool several, beyond_flags;
};

static const struct frame *find_frame(struct symbols *symbols, const struct frame *frame,
                                      enum code_kind kind, enum code_kind other_kind) {
    for (; frame; frame = frame->caller) {
        enum code_kind found = symbols_site(symbols, frame->place)->kind;
        if (found == kind || found == other_kind)
            break;
    }
    return frame;
}

static const struct symbol_site *maker_of(struct symbols *symbols, const struct frame *stack) {
    const struct frame *frame = find_frame(symbols, stack, CODE_SYSTEM, CODE_ORDINARY);
    return frame ? symbols_site(symbols, frame->place) : NULL;
}

static const struct finding_event *event_of(const struct finding *race, unsigned index) {
    return &g_array_index(race->events, struct finding_event, index);
}

static struct side side_of(struct symbols *symbols, const struct finding *race, unsigned index) {
    const struct finding_event *event = event_of(race, index);
    return (struct side){event, maker_of(symbols, event->stack),
                         find_frame(symbols, event->stack, CODE_ORDINARY, CODE_ORDINARY)};
}

static bool is_system(const struct symbol_site *site) {
    return site && site->kind == CODE_SYSTEM;
}

static bool is_one_of(const char *module, const char *const *names) {
    return module && name_starts_with_any(name_of_file(module), names);
}

/* OpenMP lets any threads call its runtime at once, and the compiler makes most of the calls. */
static bool is_openmp(const struct symbol_site *site) {
    static const char *const names[] = {"libgomp.so", "libomp.so", "libiomp5.so", NULL};
    return site && is_one_of(site->frames->module, names);
}

/* C++ promises that the standard streams and the locale may be shared. The linker copies such a
 * variable into a program that names it, and their code is partly inlined there. */
static bool is_standard_variable(const struct location *location, const struct grade *grade) {
    static const char *const names[] = {"libstdc++.so", "libc++.so", NULL};
    const struct module *module = location->global.module;
    const char *name = grade->variable ? grade->variable->name : NULL;
    return location->kind == LOCATION_GLOBAL && ((name && g_str_has_prefix(name, "std::")) ||
                                                 (module && is_one_of(module->path, names)));
}

static bool is_users_line(const struct symbol_site *site) {
    return site && site->frames->line && !site->frames->library;
}

static bool is_promised_safe(const struct finding *race, const struct side sides[2],
                             const struct grade *grade) {
    if (is_standard_variable(&race->location, grade))
        return !is_users_line(sides[0].site) && !is_users_line(sides[1].site);
    return is_openmp(sides[0].site) && is_openmp(sides[1].site);
}

static bool is_between_words(const struct finding *race) {
    return could_be_atomic(event_of(race, 0)->access) && could_be_atomic(event_of(race, 1)->access);
}

/* Whether it may be a look at a word without its lock, or two relaxed stores. */
static bool is_glance(const struct finding *race) {
    uint8_t first = event_of(race, 0)->access, second = event_of(race, 1)->access;
    return is_between_words(race) && !race->rewritten &&
           !(first & second & ACCESS_WRITE && (first | second) & ACCESS_UPDATE);
}

static bool is_librarys_memory(struct symbols *symbols, const struct location *location) {
    if (location->kind == LOCATION_GLOBAL)
        return symbols_site(symbols, location->global)->kind == CODE_SYSTEM;
    return location->kind == LOCATION_UNKNOWN ||
           (location->kind == LOCATION_HEAP &&
            is_system(maker_of(symbols, location->allocated_at)));
}

static uint64_t key_of_call(const struct frame *call) {
    return hash_pair((uintptr_t)call->place.module, call->place.offset);
}

static uint64_t key_of_calls(const struct side sides[2]) {
    uint64_t first = key_of_call(sides[0].call), second = key_of_call(sides[1].call);
    return hash_pair(MIN(first, second), MAX(first, second));
}

static bool have_nothing_in_common(const struct finding *race, const struct finding *other) {
    for (unsigned i = 0; i < 4; i++)
        if (key_of_call(event_of(race, i / 2)->stack) == key_of_call(event_of(other, i % 2)->stack))
            return false;
    return race->location.address != other->location.address;
}

static void lower(struct grade *grade, const char *excuse) {
    grade->verdict = VERDICT_NOTE;
    grade->excuse = excuse;
}

/* Returns the key of the two calls if the grade is to depend on their other races, else 0. */
static uint64_t revise(struct symbols *symbols, const struct finding *race, struct grade *grade) {
    struct side sides[2] = {side_of(symbols, race, 0), side_of(symbols, race, 1)};
    if (is_promised_safe(race, sides, grade)) {
        grade->verdict = VERDICT_IN_RUNTIME;
        return 0;
    }
    if (!is_system(sides[0].site) || !is_system(sides[1].site))
        return 0;
    bool is_own = is_librarys_memory(symbols, &race->location);
    bool is_glancing = is_glance(race) && !grade->shown_plain;
    bool is_sure = race->severity == SEVERITY_ERROR;
    if (!sides[0].call || !sides[1].call) { /* a thread that the library runs for itself */
        if (is_between_words(race) && (is_own || grade->verdict == VERDICT_NOTE))
            grade->verdict = VERDICT_IN_RUNTIME;
    } else if (is_own && race->location.kind == LOCATION_GLOBAL) {
        lower(grade, "the library is at fault, unless it forbids two threads to call it at once");
        if (is_glancing || !is_sure)
            grade->verdict = VERDICT_IN_RUNTIME;
    } else if (is_glancing) {
        if (race->on_flag || !is_sure)
            grade->verdict = VERDICT_IN_RUNTIME;
        else if (is_own)
            lower(grade, "the library may use this one word without a lock on purpose");
        return is_sure && grade->verdict != VERDICT_ERROR ? key_of_calls(sides) : 0;
    } else if (race->rewritten && is_sure) {
        grade->verdict = VERDICT_ERROR;
    }
    return 0;
}

void library_revise(struct symbols *symbols, const GPtrArray *findings, struct grade *grades) {
    struct table meetings = {0};
    uint64_t *keys = g_new0(uint64_t, findings->len);
    for (unsigned i = 0; i < findings->len; i++) {
        const struct finding *race = findings->pdata[i];
        if (race->kind == FINDING_DATA_RACE && grades[i].verdict != VERDICT_SILENT)
            keys[i] = revise(symbols, race, &grades[i]);
        if (!keys[i])
            continue;
        struct meeting *meeting = table_insert(&meetings, sizeof *meeting, keys[i]);
        meeting->first = meeting->first ?: race;
        meeting->several |= have_nothing_in_common(race, meeting->first);
        meeting->beyond_flags |= !race->on_flag;
    }
    /* Two calls that race on one word after another are sharing an object. */
    for (unsigned i = 0; i < findings->len; i++) {
        const struct meeting *meeting = table_find(&meetings, sizeof *meeting, keys[i]);
        if (meeting && meeting->several && meeting->beyond_flags) {
            grades[i].verdict = VERDICT_ERROR;
            grades[i].unproven = false;
        }
    }
    table_clear(&meetings);
    g_free(keys);
}
