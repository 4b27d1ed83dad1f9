#include "shadow/shape.h"

#include "runtime/arena.h"

enum { SEPARATE_RUNS = 4, EXACT_BUDGET = 256, SHAPE_BUDGET = 1024 };

/* A shape under construction, with room for the new access. */
struct draft {
    unsigned count;
    struct shape_entry entries[SHAPE_ENTRIES + 1];
};

struct lock shapes_lock;
struct shape *shapes;
static uint32_t shape_count = 1;
static struct map shape_index;

void shapes_start(void) {
    shapes = reserve_memory(SHAPE_SPLIT * sizeof *shapes);
}

void site_init(struct site *site, uint64_t pc, uint16_t size, uint8_t flags) {
    static _Atomic uint32_t sites;
    bool word_store = flags & ACCESS_WRITE && flags & ACCESS_WORD;
    *site = (struct site){.pc = pc,
                          .id = ++sites,
                          .size = size,
                          .flags = flags,
                          .separate_runs = word_store ? SEPARATE_RUNS : 0,
                          .exact_budget = EXACT_BUDGET,
                          .shape_budget = SHAPE_BUDGET};
}

static uint64_t entry_bits(struct shape_entry entry) {
    return (uint64_t)entry.stack << 32 | (uint64_t)entry.older << 16 | (uint64_t)entry.flags << 8 |
           entry.bytes;
}

bool shape_intern(const struct shape_entry *entries, unsigned count, uint32_t *id) {
    *id = 0;
    if (!count)
        return true;
    uint64_t hash = 0;
    for (unsigned i = 0; i < count; i++) /* a sum, since their order means nothing */
        hash += hash_mix(hash_mix(0, entry_bits(entries[i])), 1);
    lock_take(&shapes_lock);
    *id = (uint32_t)map_get(&shape_index, hash | 1);
    if (!*id && shape_count < SHAPE_SPLIT) {
        *id = shape_count++;
        shapes[*id].count = count;
        for (unsigned i = 0; i < count; i++)
            shapes[*id].entries[i] = entries[i];
        *map_at(&shape_index, hash | 1) = *id;
    }
    lock_drop(&shapes_lock);
    return *id;
}

uint32_t access_stack(const struct access *access) {
    uint32_t stack = stack_push(access->context, access->site->pc);
    if (access->site->branch)
        stack_nodes[stack].site = (uint32_t)(uint64_t)access->site;
    return stack;
}

static bool is_write(const struct shape_entry *entry) {
    return entry->flags & ACCESS_WRITE;
}

static bool is_foreign(const struct shape_entry *entry, unsigned relation) {
    return relation & (entry->older ? OLDER_IS_FOREIGN : CURRENT_IS_FOREIGN);
}

static bool has_conflict(const struct shape *shape, unsigned relation, struct access access) {
    uint8_t unseen = access.bytes;
    bool writing = access.flags & ACCESS_WRITE;
    for (unsigned i = 0; i < shape->count && !writing; i++)
        if (!is_foreign(&shape->entries[i], relation) && !is_write(&shape->entries[i]))
            unseen &= ~shape->entries[i].bytes; /* logged when they were read before */
    for (unsigned i = 0; i < shape->count; i++) {
        const struct shape_entry *entry = &shape->entries[i];
        if (is_foreign(entry, relation) && entry->bytes & unseen && (writing || is_write(entry)))
            return true;
    }
    return false;
}

/* A write replaces everything on its bytes, a read only the same thread's reads. */
static struct draft survivors(const struct shape *shape, unsigned relation, struct access access) {
    struct draft draft = {0};
    for (unsigned i = 0; i < shape->count; i++) {
        struct shape_entry entry = shape->entries[i];
        if (access.flags & ACCESS_WRITE || (!is_write(&entry) && !is_foreign(&entry, relation)))
            entry.bytes &= ~access.bytes;
        if (entry.bytes)
            draft.entries[draft.count++] = entry;
    }
    return draft;
}

struct moment_use {
    bool used, written;
};

static struct moment_use use_of(const struct draft *draft, bool older) {
    struct moment_use use = {0};
    for (unsigned i = 0; i < draft->count; i++)
        if (draft->entries[i].older == older) {
            use.used = true;
            use.written |= is_write(&draft->entries[i]);
        }
    return use;
}

/* Entries of the current moment become older or not, and likewise those of the older one. */
static void move_entries(struct draft *draft, bool current_to, bool older_to, uint8_t current_flags,
                         uint8_t older_flags) {
    for (unsigned i = 0; i < draft->count; i++) {
        struct shape_entry *entry = &draft->entries[i];
        entry->flags |= entry->older ? older_flags : current_flags;
        entry->older = entry->older ? older_to : current_to;
    }
}

/* Frees the current moment for the new access. Where three moments would remain, a hot site moves
 * one thread's accesses forward to a later moment of that thread and marks them as blurred. */
static enum outcome make_room(struct draft *draft, unsigned relation, struct access access) {
    struct moment_use current = use_of(draft, false);
    struct moment_use older = use_of(draft, true);
    if (relation & CURRENT_IS_NOW || !current.used)
        return older.used ? OLDER_STAYS : OLDER_GONE;
    if (!older.used && !(relation & ONE_MOMENT_ONLY)) {
        move_entries(draft, true, true, 0, 0);
        return OLDER_FROM_CURRENT;
    }
    bool current_foreign = relation & CURRENT_IS_FOREIGN;
    bool older_foreign = relation & OLDER_IS_FOREIGN;
    if (!(access.flags & ACCESS_WRITE) &&
        ((current_foreign && !current.written) || (older_foreign && !older.written)))
        return MUST_SHARE;
    if (access.site->exact_budget) {
        access.site->exact_budget--;
        return MUST_SPLIT;
    }
    if (current_foreign && older_foreign) {
        if (!(relation & ON_ONE_LANE))
            return MUST_SPLIT;
        move_entries(draft, true, true, 0, ACCESS_BLURRED);
        return OLDER_FROM_CURRENT;
    }
    if (relation & ONE_MOMENT_ONLY) {
        move_entries(draft, false, false, ACCESS_BLURRED, 0);
        return OLDER_GONE;
    }
    if (older_foreign || (!current_foreign && older.written && !current.written)) {
        move_entries(draft, false, true, ACCESS_BLURRED, 0);
        return OLDER_STAYS;
    }
    move_entries(draft, true, false, 0, ACCESS_BLURRED);
    return OLDER_FROM_CURRENT;
}

/* Joins entries that differ only in their bytes, or if `coarsely` also in their stacks. */
static void merge_entries(struct draft *draft, bool coarsely) {
    for (unsigned later = draft->count; later-- > 1;)
        for (unsigned i = 0; i < later; i++) {
            struct shape_entry *kept = &draft->entries[i];
            struct shape_entry other = draft->entries[later];
            uint8_t difference = (kept->flags ^ other.flags) & ~ACCESS_NEARBY;
            if (kept->older != other.older || difference & (ACCESS_WRITE | ACCESS_BLURRED) ||
                (!coarsely && (difference || kept->stack != other.stack)))
                continue;
            kept->flags |= other.flags | (kept->stack != other.stack ? ACCESS_NEARBY : 0);
            kept->stack = other.stack;
            kept->bytes |= other.bytes;
            draft->entries[later] = draft->entries[--draft->count];
            break;
        }
}

static uint32_t uncovered_bits(const struct draft *draft, struct access access) {
    bool word_store = access.flags & ACCESS_WRITE && access.flags & ACCESS_WORD;
    uint32_t bits = CELL_UNCOVERED;
    for (unsigned i = 0; i < draft->count; i++) {
        const struct shape_entry *entry = &draft->entries[i];
        if (entry->older || entry->flags & ACCESS_BLURRED)
            continue;
        bits &= ~(uint32_t)entry->bytes;
        bool bulk = !(entry->flags & ACCESS_WORD);
        if (is_write(entry) && !(bulk && word_store)) {
            bits &= ~((uint32_t)entry->bytes << CELL_UNWRITTEN_SHIFT);
            bits |= bulk ? CELL_BULK : 0;
        }
    }
    return bits;
}

void shape_compute(struct memo *memo, uint32_t shape, unsigned relation, struct access access) {
    struct site *site = access.site;
    struct draft draft = survivors(&shapes[shape], relation, access);
    memo->conflicts = has_conflict(&shapes[shape], relation, access);
    memo->logged = 0;
    memo->outcome = make_room(&draft, relation, access);
    if (memo->outcome == MUST_SHARE)
        return;
    if (memo->outcome != MUST_SPLIT) {
        draft.entries[draft.count++] =
            (struct shape_entry){access_stack(&access), access.bytes, access.flags, false};
        merge_entries(&draft, false);
        if (draft.count > SHAPE_ENTRIES && site->exact_budget)
            site->exact_budget--;
        else if (draft.count > SHAPE_ENTRIES || !site->shape_budget)
            merge_entries(&draft, true);
        uint32_t shapes_before = shape_count;
        if (draft.count <= SHAPE_ENTRIES &&
            shape_intern(draft.entries, draft.count, &memo->shape)) {
            site->shape_budget -= site->shape_budget && memo->shape >= shapes_before;
            memo->uncovered = uncovered_bits(&draft, access);
            return;
        }
    }
    memo->outcome = MUST_SPLIT;
    memo->origin = 0;
}
