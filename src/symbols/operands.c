/* operands.c: gives the names and operators of a statement their meaning, from DWARF.
 * Invariant: what cannot be resolved comes back untyped, never with a guessed plain type. */
#include "symbols/operands.h"

#include "symbols/types.h"

int operand_tag(struct operand *operand) {
    return operand->typed ? type_tag(&operand->type) : 0;
}

struct operand operand_target(struct operand pointer) {
    if (pointer.address) {
        pointer.address = false;
        return pointer;
    }
    if (operand_tag(&pointer) == DW_TAG_array_type) {
        /* Which element is unknown, so `offset` and `length` stay those of the array. */
        pointer.typed = type_target(&pointer.type, &pointer.type);
        return pointer;
    }
    struct operand target = {.storage = STORAGE_POINTED,
                             .atomic = pointer.atomic,
                             .cast = pointer.cast,
                             .first = pointer.first,
                             .last = pointer.last};
    target.typed = target.held = pointer.typed && type_target(&pointer.type, &target.type);
    target.holder = target.type;
    target.length = target.typed ? type_size(&target.type) : 0;
    return target;
}

/* Gives the operand the type of a variable or member, following it if it is a reference. */
static struct operand declared_as(struct operand operand, Dwarf_Die *declaration) {
    operand.typed = die_reference(declaration, DW_AT_type, &operand.type);
    int tag = operand_tag(&operand);
    bool refers = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    return refers ? operand_target(operand) : operand;
}

static bool select_member(struct operand *record, const char *name) {
    Dwarf_Die member, type;
    uint64_t offset = 0;
    if (!record->typed || !type_find_member(&record->type, name, &member, &offset))
        return false;
    record->member = name;
    /* Within an element of an array, the place in the holder stays that of the whole array. */
    if (record->length == type_size(&record->type) && die_reference(&member, DW_AT_type, &type)) {
        record->offset += offset;
        record->length = type_size(&type);
    }
    *record = declared_as(*record, &member);
    return true;
}

/* Of several declarations, an atomic one: to take an atomic for plain raises a false alarm. */
static struct named_die most_atomic(const struct named_die *candidates) {
    for (const struct named_die *other = candidates; other; other = other->next) {
        Dwarf_Die die = other->die, type;
        if (!die_reference(&die, DW_AT_type, &type))
            continue;
        if (type_tag(&type) == DW_TAG_array_type)
            type_target(&type, &type);
        if (type_is_atomic(&type))
            return *other;
    }
    return *candidates;
}

static bool find_in_holder(const struct named_die *members, const char *holder,
                           struct named_die *found) {
    for (; holder && members; members = members->next) {
        *found = *members;
        if (g_strcmp0(dwarf_diename(&found->holder), holder) == 0)
            return true;
    }
    return false;
}

static Dwarf_Die *outermost(const struct names_in_scope *names) {
    return &g_array_index(names->scopes, Dwarf_Die, 0);
}

struct operand operand_member(const struct names_in_scope *names, struct operand record,
                              const struct token *name) {
    record.last = name;
    if (record.storage == STORAGE_NONE || record.storage == STORAGE_UNKNOWN)
        record.typed = false;
    if (select_member(&record, name->text))
        return record;
    record.member = name->text;
    record.typed = record.held = false;
    const struct named_die *candidates =
        units_members_named(names->units, outermost(names), name->text);
    if (!candidates)
        return record;
    struct named_die chosen;
    if (!find_in_holder(candidates, record.cast, &chosen)) {
        chosen = most_atomic(candidates);
        if (candidates->next)
            return declared_as(record, &chosen.die);
    }
    record.cast = NULL;
    record.typed = true;
    record.held = record.storage == STORAGE_POINTED;
    record.type = record.holder = chosen.holder;
    record.offset = 0;
    record.length = type_size(&record.type);
    record.typed = select_member(&record, name->text) && record.typed;
    return record;
}

static bool find_child(Dwarf_Die *scope, const char *name, Dwarf_Die *found) {
    Dwarf_Die child;
    FOR_EACH_CHILD(child, scope) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
            g_strcmp0(dwarf_diename(&child), name) == 0) {
            *found = child;
            return true;
        }
    }
    return false;
}

/* Optimised code lists some of its variables only in the abstract origin. */
static bool find_local(const struct names_in_scope *names, const char *name, Dwarf_Die *found) {
    for (unsigned i = names->scopes->len; i-- > 0;) {
        Dwarf_Die *scope = &g_array_index(names->scopes, Dwarf_Die, i), origin;
        if (find_child(scope, name, found) ||
            (die_reference(scope, DW_AT_abstract_origin, &origin) &&
             find_child(&origin, name, found)))
            return true;
        if (dwarf_tag(scope) != DW_TAG_lexical_block)
            break;
    }
    return false;
}

static bool is_static(Dwarf_Die *variable) {
    Dwarf_Attribute location;
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_hasattr(variable, DW_AT_declaration))
        return true;
    return dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &ops, &count) == 0 &&
           count == 1 && (ops->atom == DW_OP_addr || ops->atom == DW_OP_addrx);
}

/* A member of `this`, or of the `this` that a lambda captured. gcc calls a lambda's object
 * "__closure" and puts "__" before what it captures. */
static bool find_implicit_member(const struct names_in_scope *names, struct operand *operand) {
    Dwarf_Die self;
    if (!find_local(names, "this", &self) && !find_local(names, "__closure", &self))
        return false;
    const char *name = operand->variable;
    g_autofree char *captured = g_strconcat("__", name, NULL);
    struct operand object = operand_target(declared_as(*operand, &self));
    for (int depth = 0; depth < 2; depth++) {
        if (select_member(&object, name) || select_member(&object, captured)) {
            *operand = object;
            operand->member = object.member ? name : NULL;
            return true;
        }
        if (!select_member(&object, "this") && !select_member(&object, "__this"))
            break;
        object = operand_target(object);
    }
    return false;
}

struct operand operand_named(const struct names_in_scope *names, const struct token *name) {
    struct operand operand = {
        .storage = STORAGE_UNKNOWN, .variable = name->text, .first = name, .last = name};
    Dwarf_Die local;
    if (name->borrowed)
        return operand;
    if (find_local(names, name->text, &local)) {
        operand.storage = is_static(&local) ? STORAGE_STATIC : STORAGE_LOCAL;
        return declared_as(operand, &local);
    }
    if (find_implicit_member(names, &operand))
        return operand;
    const struct named_die *globals =
        units_variables_named(names->units, outermost(names), name->text);
    if (!globals)
        return operand;
    struct named_die global = most_atomic(globals);
    operand.storage = STORAGE_STATIC;
    return declared_as(operand, &global.die);
}
