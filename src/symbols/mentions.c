/* mentions.c: reads a statement of C, C++ or Rust for the memory that it reads and writes.
 * It knows operands, assignments and calls, and steps over all else. Invariant: every step
 * consumes a token, so any text at all is read to its end. */
#include "symbols/mentions.h"

#include <string.h>

#include "symbols/macros.h"
#include "symbols/operands.h"
#include "symbols/types.h"

enum { NESTING_LIMIT = 64, USE_BOTH = USE_READ | USE_WRITE };

struct reader {
    struct names_in_scope names;
    GArray *mentions;
    bool all_atomic; /* within asm operands, or under "#pragma omp atomic" */
    int nesting;
};

static struct operand read_expression(struct reader *reader, struct tokens tokens);
static struct operand read_operand(struct reader *reader, struct tokens tokens, size_t *at);

static void mention(struct reader *reader, struct operand operand, unsigned use, bool atomic) {
    if (operand.storage == STORAGE_NONE || operand.address || !operand.first)
        return;
    atomic |=
        reader->all_atomic || operand.atomic || (operand.typed && type_is_atomic(&operand.type));
    /* An array's name is only its address, and a wrapper's own accesses have their own lines. */
    if (!atomic && (operand_tag(&operand) == DW_TAG_array_type || operand.first->borrowed))
        return;
    struct mention found = {operand, reader->all_atomic ? USE_BOTH : use, atomic};
    g_array_append_val(reader->mentions, found);
}

static void read_value(struct reader *reader, struct tokens tokens) {
    mention(reader, read_expression(reader, tokens), USE_READ, false);
}

static struct operand follow(struct reader *reader, struct operand pointer) {
    mention(reader, pointer, USE_READ, false);
    return operand_target(pointer);
}

/* The tokens between the bracket at `*at` and its partner, which `*at` moves past. */
static struct tokens take_brackets(struct tokens tokens, size_t *at) {
    size_t open = *at, close = tokens_closing(tokens, open);
    *at = MIN(close + 1, tokens.count);
    return tokens_slice(tokens, open + 1, close);
}

static void read_atomic_call(struct reader *reader, struct tokens arguments, unsigned use,
                             const struct token *first, const struct token *last) {
    size_t end = tokens_argument_end(arguments, 0);
    struct operand object = read_expression(reader, tokens_slice(arguments, 0, end));
    if (object.storage == STORAGE_NONE && !object.first)
        object.first = first;
    bool by_name = use & USE_BY_NAME && !object.address;
    struct operand target = by_name ? operand_target(object) : follow(reader, object);
    object.first = target.first = first;
    object.last = target.last = last;
    if (by_name)
        mention(reader, object, use & USE_BOTH, true);
    mention(reader, target, use & USE_BOTH, true);
    read_value(reader, tokens_slice(arguments, end + 1, arguments.count));
}

/* What a call returns may be a reference or a pointer, to anything. */
static struct operand result_of_call(const struct token *first) {
    return (struct operand){.storage = STORAGE_POINTED, .first = first, .last = first};
}

static struct operand read_method_call(struct reader *reader, struct operand object,
                                       struct tokens tokens, size_t *at) {
    unsigned use = atomic_method_use(tokens.at[(*at)++].text);
    read_value(reader, take_brackets(tokens, at));
    object.last = &tokens.at[*at - 1];
    if (object.typed && type_is_atomic(&object.type))
        mention(reader, object, use ? use : USE_BOTH, true);
    else if (use) /* perhaps an atomic_ref, or a smart pointer to an atomic */
        mention(reader,
                (struct operand){
                    .storage = STORAGE_POINTED, .first = object.first, .last = object.last},
                use, true);
    else
        return result_of_call(object.first);
    return (struct operand){0};
}

static struct operand read_postfixes(struct reader *reader, struct operand operand,
                                     struct tokens tokens, size_t *at) {
    for (;;) {
        bool arrow = token_is(tokens, *at, "->");
        if ((arrow || token_is(tokens, *at, ".")) && token_is_word(tokens, *at + 1)) {
            /* Rust's dot follows references by itself. */
            if (arrow || operand_tag(&operand) == DW_TAG_pointer_type)
                operand = follow(reader, operand);
            ++*at;
            operand = token_is(tokens, *at + 1, "(")
                          ? read_method_call(reader, operand, tokens, at)
                          : operand_member(&reader->names, operand, &tokens.at[(*at)++]);
        } else if (token_is(tokens, *at, "[")) {
            read_value(reader, take_brackets(tokens, at));
            operand = follow(reader, operand);
            operand.held &= operand.member != NULL; /* else the pointer may be to a row of them */
            operand.last = &tokens.at[*at - 1];
        } else if (token_is(tokens, *at, "(") && operand.storage != STORAGE_NONE) {
            if (operand.typed)
                mention(reader, operand, USE_READ, false);
            read_value(reader, take_brackets(tokens, at));
            operand = result_of_call(operand.first);
        } else if (token_is(tokens, *at, "++") || token_is(tokens, *at, "--")) {
            operand.last = &tokens.at[(*at)++];
            mention(reader, operand, USE_BOTH, false);
            operand.storage = STORAGE_NONE;
        } else {
            return operand;
        }
    }
}

/* `inside` was in parentheses, and `next` follows them. */
static bool is_cast(struct tokens inside, struct tokens tokens, size_t next) {
    if (!token_is_word(inside, 0) || next >= tokens.count)
        return false;
    return token_is(inside, inside.count - 1, "*") ||
           (token_is_word(inside, inside.count - 1) && token_is_word(tokens, next) &&
            !token_is(tokens, next, "as"));
}

static struct operand cast(struct reader *reader, struct operand operand, struct tokens type) {
    if (!operand.address) {
        mention(reader, operand, USE_READ, false);
        operand = (struct operand){.first = operand.first, .last = operand.last};
    }
    for (size_t i = 0; i < type.count; i++) {
        operand.atomic |= token_is(type, i, "volatile") || token_is(type, i, "_Atomic") ||
                          g_str_has_prefix(type.at[i].text, "atomic");
        if (token_is_word(type, i))
            operand.cast = type.at[i].text;
    }
    return operand;
}

static struct operand read_parentheses(struct reader *reader, struct tokens tokens, size_t *at) {
    struct tokens inside = take_brackets(tokens, at);
    if (is_cast(inside, tokens, *at))
        return cast(reader, read_operand(reader, tokens, at), inside);
    return read_postfixes(reader, read_expression(reader, inside), tokens, at);
}

/* static_cast<T>(x) and its kin. */
static struct operand read_named_cast(struct reader *reader, struct tokens tokens, size_t *at) {
    size_t start = *at;
    while (*at < tokens.count && !(token_is(tokens, *at, "(") && token_is(tokens, *at - 1, ">")))
        ++*at;
    struct tokens type = tokens_slice(tokens, start, *at);
    struct operand operand = read_expression(reader, take_brackets(tokens, at));
    return read_postfixes(reader, cast(reader, operand, type), tokens, at);
}

static void read_asm(struct reader *reader, struct tokens tokens, size_t *at) {
    while (token_is_word(tokens, *at))
        ++*at;
    bool before = reader->all_atomic;
    reader->all_atomic = true;
    read_value(reader, take_brackets(tokens, at));
    reader->all_atomic = before;
}

static struct operand read_word(struct reader *reader, struct tokens tokens, size_t *at) {
    static const char *const unevaluated[] = {"sizeof",   "typeof",   "__typeof", "__typeof__",
                                              "decltype", "_Alignof", "offsetof", NULL};
    static const char *const prefixes[] = {"return", "else",  "do",  "case",          "unsafe",
                                           "match",  "throw", "mut", "__extension__", NULL};
    static const char *const types[] = {
        "void",   "bool",  "char",  "short",    "int",      "long",    "unsigned",    "float",
        "double", "const", "auto",  "volatile", "static",   "struct",  "let",         "true",
        "false",  "NULL",  "break", "as",       "continue", "nullptr", "__auto_type", NULL};
    const struct token *first = &tokens.at[*at];
    while (token_is(tokens, *at + 1, "::") && token_is_word(tokens, *at + 2))
        *at += 2;
    size_t word = (*at)++;
    const struct token *name = &tokens.at[word];
    bool called = token_is(tokens, *at, "(");
    unsigned use = called ? atomic_call_use(name->text) : 0;

    if (token_is_asm(tokens, word)) {
        read_asm(reader, tokens, at);
    } else if (called && token_is_any(tokens, word, unevaluated)) {
        take_brackets(tokens, at);
    } else if (token_is_control(tokens, word) || token_is_any(tokens, word, prefixes)) {
        if (called && token_is_control(tokens, word))
            read_value(reader, take_brackets(tokens, at));
        return read_operand(reader, tokens, at);
    } else if (g_str_has_suffix(name->text, "_cast") && token_is(tokens, *at, "<")) {
        return read_named_cast(reader, tokens, at);
    } else if (use) {
        struct tokens arguments = take_brackets(tokens, at);
        read_atomic_call(reader, arguments, use, first, &tokens.at[*at - 1]);
        return read_postfixes(reader, (struct operand){.first = first, .last = first}, tokens, at);
    } else if (!token_is_any(tokens, word, types)) {
        return read_postfixes(reader, operand_named(&reader->names, name), tokens, at);
    }
    return (struct operand){0};
}

static struct operand read_prefixed(struct reader *reader, struct tokens tokens, size_t *at) {
    const struct token *prefix = &tokens.at[(*at)++];
    struct operand operand = read_operand(reader, tokens, at);
    if (*prefix->text == '*') {
        operand = follow(reader, operand);
    } else if (strcmp(prefix->text, "&") == 0) {
        operand.address = true;
    } else if (strcmp(prefix->text, "++") == 0 || strcmp(prefix->text, "--") == 0) {
        operand.first = prefix;
        mention(reader, operand, USE_BOTH, false);
        operand.storage = STORAGE_NONE;
    }
    if (operand.first)
        operand.first = prefix;
    return operand;
}

/* Any punctuation counts as a prefix operator, which is how it is stepped over. */
static struct operand read_operand(struct reader *reader, struct tokens tokens, size_t *at) {
    struct operand operand = {0};
    if (*at >= tokens.count)
        return operand;
    char opening = *tokens.at[*at].text;
    reader->all_atomic |= token_is(tokens, *at, TOKEN_OMP_ATOMIC);
    if (++reader->nesting > NESTING_LIMIT || g_ascii_isdigit(opening) || strchr("\"';{},", opening))
        ++*at;
    else if (opening == '(')
        operand = read_parentheses(reader, tokens, at);
    else if (token_is_word(tokens, *at))
        operand = read_word(reader, tokens, at);
    else
        operand = read_prefixed(reader, tokens, at);
    reader->nesting--;
    return operand;
}

static unsigned assignment_use(struct tokens tokens, size_t at) {
    static const char *const updates[] = {
        "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", NULL};
    return token_is(tokens, at, "=") ? USE_WRITE : token_is_any(tokens, at, updates) ? USE_BOTH : 0;
}

/* A lone operand is returned unmentioned, since the caller knows how it is used. */
static struct operand read_expression(struct reader *reader, struct tokens tokens) {
    for (size_t at = 0; at < tokens.count;) {
        size_t start = at;
        struct operand operand = read_operand(reader, tokens, &at);
        if (start == 0 && at >= tokens.count)
            return operand;
        unsigned use = assignment_use(tokens, at);
        if (use)
            operand.last = &tokens.at[at];
        mention(reader, operand, use ? use : USE_READ, false);
        bool ended = strchr(";{},", *tokens.at[at - 1].text);
        if (at < tokens.count && !ended && g_ascii_ispunct(*tokens.at[at].text) &&
            !strchr("(_#", *tokens.at[at].text))
            at++; /* a binary operator */
    }
    return (struct operand){0};
}

GArray *mentions_find(struct tokens statement, struct units *units, GArray *scopes) {
    struct reader reader = {.names = {units, scopes},
                            .mentions = g_array_new(FALSE, FALSE, sizeof(struct mention))};
    read_value(&reader, statement);
    return reader.mentions;
}
