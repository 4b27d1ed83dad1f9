/* macros.c: sees through the macros and small functions with which programs wrap their atomics.
 * Which branch of an #if was compiled is unknown, so a name is atomic if any definition is. */
#include "symbols/macros.h"

#include <string.h>

#include "symbols/names.h"
#include "symbols/units.h"

enum {
    WRAPPER_TOKENS = 80, /* a longer function is not a mere wrapper */
    NESTING_LIMIT = 12,
    EXPANSION_LIMIT = 4000,
    HEADER_LIMIT = 1500,
};

struct definition {
    struct tokens parameters, body;
    bool takes_arguments, is_function;
    const struct definition *next; /* of the same name in the same file */
};

struct header {
    GHashTable *definitions; /* name -> struct definition */
    GPtrArray *includes;     /* their names as written */
};

/* What one compilation unit can see. */
struct view {
    GPtrArray *headers;
    GHashTable *seen;    /* set of struct source */
    GPtrArray *folders;  /* where includes are sought */
    GHashTable *sought;  /* set of the names that have been */
    GHashTable *atomics; /* name -> its definition that leads to an atomic, or NULL */
};

struct macros {
    struct sources *sources;
    GHashTable *headers; /* struct source -> struct header */
    GHashTable *views;   /* Dwarf_CU -> struct view */
    GPtrArray *definitions;
};

static bool is_builtin(const char *name) {
    static const char *const prefixes[] = {"__atomic_", "__c11_atomic_", "__sync_", NULL};
    return name_starts_with_any(name, prefixes);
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

static void define(struct macros *macros, struct header *header, const char *name,
                   struct definition definition) {
    definition.next = g_hash_table_lookup(header->definitions, name);
    struct definition *kept = g_memdup2(&definition, sizeof definition);
    g_ptr_array_add(macros->definitions, kept);
    g_hash_table_insert(header->definitions, (char *)name, kept);
}

static void read_directive(struct macros *macros, struct header *header, struct source *source,
                           struct tokens directive) {
    if (directive.count < 3)
        return;
    const struct token *name = &directive.at[2];
    if (token_is(directive, 1, "include") && strchr("\"<", *name->text)) {
        const char *path = (char *)source->lines->pdata[name->line - 1] + name->column;
        g_ptr_array_add(header->includes, g_strndup(path, strcspn(path, "\">")));
    } else if (token_is(directive, 1, "define")) {
        struct definition macro = {.takes_arguments =
                                       token_is(directive, 3, "(") &&
                                       name[1].column == name->column + strlen(name->text)};
        size_t close = macro.takes_arguments ? tokens_closing(directive, 3) : 2;
        macro.parameters = tokens_slice(directive, 4, close);
        macro.body = tokens_slice(directive, close + 1, directive.count);
        define(macros, header, name->text, macro);
    }
}

/* `code` opens with a name and "(". */
static void read_function(struct macros *macros, struct header *header, struct tokens code) {
    size_t close = tokens_closing(code, 1), open = close + 1;
    while (token_is_word(code, open))
        open++;
    size_t end = token_is(code, open, "{") ? tokens_closing(code, open) : code.count;
    if (end < code.count)
        define(macros, header, code.at->text,
               (struct definition){.parameters = tokens_slice(code, 2, close),
                                   .body = tokens_slice(code, open + 1, end),
                                   .takes_arguments = true,
                                   .is_function = true});
}

static struct header *header_of(struct macros *macros, struct source *source) {
    struct header *header = g_hash_table_lookup(macros->headers, source);
    if (header)
        return header;
    header = g_new(struct header, 1);
    header->definitions = g_hash_table_new(g_str_hash, g_str_equal);
    header->includes = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_insert(macros->headers, source, header);

    source_tokenize(source);
    struct tokens directives = tokens_of(source->directives), code = tokens_of(source->code);
    for (size_t start = 0, i = 0; i < directives.count; i++) {
        if (token_is(directives, i, "\n")) {
            read_directive(macros, header, source, tokens_slice(directives, start, i));
            start = i + 1;
        }
    }
    for (size_t i = 0; i < code.count; i++)
        if (token_is(code, i + 1, "(") && token_is_word(code, i) && !token_is_control(code, i))
            read_function(macros, header, tokens_slice(code, i, i + WRAPPER_TOKENS));
    return header;
}

static void header_free(void *data) {
    struct header *header = data;
    g_hash_table_unref(header->definitions);
    g_ptr_array_unref(header->includes);
    g_free(header);
}

static void view_free(void *data) {
    struct view *view = data;
    g_ptr_array_unref(view->headers);
    g_hash_table_unref(view->seen);
    g_ptr_array_unref(view->folders);
    g_hash_table_unref(view->sought);
    g_hash_table_unref(view->atomics);
    g_free(view);
}

struct macros *macros_new(struct sources *sources) {
    struct macros *macros = g_new(struct macros, 1);
    *macros = (struct macros){sources, g_hash_table_new_full(NULL, NULL, NULL, header_free),
                              g_hash_table_new_full(NULL, NULL, NULL, view_free),
                              g_ptr_array_new_with_free_func(g_free)};
    return macros;
}

void macros_free(struct macros *macros) {
    g_hash_table_unref(macros->views);
    g_hash_table_unref(macros->headers);
    g_ptr_array_unref(macros->definitions);
    g_free(macros);
}

/* The system's headers are large, and name their atomics plainly. */
static struct source *own_source(struct macros *macros, const char *folder, const char *name) {
    g_autofree char *base = g_canonicalize_filename(folder, NULL);
    g_autofree char *path = g_canonicalize_filename(name, base);
    return is_library_source(path) ? NULL : sources_get(macros->sources, path);
}

static void see(struct macros *macros, struct view *view, struct source *source) {
    if (!source || view->headers->len >= HEADER_LIMIT || !g_hash_table_add(view->seen, source))
        return;
    struct header *header = header_of(macros, source);
    g_ptr_array_add(view->headers, header);
    g_autofree char *beside = g_path_get_dirname(source->path);
    for (unsigned i = 0; i < header->includes->len; i++) {
        char *name = header->includes->pdata[i];
        struct source *included = own_source(macros, beside, name);
        if (!included && g_hash_table_add(view->sought, name))
            for (unsigned j = 0; !included && j < view->folders->len; j++)
                included = own_source(macros, view->folders->pdata[j], name);
        see(macros, view, included);
    }
}

static void add_folder(struct view *view, const char *base, const char *name) {
    char *folder = g_canonicalize_filename(name, base);
    g_autofree char *inside = g_strconcat(folder, "/", NULL);
    if (is_library_source(inside) ||
        g_ptr_array_find_with_equal_func(view->folders, folder, g_str_equal, NULL))
        g_free(folder);
    else
        g_ptr_array_add(view->folders, folder);
}

/* DWARF records no -I flags, nor a header that holds only macros. So includes are sought in the
 * folders that it does name, in their parents, and in an "include" beside or within them. */
static void see_unit(struct macros *macros, struct view *view, Dwarf_Die *scope) {
    static const char *const nearby[] = {".", "..", "include", "../include"};
    Dwarf_Die root;
    Dwarf_Files *files = NULL;
    const char *const *folders = NULL;
    size_t file_count = 0, folder_count = 0;
    if (!dwarf_diecu(scope, &root, NULL, NULL) || dwarf_getsrcfiles(&root, &files, &file_count) ||
        dwarf_getsrcdirs(files, &folders, &folder_count))
        return;
    g_autofree char *base = g_canonicalize_filename(die_folder(scope) ?: ".", NULL);
    for (size_t i = 0; i < MIN(folder_count, HEADER_LIMIT); i++) {
        g_autofree char *folder = g_canonicalize_filename(folders[i] ?: ".", base);
        for (size_t j = 0; j < G_N_ELEMENTS(nearby) && !is_library_source(folder); j++)
            add_folder(view, folder, nearby[j]);
    }
    for (size_t i = 0; i < file_count; i++)
        see(macros, view, own_source(macros, base, dwarf_filesrc(files, i, NULL, NULL) ?: "."));
}

static struct view *view_of(struct macros *macros, Dwarf_Die *scope, struct source *file) {
    struct view *view = g_hash_table_lookup(macros->views, scope->cu);
    if (!view) {
        view = g_new(struct view, 1);
        *view = (struct view){
            g_ptr_array_new(), g_hash_table_new(NULL, NULL), g_ptr_array_new_with_free_func(g_free),
            g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal)};
        g_hash_table_insert(macros->views, scope->cu, view);
        see_unit(macros, view, scope);
    }
    see(macros, view, file);
    return view;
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
        is_builtin(name))
        return known;
    g_hash_table_insert(view->atomics, (char *)name, NULL); /* ends a recursive definition */
    for (unsigned i = 0; i < view->headers->len; i++) {
        const struct header *header = view->headers->pdata[i];
        for (const struct definition *definition = g_hash_table_lookup(header->definitions, name);
             definition; definition = definition->next) {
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
    unsigned calls;
};

static void expand(struct expansion *expansion, struct tokens tokens) {
    for (size_t i = 0; i < tokens.count && expansion->out->len < EXPANSION_LIMIT; i++) {
        const struct definition *definition =
            token_is_word(tokens, i) ? atomic_definition(expansion->view, tokens.at[i].text, 0)
                                     : NULL;
        if (!definition || (definition->takes_arguments && !token_is(tokens, i + 1, "(")) ||
            expansion->active->len > NESTING_LIMIT || expansion->calls++ > EXPANSION_LIMIT ||
            g_ptr_array_find(expansion->active, definition, NULL)) {
            g_array_append_val(expansion->out, tokens.at[i]);
            continue;
        }
        size_t close = definition->takes_arguments ? tokens_closing(tokens, i + 1) : i;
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
    struct expansion expansion = {view_of(macros, scope, file), out, active, 0};
    expand(&expansion, statement);
    return out;
}
