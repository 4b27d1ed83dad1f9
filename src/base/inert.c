/* inert.c: escapes text. Invariant: the result is valid UTF-8, on one line, with no controls. */
#include "base/inert.h"

#include <glib.h>

char *inert_text(const char *bytes, size_t size) {
    GString *text = g_string_sized_new(size);
    for (const char *at = bytes, *end = bytes + size; at < end;) {
        gunichar character = g_utf8_get_char_validated(at, end - at);
        if (g_unichar_validate(character) && g_unichar_isprint(character)) {
            g_string_append_unichar(text, character);
            at = g_utf8_next_char(at);
        } else {
            g_string_append_printf(text, "\\x%02x", (guchar)*at++);
        }
    }
    return g_string_free(text, FALSE);
}
