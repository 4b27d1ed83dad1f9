/* macros.c: sees through the macros and small functions with which programs wrap their atomics.
 * Which branch of an #if was compiled is unknown, so a name is atomic if any definition is. */
#include "symbols/macros.h"

#include <string.h>

#include "symbols/definitions.h"
#include "symbols/names.h"

enum {
    NESTING_LIMIT = 12,
    EXPANSION_LIMIT = 4000,
};

static bool is_builtin(const char *name) {
    static const char *const prefixes[] = {"__atomic_", "__c11_atomic_", "__sync_", NULL};
    return name_starts_with_any(name, prefixes);
}

/* These reach a monitor through asm, which touches none of the program's memory. */
static bool is_annotation(const char *name) {
    return strcmp(name, "unravel_send") == 0 ||
           g_str_has_prefix(name, "VALGRIND_DO_CLIENT_REQUEST");
}

unsigned atomic_call_use(const char *name) {
    static const char *const families[] = {"atomic",
                                           "read_once",
                                           "write_once",
                                           "access_once",
                                           "load_acquire",
                                           "store_release",
                                           "load_shared",
                                           "store_shared",
                                           "rcu_dereference",
                                           "rcu_assign_pointer",
                                           "ck_pr_",
                                           "g_once",
                                           NULL};
    static const char *const others[] = {"fence",     "lock_free",  "synchronize",
                                         "nonatomic", "non_atomic", NULL};
    static const char *const loads[] = {"load", "get", "read", "dereference", NULL};
    static const char *const stores[] = {"store", "set", "write", "assign", NULL};
    static const char *const updates[] = {"and", "compare", "exchange", NULL};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if ((!is_builtin(name) && !name_contains_any(lower, families)) ||
        name_contains_any(lower, others))
        return 0;
    unsigned use = (name_contains_any(lower, loads) ? USE_READ : 0) |
                   (name_contains_any(lower, stores) ? USE_WRITE : 0);
    if (!use || name_contains_any(lower, updates))
        use = USE_READ | USE_WRITE;
    bool by_address = is_builtin(name) || g_str_has_prefix(name, "atomic_");
    return use | (by_address ? 0 : USE_BY_NAME);
}

unsigned atomic_method_use(const char *name) {
    return strcmp(name, "load") == 0 ? USE_READ : strcmp(name, "store") == 0 ? USE_WRITE : 0;
}

bool token_is_asm(struct tokens tokens, size_t index) {
    static const char *const keywords[] = {"asm", "__asm", "__asm__", NULL};
    return token_is_any(tokens, index, keywords);
}

static const struct definition *atomic_definition(struct view *view, const char *name, int depth);

static bool leads_to_atomic(struct view *view, struct tokens body, int depth) {
    for (size_t i = 0; i < body.count; i++) {
        if (!token_is_word(body, i))
            continue;
        const char *word = body.at[i].text;
        bool called = token_is(body, i + 1, "(");
        if (token_is(body, i, "volatile") || token_is_asm(body, i) || is_builtin(word) ||
            ((called || body.count == 1) && (atomic_call_use(word) || atomic_method_use(word))) ||
            atomic_definition(view, word, depth + 1))
            return true;
    }
    return false;
}

static const struct definition *atomic_definition(struct view *view, const char *name, int depth) {
    void *known = NULL;
    if (g_hash_table_lookup_extended(view->atomics, name, NULL, &known) || depth > NESTING_LIMIT ||
        is_builtin(name) || is_annotation(name))
        return known;
    g_hash_table_insert(view->atomics, (char *)name, NULL); /* ends a recursive definition */
    for (unsigned i = 0; i < view->headers->len; i++) {
        for (const struct definition *definition = definitions_in(view, i, name); definition;
             definition = definition->next) {
            if (leads_to_atomic(view, definition->body, depth)) {
                g_hash_table_insert(view->atomics, (char *)name, (void *)definition);
                return definition;
            }
        }
    }
    return NULL;
}

/* If `name` is a parameter, finds its argument. A parameter's name is its last token. */
static bool find_argument(const struct definition *definition, struct tokens arguments,
                          const char *name, struct tokens *argument) {
    struct tokens parameters = definition->parameters;
    for (size_t at = 0, given = 0; at < parameters.count;) {
        size_t end = tokens_argument_end(parameters, at);
        size_t given_end = tokens_argument_end(arguments, given);
        bool rest = token_is(parameters, end - 1, "...") && strcmp(name, "__VA_ARGS__") == 0;
        if (rest || (token_is_word(parameters, end - 1) && token_is(parameters, end - 1, name))) {
            *argument = tokens_slice(arguments, given, rest ? arguments.count : given_end);
            return true;
        }
        at = end + 1;
        given = given_end + 1;
    }
    return false;
}

static GArray *substitute(const struct definition *definition, const struct token *call,
                          struct tokens arguments) {
    GArray *result = g_array_new(FALSE, FALSE, sizeof(struct token));
    struct tokens body = definition->body, argument;
    for (size_t i = 0; i < body.count && result->len < EXPANSION_LIMIT; i++) {
        struct token token = {body.at[i].text, call->line, call->column,
                              call->borrowed || definition->is_function};
        if (token_is(body, i, "##") && result->len)
            i++; /* "__atomic_##op" is still known by its first part */
        else if (find_argument(definition, arguments, token.text, &argument))
            g_array_append_vals(result, argument.at, argument.count);
        else
            g_array_append_val(result, token);
    }
    return result;
}

struct expansion {
    struct view *view;
    GArray *out;
    GPtrArray *active; /* definitions being expanded */
    unsigned names;
};

/* A plain macro hides its accesses too. Of its variants, the longest hides the most. */
static const struct definition *plain_macro(const struct view *view, const char *name) {
    const struct definition *longest = NULL;
    for (unsigned i = 0; i < view->headers->len; i++)
        for (const struct definition *definition = definitions_in(view, i, name); definition;
             definition = definition->next)
            if (!definition->is_function &&
                (!longest || definition->body.count > longest->body.count))
                longest = definition;
    return longest && !atomic_call_use(name) ? longest : NULL;
}

/* What to put in place of the name at `index`, whose arguments end at `*close`; or NULL. */
static const struct definition *replacement(struct expansion *expansion, struct tokens tokens,
                                            size_t index, size_t *close) {
    if (!token_is_word(tokens, index) || expansion->active->len > NESTING_LIMIT ||
        expansion->names++ > EXPANSION_LIMIT)
        return NULL;
    const char *name = tokens.at[index].text;
    if (is_annotation(name))
        return NULL;
    const struct definition *definition = atomic_definition(expansion->view, name, 0);
    if (!definition)
        definition = plain_macro(expansion->view, name);
    if (!definition || g_ptr_array_find(expansion->active, definition, NULL) ||
        (definition->takes_arguments && !token_is(tokens, index + 1, "(")))
        return NULL;
    *close = definition->takes_arguments ? tokens_closing(tokens, index + 1) : index;
    /* A function on one line shares it with its own heading, which is no call. */
    bool heading = token_is(tokens, *close + 1, "{") || token_is_word(tokens, *close + 1);
    return definition->is_function && heading ? NULL : definition;
}

static void expand(struct expansion *expansion, struct tokens tokens) {
    for (size_t i = 0, close = 0; i < tokens.count && expansion->out->len < EXPANSION_LIMIT; i++) {
        const struct definition *definition = replacement(expansion, tokens, i, &close);
        if (!definition) {
            g_array_append_val(expansion->out, tokens.at[i]);
            continue;
        }
        g_autoptr(GArray) body =
            substitute(definition, &tokens.at[i], tokens_slice(tokens, i + 2, close));
        g_ptr_array_add(expansion->active, (void *)definition);
        expand(expansion, tokens_of(body));
        g_ptr_array_remove_index(expansion->active, expansion->active->len - 1);
        i = close;
    }
}

/* Most statements need no header to be read. */
static bool may_use_definitions(struct tokens statement) {
    for (size_t i = 0; i < statement.count; i++)
        if (token_is_word(statement, i) && !token_is_control(statement, i) &&
            (token_is(statement, i + 1, "(") || g_ascii_isupper(*statement.at[i].text)))
            return true;
    return false;
}

GArray *macros_expand(struct macros *macros, Dwarf_Die *scope, struct source *file,
                      struct tokens statement) {
    GArray *out = g_array_new(FALSE, FALSE, sizeof(struct token));
    if (is_library_source(file->path) || !may_use_definitions(statement))
        return g_array_append_vals(out, statement.at, statement.count);
    g_autoptr(GPtrArray) active = g_ptr_array_new();
    struct expansion expansion = {definitions_view(macros, scope, file), out, active, 0};
    expand(&expansion, statement);
    return out;
}
