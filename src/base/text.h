/* text.h: appends to a GString without printf, for output that has a line for each event. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

static inline void text_add_bytes(GString *text, const char *bytes, size_t size) {
    if (G_UNLIKELY(text->len + size >= text->allocated_len)) {
        g_string_append_len(text, bytes, (gssize)size);
        return;
    }
    memcpy(text->str + text->len, bytes, size);
    text->str[text->len += size] = '\0';
}

static inline void text_add(GString *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

/* With zeros in front, up to `digits`, which is at most 20. */
static inline void text_add_digits(GString *text, uint64_t number, unsigned base, unsigned digits) {
    char buffer[sizeof "18446744073709551615"], *end = buffer + sizeof buffer, *at = end;
    for (; number || at > end - digits; number /= base)
        *--at = "0123456789abcdef"[number % base];
    text_add_bytes(text, at, end - at);
}

/* Each appends `before` and then the number. */
static inline void text_add_decimal(GString *text, const char *before, uint64_t number) {
    text_add(text, before);
    text_add_digits(text, number, 10, 1);
}

static inline void text_add_hex(GString *text, const char *before, uint64_t number) {
    text_add(text, before);
    text_add_digits(text, number, 16, 1);
}

/* 1234 is "1.234". */
static inline void text_add_thousandths(GString *text, const char *before, uint64_t number) {
    text_add_decimal(text, before, number / 1000);
    text_add(text, ".");
    text_add_digits(text, number % 1000, 10, 3);
}

static inline void text_write(GString *text, FILE *out) {
    fwrite(text->str, 1, text->len, out);
    g_string_truncate(text, 0);
}

static inline void text_write_if_long(GString *text, FILE *out) {
    if (text->len >= 1 << 16)
        text_write(text, out);
}

#endif
