/* statements.c: reads the source around a place. */
#include "symbols/statements.h"

#include "symbols/internal.h"

enum { FRAMES_SEARCHED = 32 };

static bool is_at_or_after(const struct symbol_frame *frame, const struct token *token) {
    return frame->line > token->line ||
           (frame->line == token->line && frame->column >= token->column);
}

bool symbols_is_test(struct symbols *symbols, const struct symbol_frame *frame) {
    struct source *source =
        frame && frame->file ? sources_get(symbols->sources, frame->file) : NULL;
    struct tokens tokens = source ? source_statements(source, frame->line) : (struct tokens){0};
    for (size_t i = 0; i < tokens.count; i++) {
        if (!token_is_control(tokens, i) || !is_at_or_after(frame, &tokens.at[i]))
            continue;
        size_t after = tokens_closing(tokens, i + 1) + 1;
        if (after >= tokens.count || !is_at_or_after(frame, &tokens.at[after]))
            return true;
    }
    return false;
}

static bool file_may_fence(struct symbols *symbols, const char *path) {
    static const char *const words[] = {"fence", "barrier", "__sync_synchronize", "mb(", "asm"};
    if (!path || is_library_source(path) || g_str_has_suffix(path, ">")) /* "<built-in>" */
        return false;
    const struct source *source = sources_get(symbols->sources, path);
    for (guint i = 0; source && i < source->lines->len; i++)
        for (size_t j = 0; j < G_N_ELEMENTS(words); j++)
            if (strcasestr(source->lines->pdata[i], words[j]))
                return true;
    return !source;
}

static bool unit_may_fence(struct symbols *symbols, Dwarf_Die *within) {
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    if (!dwarf_diecu(within, &unit, NULL, NULL) || dwarf_getsrcfiles(&unit, &files, &count) != 0)
        return true;
    for (size_t i = 0; i < count; i++) {
        const char *file = dwarf_filesrc(files, i, NULL, NULL);
        if (g_strcmp0(file, "???") != 0 &&
            file_may_fence(symbols, symbols_path(symbols, within, file)))
            return true;
    }
    return false;
}

bool symbols_may_fence(struct symbols *symbols, const struct frame *stack) {
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    for (int depth = 0; stack && depth < FRAMES_SEARCHED; stack = stack->caller, depth++) {
        const struct site *site = (const struct site *)symbols_site(symbols, stack->place);
        if (site->shown.kind == CODE_SYSTEM && !g_hash_table_size(units))
            return true;
        if (site->shown.kind != CODE_ORDINARY)
            continue;
        Dwarf_Die *scope = site->scopes->len ? &g_array_index(site->scopes, Dwarf_Die, 0) : NULL;
        if (!scope || (g_hash_table_add(units, scope->cu) && unit_may_fence(symbols, scope)))
            return true;
    }
    return !g_hash_table_size(units);
}
