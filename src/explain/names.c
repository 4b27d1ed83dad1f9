/* names.c: gives a story's addresses, stacks and threads their names, while the analyzer still
 * knows the process. Invariant: two different objects never share a name. */
#include <inttypes.h>

#include "explain/story.h"
#include "symbols/evidence.h"
#include "symbols/names.h"

enum { LOWEST_POINTER = 0x10000 };

struct object {
    uint64_t key;
    const char *name;
    bool holds_pointers;
};

struct namer {
    struct story *story;
    struct report *report;
    struct table objects, pointers, blocks, tried, positions;
    GHashTable *uses; /* a member's name -> how many objects have it */
};

static struct location locate(const struct namer *namer, uint64_t address, uint32_t size) {
    return analyzer_location(namer->story->analyzer, namer->story->process, address, size);
}

/* NULL if nothing is known to live there. */
static const char *name_location(struct namer *namer, const struct location *at) {
    if (at->name)
        return report_printf(namer->report, "%s", at->name);
    if (at->kind == LOCATION_GLOBAL)
        return symbols_variable(namer->report->symbols, at->global, at->size)->path
                   ?: report_printf(namer->report, "%s+0x%" PRIx64,
                                    name_of_file(at->global.module->path), at->global.offset);
    if (at->kind == LOCATION_HEAP) {
        struct map_entry *block = map_insert(&namer->blocks, at->block);
        block->number = block->number ?: namer->blocks.count;
        return report_printf(namer->report,
                             at->address == at->block ? "heap%" PRIu64 : "heap%" PRIu64 "+%" PRIu64,
                             block->number, at->address - at->block);
    }
    bool on_first_stack = namer->story->source == STORY_REPLAY && is_on_first_stack(at->address);
    if (at->kind != LOCATION_STACK && at->kind != LOCATION_TLS && !on_first_stack)
        return NULL;
    return report_printf(namer->report, "%s%u@%" PRIx64, at->kind == LOCATION_TLS ? "tls" : "stack",
                         at->thread ? at->thread->id : 0, at->address & 0xffffff);
}

static struct object *object_of(struct namer *namer, const struct story_step *step) {
    return table_insert(&namer->objects, sizeof(struct object),
                        hash_pair(step->object, step_is_access(step) ? step->size : 0));
}

/* Outside the globals, only a statement that uses a member reveals its name. */
static void find_member(struct namer *namer, const struct story_step *step,
                        const struct frame *frame) {
    if (!frame || !step->has_value || object_of(namer, step)->name ||
        map_insert(&namer->tried, hash_pair(step->object, step->site))->number++)
        return;
    struct location location = locate(namer, step->object, step->size);
    if (location.kind == LOCATION_GLOBAL || location.name)
        return;
    struct access access = {frame->place, step->flags, &location, NULL};
    struct evidence evidence = symbols_evidence(namer->report->symbols, &access);
    const char *field = evidence.field ?: evidence.member;
    if (!field)
        return;
    unsigned uses = GPOINTER_TO_UINT(g_hash_table_lookup(namer->uses, field)) + 1;
    g_hash_table_insert(namer->uses, (void *)field, GUINT_TO_POINTER(uses));
    object_of(namer, step)->name =
        uses == 1 ? field : report_printf(namer->report, "%s#%u", field, uses);
}

/* A pointer to a record's first member is far more often one to the record. */
static int length_as_record(struct namer *namer, const char *name, const struct location *at) {
    const char *dot = strrchr(name, '.');
    struct location before = locate(namer, at->address - 1, 1);
    if (!dot || at->kind != LOCATION_GLOBAL || before.kind != LOCATION_GLOBAL || strchr(dot, '['))
        return (int)strlen(name);
    const char *neighbour = name_location(namer, &before);
    bool is_first =
        strncmp(neighbour, name, dot - name) != 0 || g_ascii_isalnum(neighbour[dot - name]);
    return (int)(is_first ? (size_t)(dot - name) : strlen(name));
}

static const char *name_pointer(struct namer *namer, const struct story_step *step,
                                uint64_t value) {
    if (step->size != sizeof value || value < LOWEST_POINTER)
        return NULL;
    struct map_entry *entry = map_find(&namer->pointers, value);
    if (entry)
        return entry->value;
    struct location location = locate(namer, value, 0);
    const char *name = name_location(namer, &location);
    return map_insert(&namer->pointers, value)->value =
               name ? (char *)report_printf(namer->report, "&%.*s",
                                            length_as_record(namer, name, &location), name)
                    : NULL;
}

static const char *value_text(struct namer *namer, const struct story_step *step, uint64_t value) {
    const char *pointer = name_pointer(namer, step, value);
    if (pointer || (!value && object_of(namer, step)->holds_pointers))
        return pointer ?: "NULL";
    unsigned unused_bits = 64 - 8 * MAX(step->size, 1);
    int64_t number = (int64_t)(value << unused_bits) >> unused_bits;
    if (number < -(1 << 24) || number > UINT32_MAX)
        return report_printf(namer->report, "0x%" PRIx64, value);
    return report_printf(namer->report, "%" PRId64, number);
}

static void find_place(struct namer *namer, struct story_step *step) {
    struct story *story = namer->story;
    const struct frame *frame = analyzer_stack(story->analyzer, story->process, step->stack_id);
    step->stack = describe_stack(&story->describer, frame);
    const struct symbol_frame *focus = step_frame(step);
    struct story_thread *thread = story_thread(story, step->thread);
    if (focus && focus->library && (step->kind == STEP_END || step->kind == STEP_EXIT)) {
        step->stack = NULL;
    } else if (focus) {
        struct map_entry *position = map_insert(&namer->positions, (uintptr_t)focus);
        step->where = position->value =
            position->value ?: report_keep(namer->report, symbol_frame_position(focus));
        const struct symbol_frame *outermost = step->stack->frames[step->stack->count - 1];
        if (!thread->function && step->thread && !outermost->library && outermost->function)
            thread->function = report_keep(namer->report, name_abbreviate(outermost->function));
    }
    find_member(namer, step, frame);
    if (step->has_value && (name_pointer(namer, step, step->value) ||
                            (step->has_after && name_pointer(namer, step, step->after))))
        object_of(namer, step)->holds_pointers = true;
}

static void name_object(struct namer *namer, struct story_step *step) {
    if (step->kind == STEP_JOIN || step->kind == STEP_CANCEL || step->kind == STEP_EXIT ||
        step->kind == STEP_CRASH)
        step->name = "";
    if (step->kind < STEP_LOCK || step->kind > STEP_FUTEX)
        return;
    struct object *object = object_of(namer, step);
    if (!object->name) {
        struct location location =
            locate(namer, step->object, step_is_access(step) ? step->size : 0);
        object->name = name_location(namer, &location)
                           ?: report_printf(namer->report, "0x%" PRIx64, step->object);
    }
    step->name = object->name;
    step->value_text = step->has_value ? value_text(namer, step, step->value) : NULL;
    step->after_text = step->has_after ? value_text(namer, step, step->after) : NULL;
}

static void label_threads(const struct story *story) {
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter threads;
    for (int pass = 0; pass < 2; pass++) {
        g_hash_table_iter_init(&threads, story->threads);
        for (void *id, *value; g_hash_table_iter_next(&threads, &id, &value);) {
            struct story_thread *thread = value;
            if (!thread->name)
                continue;
            unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, thread->name));
            if (pass == 0)
                g_hash_table_insert(uses, (void *)thread->name, GUINT_TO_POINTER(count + 1));
            else
                thread->label = count == 1 ? thread->name
                                           : report_printf(story->describer.report, "%s#%u",
                                                           thread->name, GPOINTER_TO_UINT(id));
        }
    }
}

void story_name_all(struct story *story) {
    if (story->is_named)
        return;
    story->is_named = true;
    g_array_append_vals(story->steps, story->pending->data, story->pending->len);
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    struct namer namer = {story, story->describer.report, .uses = uses};
    for (guint i = 0; i < story->steps->len; i++)
        find_place(&namer, story_step(story, i));
    for (guint i = 0; i < story->steps->len; i++)
        name_object(&namer, story_step(story, i));
    label_threads(story);
    table_clear(&namer.objects);
    table_clear(&namer.pointers);
    table_clear(&namer.blocks);
    table_clear(&namer.tried);
    table_clear(&namer.positions);
}
