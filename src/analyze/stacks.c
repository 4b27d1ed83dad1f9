/* stacks.c: interns modules and frames, so that equal code in any process has equal keys. */
#include "analyze/stacks.h"

enum { ACCESS_KEY_PLACES = 3, CALL_KEY_PLACES = 8, FRAMES_SEARCHED = 64 };

struct interned_frame {
    struct frame frame;
    uint64_t access_key; /* 0 until it is needed */
};

void stacks_init(struct process *process) {
    process->modules = spans_new();
}

void stacks_clear(struct process *process) {
    g_tree_unref(process->modules);
    table_clear(&process->frames);
}

static const struct module *intern_module(struct analyzed_run *run, const struct event *event,
                                          const char *space) {
    char *key = g_strdup_printf("%u %s", event->flags, event->text);
    struct module *module = g_hash_table_lookup(run->modules, key);
    if (module) {
        g_free(key);
        return module;
    }
    module = g_new(struct module, 1);
    *module = (struct module){
        .path = g_string_chunk_insert(run->strings, space + 1),
        .build_id = g_string_chunk_insert_len(run->strings, event->text, space - event->text),
        .flags = event->flags,
    };
    g_hash_table_insert(run->modules, key, module);
    return module;
}

void stacks_on_module(struct process *process, const struct event *event) {
    const char *space = strchr(event->text, ' ');
    if (!space || !event->arg) {
        note_damage(process->run);
        return;
    }
    struct mapped_module *mapped = g_new(struct mapped_module, 1);
    *mapped =
        (struct mapped_module){span_of(event->object, event->arg),
                               intern_module(process->run, event, space), event_number(process)};
    while (g_tree_remove(process->modules, mapped))
        continue;
    g_tree_insert(process->modules, mapped, mapped);
}

const struct mapped_module *stacks_module_at(const struct process *process, uint64_t address) {
    return g_tree_lookup(process->modules, &(struct span){address, address});
}

static struct interned_frame *find_frame(struct process *process, uint32_t stack) {
    struct interned_frame *frame = map_get(&process->frames, stack);
    if (stack && !frame)
        note_damage(process->run);
    return frame;
}

const struct frame *stacks_resolve(struct process *process, uint32_t stack) {
    return (const struct frame *)find_frame(process, stack);
}

static uint64_t add_place(uint64_t key, struct place place) {
    return hash_pair(hash_pair(key, (uintptr_t)place.module), place.offset);
}

void stacks_on_frame(struct process *process, const struct event *event) {
    struct analyzed_run *run = process->run;
    if (!event->stack || event->arg > UINT32_MAX) {
        note_damage(run);
        return;
    }
    const struct mapped_module *mapped = stacks_module_at(process, event->object);
    struct frame frame = {{NULL, event->object}, stacks_resolve(process, (uint32_t)event->arg)};
    if (mapped)
        frame.place = (struct place){mapped->module, event->object - mapped->span.first};
    struct map_entry *entry =
        map_insert(&run->frames, add_place((uintptr_t)frame.caller, frame.place));
    if (!entry->value) {
        struct interned_frame *interned = pool_take(&run->frame_pool, sizeof *interned);
        *interned = (struct interned_frame){.frame = frame};
        entry->value = interned;
    }
    map_insert(&process->frames, event->stack)->value = entry->value;
}

static bool lies_in(const struct frame *frame, enum module_flag flag) {
    return frame->place.module && frame->place.module->flags & flag;
}

/* The innermost place, then each call from one module into another, up to the main program. */
static uint64_t compute_access_key(const struct frame *frame) {
    uint64_t key = 1;
    const struct frame *last = NULL;
    for (int seen = 0, places = 0; frame && seen < FRAMES_SEARCHED && places < ACCESS_KEY_PLACES;
         frame = frame->caller, seen++) {
        if (lies_in(frame, MODULE_MONITOR) || (last && last->place.module == frame->place.module))
            continue;
        key = add_place(key, frame->place);
        if (lies_in(frame, MODULE_MAIN))
            break;
        last = frame;
        places++;
    }
    return key;
}

uint64_t stacks_access_key(struct process *process, uint32_t stack) {
    struct interned_frame *interned = find_frame(process, stack);
    if (!interned)
        return 0;
    if (!interned->access_key)
        interned->access_key = compute_access_key(&interned->frame);
    return interned->access_key;
}

uint64_t stacks_call_key(struct process *process, uint32_t stack) {
    uint64_t key = 1;
    const struct frame *frame = stacks_resolve(process, stack);
    for (int seen = 0, places = 0; frame && seen < FRAMES_SEARCHED && places < CALL_KEY_PLACES;
         frame = frame->caller, seen++) {
        if (!lies_in(frame, MODULE_MONITOR)) {
            key = add_place(key, frame->place);
            places++;
        }
    }
    return key;
}
