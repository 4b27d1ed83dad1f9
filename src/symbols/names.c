/* names.c: makes the names found in binaries and traces fit to read. Accepts any bytes. */
#include "symbols/names.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <string.h>

bool name_starts_with_any(const char *text, const char *const *prefixes) {
    for (; text && *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return true;
    return false;
}

bool name_contains_any(const char *text, const char *const *parts) {
    for (; text && *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

const char *name_of_file(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void cut_at_any(char *name, const char *const *marks) {
    for (; *marks; marks++) {
        char *found = *name ? strstr(name + 1, *marks) : NULL;
        if (found)
            *found = '\0';
    }
}

char *name_demangle(const char *symbol) {
    static const char *const suffixes[] = {"@",           ".llvm.",     ".isra.",
                                           ".part.",      ".constprop", ".lto_priv.",
                                           ".localalias", ".cold",      NULL};
    char *bare = g_strdup(symbol);
    cut_at_any(bare, suffixes);
    /* Tries Rust first, and leaves out its hashes unless asked to be verbose. */
    char *demangled = cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    if (!demangled)
        return bare;
    g_free(bare);
    return demangled;
}

char *name_of_libc_routine(const char *symbol) {
    static const char *const prefixes[] = {"__GI_",     "__libc_", "__isoc99_",
                                           "__isoc23_", "_IO_",    "__"};
    static const char *const variants[] = {"@",     ".",    "_chk",  "_avx", "_evex",
                                           "_erms", "_sse", "_ssse", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(symbol, prefixes[i]))
            symbol += strlen(prefixes[i]);
    char *name = g_strdup(symbol);
    cut_at_any(name, variants);
    return name;
}

/* How many characters at `at` spell an operator, whose brackets do not nest. */
static size_t operator_length(const char *at) {
    if (!g_str_has_prefix(at, "operator"))
        return 0;
    size_t length = strlen("operator");
    if (g_str_has_prefix(at + length, "()"))
        return length + 2;
    if (at[length] == ' ')
        return length + 1;
    return length + strspn(at + length, "<>=-");
}

/* gcc calls a lambda's type "{lambda#1}", and clang "$_0" or "'lambda'". */
static void name_lambda(GString *name) {
    static const char *const types[] = {"{lambda", "$_", "'lambda", NULL};
    static const char call[] = "::operator()";
    if (!g_str_has_suffix(name->str, call))
        return;
    const char *scope = g_strrstr_len(name->str, (gssize)(name->len - strlen(call)), "::");
    size_t start = scope ? scope + 2 - name->str : 0;
    if (name_starts_with_any(name->str + start, types))
        g_string_append(g_string_truncate(name, start), "{lambda}");
}

char *name_abbreviate(const char *function) {
    static const char anonymous[] = "(anonymous namespace)::";
    GString *name = g_string_new(NULL);
    unsigned depth = 0;
    /* Rust's "<Type as Trait>::method" has nothing else to show. */
    for (const char *at = *function == '<' ? "" : function; *at; at++) {
        size_t spelled = operator_length(at);
        if (spelled) {
            g_string_append_len(name, at, depth ? 0 : (gssize)spelled);
            at += spelled - 1;
        } else if (g_str_has_prefix(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (*at == '<' || *at == '(') {
            if (!depth++ && g_str_has_suffix(name->str, "::"))
                g_string_truncate(name, name->len - 2);
        } else if (depth) {
            depth -= *at == ')' || (*at == '>' && at[-1] != '-');
        } else if (*at != ' ') {
            g_string_append_c(name, *at);
        } else if (at[1] == '&' || g_str_has_prefix(at, " const") ||
                   g_str_has_prefix(at, " volatile")) {
            at += strcspn(at + 1, " :");
        } else if (at[1] != '<') {
            g_string_truncate(name, 0); /* that was the return type */
        }
    }
    name_lambda(name);
    if (!name->len)
        g_string_assign(name, function);
    return g_string_free(name, FALSE);
}
