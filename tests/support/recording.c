/* recording.c: keeps events in memory. */
#include "support/recording.h"

GArray *recording_new(void) {
    return g_array_new(false, false, sizeof(struct event));
}

static void keep(void *recording, const struct event *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct event event = events[i];
        if (event_info(event.kind)->traits & TRAIT_TEXT)
            event.text = g_memdup2(event.text, event.size + 1);
        g_array_append_val(recording, event);
    }
}

struct event_sink recording_sink(GArray *recording) {
    return (struct event_sink){keep, recording};
}

GArray *recording_select(const GArray *recording, uint8_t kind) {
    GArray *selection = recording_new();
    for (guint i = 0; i < recording->len; i++)
        if (recorded(recording, i)->kind == kind)
            g_array_append_vals(selection, recorded(recording, i), 1);
    return selection;
}
