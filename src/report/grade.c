/* grade.c: on x86 an atomic load or store is an ordinary MOV, so a race between two aligned moves
 * is graded by what debug information and source say. docs/reports.md has the table. */
#include "report/grade.h"

#include <string.h>

#include "symbols/evidence.h"

struct side {
    uint8_t flags;
    enum evidence_kind evidence;
    const char *runtime; /* the system library that made it, unless that shows it to be plain */
};

static bool could_be_atomic(uint8_t flags) {
    return flags & (ACCESS_WORD | ACCESS_ATOMIC) && !(flags & ACCESS_FREE);
}

static bool is_locked(uint8_t flags) {
    return flags & ACCESS_ATOMIC && flags & ACCESS_UPDATE;
}

static struct side examine(struct symbols *symbols, const struct finding *race, unsigned index,
                           struct grade *grade) {
    const struct finding_event *event = &g_array_index(race->events, struct finding_event, index);
    struct side side = {.flags = event->access};
    if (event->stack) {
        struct access access = {event->stack->place, side.flags, &race->location, grade->variable};
        struct evidence evidence = symbols_evidence(symbols, &access);
        side.evidence = evidence.kind;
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

static enum verdict judge(const struct finding *race, const struct side sides[2],
                          struct grade *grade) {
    if (!could_be_atomic(sides[0].flags) || !could_be_atomic(sides[1].flags))
        return VERDICT_ERROR;
    if (grade->variable && grade->variable->atomic)
        return VERDICT_SILENT;
    if (grade->atomic[0] || grade->atomic[1])
        return against_atomic(&sides[grade->atomic[0]]);
    if (sides[0].evidence || sides[1].evidence)
        return VERDICT_ERROR;
    grade->unproven = race->on_flag || !((sides[0].flags | sides[1].flags) & ACCESS_UPDATE);
    if (sides[0].runtime && sides[1].runtime)
        return VERDICT_IN_RUNTIME;
    return race->on_flag ? VERDICT_NOTE : VERDICT_ERROR;
}

/* Whether a system library races with itself, on memory that it defined or allocated. libgomp does,
 * with vector stores, when it reuses a team. */
static bool is_private_to_runtime(struct symbols *symbols, const struct location *location,
                                  const struct side sides[2]) {
    const char *runtime = sides[0].runtime;
    if (!runtime || runtime != sides[1].runtime)
        return false;
    if (location->kind == LOCATION_GLOBAL)
        return location->global.module && strcmp(location->global.module->path, runtime) == 0;
    const struct frame *frame = location->kind == LOCATION_HEAP ? location->allocated_at : NULL;
    for (; frame; frame = frame->caller) {
        const struct symbol_site *site = symbols_site(symbols, frame->place);
        if (site->kind == CODE_SYSTEM || site->kind == CODE_ORDINARY)
            return site->frames->module == runtime;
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
    if (grade.verdict == VERDICT_ERROR && is_private_to_runtime(symbols, &race->location, sides))
        grade.verdict = VERDICT_IN_RUNTIME;
    if (grade.verdict == VERDICT_ERROR && race->severity == SEVERITY_NOTE)
        grade.verdict = VERDICT_NOTE;
    return grade;
}
