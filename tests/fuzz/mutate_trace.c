/* mutate_trace.c: damage at each of a trace's three layers: its events, their code and the file. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "trace/codec.h"
#include "trace/file.h"
#include "trace/reader.h"

enum { EVENTS_MAX = 2048, EDITS_MAX = 4, TEXT_MAX = 256, SHORT_STREAK = 64 };

/* Text is apart, since the kind may change and its pointer shares a place with other fields. */
struct held_event {
    struct event event;
    uint16_t text_size;
    char text[TEXT_MAX];
};

struct mutation {
    GArray *events; /* struct held_event */
    GRand *random;
};

static guint below(const struct mutation *mutation, guint count) {
    return g_rand_int_range(mutation->random, 0, (gint32)count);
}

static struct held_event *any_event(const struct mutation *mutation) {
    return &g_array_index(mutation->events, struct held_event,
                          below(mutation, mutation->events->len));
}

static void hold(void *context, const struct event *events, size_t count) {
    GArray *all = context;
    for (size_t i = 0; i < count && all->len < EVENTS_MAX; i++) {
        struct held_event held = {.event = events[i]};
        if (event_info(held.event.kind)->traits & TRAIT_TEXT) {
            held.text_size = MIN(held.event.size, TEXT_MAX);
            memcpy(held.text, g_steal_pointer(&held.event.text), held.text_size);
        }
        g_array_append_val(all, held);
    }
}

#define FIELD(name) \
    { offsetof(struct event, name), sizeof((struct event){0}).name }

/* Another event's value makes sense far more often than a random one does. */
static void change_field(const struct mutation *mutation, struct event *event) {
    static const struct {
        size_t offset, size;
    } fields[] = {FIELD(kind),
                  FIELD(flags),
                  FIELD(size),
                  FIELD(process),
                  FIELD(thread),
                  FIELD(stack),
                  FIELD(position),
                  FIELD(object),
                  FIELD(arg),
                  FIELD(earlier.position),
                  FIELD(earlier.thread),
                  FIELD(earlier.stack),
                  FIELD(earlier.flags)};
    guint which = below(mutation, G_N_ELEMENTS(fields));
    uint8_t *field = (uint8_t *)event + fields[which].offset;
    if (below(mutation, 2))
        memmove(field, (uint8_t *)&any_event(mutation)->event + fields[which].offset,
                fields[which].size);
    else if (below(mutation, 8))
        LLVMFuzzerMutate(field, fields[which].size, fields[which].size);
    else
        memset(field, below(mutation, 2) ? UINT8_MAX : 0, fields[which].size);
}

static void edit(const struct mutation *mutation) {
    GArray *events = mutation->events;
    guint at = below(mutation, events->len);
    struct held_event *held = &g_array_index(events, struct held_event, at), copy = *held;
    switch (below(mutation, 8)) {
    case 0:
        g_array_remove_index(events, at);
        break;
    case 1:
        g_array_remove_range(events, at, below(mutation, events->len - at) + 1);
        break;
    case 2:
        g_array_insert_val(events, below(mutation, events->len), copy);
        break;
    case 3:
        held->text_size = LLVMFuzzerMutate((uint8_t *)held->text, held->text_size, TEXT_MAX);
        break;
    default:
        change_field(mutation, &held->event);
    }
}

static void encode(struct encoder *encoder, struct held_event *held) {
    const struct event_info *info = event_info(held->event.kind);
    /* So that no file is found, and the time goes to our code rather than to libdw's. */
    for (size_t i = 0; held->event.kind == EV_MODULE && i < held->text_size; i++)
        held->text[i] = held->text[i] == '/' ? '_' : held->text[i];
    if (info->traits & TRAIT_TEXT) {
        held->event.text = held->text;
        held->event.size = held->text_size;
    }
    if (held->event.kind == EV_STREAK && held->event.arg <= STREAK_MAX)
        held->event.arg %= SHORT_STREAK; /* a long one only takes longer */
    if (info->name)
        encoder_add(encoder, &held->event, 1);
}

static ssize_t write_trace(const struct encoder *encoder, enum level level, uint8_t *data,
                           size_t size_max) {
    int file = memfd_create("mutated", MFD_CLOEXEC);
    struct trace_file *trace = trace_file_new(dup(file), level, 0);
    trace_file_add(trace, encoder->bytes, encoder->size, true);
    trace_file_close(trace);
    ssize_t size = pread(file, data, size_max, 0);
    close(file);
    return size;
}

size_t mutate_trace(uint8_t *data, size_t size, size_t size_max, unsigned seed) {
    static struct encoder encoder;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct held_event));
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct mutation mutation = {events, random};
    struct trace_summary summary;
    if (!trace_read(file_of(data, size), (struct event_sink){hold, events}, &summary, NULL))
        return LLVMFuzzerMutate(data, size, size_max);
    for (guint edits = 1 + below(&mutation, EDITS_MAX); edits > 0 && events->len > 0; edits--)
        edit(&mutation);
    encoder_reset(&encoder);
    for (guint i = 0; i < events->len; i++)
        encode(&encoder, &g_array_index(events, struct held_event, i));
    if (below(&mutation, 8) == 0)
        encoder.size = LLVMFuzzerMutate(encoder.bytes, encoder.size, encoder.size + TEXT_MAX);
    size = write_trace(&encoder, summary.level, data, size_max);
    return below(&mutation, 16) == 0 ? LLVMFuzzerMutate(data, size, size_max) : size;
}
