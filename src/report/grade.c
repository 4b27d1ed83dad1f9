/* grade.c: on x86 an atomic load or store is an ordinary MOV, so a race between two aligned moves
 * is graded by what debug information and source say. docs/reports.md has the table. */
#include "report/grade.h"

#include <string.h>

#include "symbols/evidence.h"

struct side {
    uint8_t flags;
    enum evidence_kind evidence;
    bool is_volatile;
    const struct frame *stack;
    const struct symbol_site *site; /* the innermost that is not libc's or ours, or NULL */
    const char *runtime; /* the system library that made it, unless that shows it to be plain */
};

static bool could_be_atomic(uint8_t flags) {
    return flags & (ACCESS_WORD | ACCESS_ATOMIC | ACCESS_SAMPLED) && !(flags & ACCESS_FREE);
}

static bool is_locked(uint8_t flags) {
    return flags & ACCESS_ATOMIC && flags & ACCESS_UPDATE;
}

/* The innermost site of the stack that has one of the two kinds, or NULL. */
static const struct symbol_site *find_site(struct symbols *symbols, const struct frame *frame,
                                           enum code_kind kind, enum code_kind other_kind) {
    for (; frame; frame = frame->caller) {
        const struct symbol_site *site = symbols_site(symbols, frame->place);
        if (site->kind == kind || site->kind == other_kind)
            return site;
    }
    return NULL;
}

static struct side examine(struct symbols *symbols, const struct finding *race, unsigned index,
                           struct grade *grade) {
    const struct finding_event *event = &g_array_index(race->events, struct finding_event, index);
    struct side side = {.flags = event->access,
                        .stack = event->stack,
                        .site = find_site(symbols, event->stack, CODE_SYSTEM, CODE_ORDINARY)};
    if (event->stack) {
        struct access access = {event->stack->place, side.flags, &race->location, grade->variable};
        struct evidence evidence = symbols_evidence(symbols, &access);
        side.evidence = evidence.kind;
        side.is_volatile = evidence.is_volatile;
        const struct symbol_site *site = symbols_site(symbols, access.place);
        if (site->kind == CODE_SYSTEM && !evidence.kind)
            side.runtime = site->frames->module;
        grade->field = grade->field ? grade->field : evidence.field;
    }
    /* Wanting other evidence, a move on a word that is known to synchronise is an atomic one. */
    if (!could_be_atomic(side.flags))
        side.evidence = EVIDENCE_SURELY_PLAIN;
    else if (is_locked(side.flags) || (side.flags & ACCESS_ATOMIC && !side.evidence))
        side.evidence = EVIDENCE_ATOMIC;
    return side;
}

static enum verdict against_atomic(const struct side *other) {
    /* An atomic load may be folded into a plain statement, but not into a plain update of itself.
     */
    bool updates = other->flags & ACCESS_UPDATE && other->evidence != EVIDENCE_ATOMIC;
    if (other->evidence == EVIDENCE_SURELY_PLAIN || updates)
        return VERDICT_ERROR;
    return other->evidence == EVIDENCE_PLAIN ? VERDICT_NOTE : VERDICT_SILENT;
}

/* The word is known to synchronise, so only sure evidence counts against a move on it. Before C11,
 * volatile was the way to write an atomic load or store. */
static enum verdict judge_sample(const struct side *move, struct grade *grade) {
    if (move->evidence != EVIDENCE_SURELY_PLAIN)
        return VERDICT_SILENT;
    if (!move->is_volatile)
        return VERDICT_ERROR;
    grade->excuse = "the variable is volatile, which older code uses for atomics";
    return VERDICT_NOTE;
}

/* The linker copies a library's variable, such as std::cout, into a program that names it. */
static bool is_copied_variable(const struct symbol_variable *variable) {
    return variable && variable->name && g_str_has_prefix(variable->name, "std::");
}

static bool is_users_variable(const struct location *location, const struct grade *grade) {
    const struct module *module = location->global.module;
    return location->kind == LOCATION_GLOBAL && module && module->flags & MODULE_MAIN &&
           !is_copied_variable(grade->variable);
}

static bool has_line(const struct side *side) {
    return side->site && side->site->frames->line;
}

static enum verdict judge(const struct finding *race, const struct side sides[2],
                          struct grade *grade) {
    if (!could_be_atomic(sides[0].flags) || !could_be_atomic(sides[1].flags))
        return VERDICT_ERROR;
    if (grade->variable && grade->variable->atomic)
        return VERDICT_SILENT;
    if (sides[1].flags & ACCESS_SAMPLED)
        return judge_sample(&sides[1], grade);
    if (grade->atomic[0] || grade->atomic[1])
        return against_atomic(&sides[grade->atomic[0]]);
    if (sides[0].evidence || sides[1].evidence)
        return VERDICT_ERROR;
    grade->unproven = race->on_flag || !((sides[0].flags | sides[1].flags) & ACCESS_UPDATE);
    if (sides[0].runtime && sides[1].runtime &&
        (race->on_flag || !is_users_variable(&race->location, grade)))
        return VERDICT_IN_RUNTIME;
    /* One thread storing what others load is what relaxed atomics are for. */
    bool stripped = !has_line(&sides[0]) && !has_line(&sides[1]);
    return race->on_flag || (stripped && grade->unproven && race->one_writer) ? VERDICT_NOTE
                                                                              : VERDICT_ERROR;
}

static bool is_users_line(const struct symbol_site *site) {
    return site && site->frames->line && !site->frames->library;
}

/* The system library that made the access, itself or by calling free. */
static const char *runtime_of(const struct side *side) {
    bool frees = side->flags & ACCESS_FREE && side->site && side->site->kind == CODE_SYSTEM;
    return frees ? side->site->frames->module : side->runtime;
}

/* Lowers the verdict on a system library's race with itself, which its user can do nothing about.
 * libgomp has some when it reuses a team or ends a task group, and libstdc++ in its locale's
 * caches, partly in inlined code. Where both threads called the library, they may have shared one
 * of its objects, so two writers or a free are still shown. */
static enum verdict within_runtime(struct symbols *symbols, const struct finding *race,
                                   const struct side sides[2], struct grade *grade) {
    const struct location *location = &race->location;
    if (location->kind == LOCATION_GLOBAL &&
        (is_copied_variable(grade->variable) ||
         symbols_site(symbols, location->global)->kind == CODE_SYSTEM))
        return is_users_line(sides[0].site) || is_users_line(sides[1].site) ? grade->verdict
                                                                            : VERDICT_IN_RUNTIME;
    const char *runtime = runtime_of(&sides[0]);
    if (!runtime || runtime != runtime_of(&sides[1]))
        return grade->verdict;
    for (unsigned i = 0; i < 2; i++)
        if (!find_site(symbols, sides[i].stack, CODE_ORDINARY, CODE_ORDINARY))
            return VERDICT_IN_RUNTIME;
    const struct symbol_site *allocator =
        location->kind == LOCATION_HEAP
            ? find_site(symbols, location->allocated_at, CODE_SYSTEM, CODE_ORDINARY)
            : NULL;
    if (!allocator || allocator->frames->module != runtime)
        return grade->verdict;
    uint8_t both = sides[0].flags & sides[1].flags;
    bool contested = both & ACCESS_WORD && both & ACCESS_WRITE && race->severity == SEVERITY_ERROR;
    if (!contested && !((sides[0].flags | sides[1].flags) & ACCESS_FREE))
        return VERDICT_IN_RUNTIME;
    grade->excuse = "both are inside one library, which is at fault unless the threads share one "
                    "of its objects";
    return VERDICT_NOTE;
}

/* A destructor begins by storing its class's table of virtual functions. For the object's own class
 * that changes nothing; for a base class, whose destructor another one calls, it does. */
static bool restores_own_class(struct symbols *symbols, const struct finding *race,
                               const struct side *side) {
    if (side->evidence || race->location.size != sizeof(void *) ||
        (side->flags & (ACCESS_WRITE | ACCESS_UPDATE)) != ACCESS_WRITE)
        return false;
    const char *destructor = NULL;
    for (const struct frame *frame = side->stack; frame; frame = frame->caller) {
        const struct symbol_site *site = symbols_site(symbols, frame->place);
        for (unsigned i = 0; i < site->count; i++) {
            const char *function = site->frames[i].function;
            if (!function || !strstr(function, "::~"))
                return destructor;
            if (destructor && strcmp(function, destructor) != 0)
                return false;
            destructor = function;
        }
    }
    return false;
}

struct grade grade_race(struct symbols *symbols, const struct finding *race) {
    struct grade grade = {0};
    /* The units of the two accesses are the likeliest to define the variable. */
    for (unsigned i = 0; i < 2; i++) {
        const struct frame *stack = g_array_index(race->events, struct finding_event, i).stack;
        if (stack)
            symbols_site(symbols, stack->place);
    }
    if (race->location.kind == LOCATION_GLOBAL)
        grade.variable = symbols_variable(symbols, race->location.global, race->location.size);

    struct side sides[2];
    for (unsigned i = 0; i < 2; i++) {
        sides[i] = examine(symbols, race, i, &grade);
        grade.atomic[i] = sides[i].evidence == EVIDENCE_ATOMIC;
    }
    grade.verdict = judge(race, sides, &grade);
    if (grade.verdict != VERDICT_SILENT)
        grade.verdict = within_runtime(symbols, race, sides, &grade);
    if (grade.verdict == VERDICT_ERROR && (restores_own_class(symbols, race, &sides[0]) ||
                                           restores_own_class(symbols, race, &sides[1])))
        grade.excuse = "the destructor seems only to store the class that the object already has";
    if (sides[0].flags & ACCESS_BLURRED)
        grade.excuse = "only roughly when and where the first happened is known";
    if (grade.verdict == VERDICT_ERROR && (race->severity == SEVERITY_NOTE || grade.excuse))
        grade.verdict = VERDICT_NOTE;
    return grade;
}
