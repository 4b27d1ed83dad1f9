/* decode.c: the reverse of encode.c, for bytes that anyone may have written.
 * Invariant: a read past the end yields 0 and is remembered, and is checked once for each event. */
#include "trace/codec.h"

struct input {
    const uint8_t *at, *end;
    bool overrun;
};

static inline uint8_t get_byte(struct input *in) {
    if (G_LIKELY(in->at < in->end))
        return *in->at++;
    in->overrun = true;
    return 0;
}

static inline uint64_t get_number(struct input *in) {
    uint8_t byte = get_byte(in);
    uint64_t number = byte & 0x7f;
    for (unsigned shift = 7; byte & 0x80 && shift < 64; shift += 7) {
        byte = get_byte(in);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

static inline uint64_t unzigzag(uint64_t number) {
    return number >> 1 ^ -(number & 1);
}

static inline uint64_t get_signed(struct input *in) {
    return unzigzag(get_number(in));
}

static inline struct site_key get_site_key(struct input *in, const struct model *model) {
    struct site_key key = {0};
    key.kind = get_byte(in);
    key.flags = get_byte(in);
    key.size = get_number(in);
    key.process = get_number(in);
    uint64_t stack = get_number(in);
    key.stack = stack ? model->stack + unzigzag(stack - 1) : 0;
    if (key.kind == EV_HANDOVER) {
        key.earlier_stack = get_number(in);
        key.earlier_flags = get_number(in);
    }
    return key;
}

static inline uint64_t get_value(struct input *in, const struct model *model, unsigned source,
                                 uint64_t at_site, uint64_t in_thread) {
    source &= SOURCE_MASK;
    if (source == FROM_SITE)
        return at_site;
    if (source == FROM_THREAD)
        return in_thread;
    return source == FROM_CACHE ? model->values[get_byte(in)] : at_site + get_signed(in);
}

static inline void get_fields(struct input *in, struct model *model, struct site *site,
                              struct event *event) {
    struct thread_model *thread = model_thread(model, site->key.process, model->thread);
    uint8_t recipe = site->recipe;
    site->object = get_value(in, model, recipe, site->object, thread->object);
    site->arg = get_value(in, model, recipe >> RECIPE_ARG_SHIFT, site->arg, thread->object);
    if (recipe & RECIPE_STEP)
        site->step = get_signed(in);
    *event = (struct event){.kind = site->key.kind,
                            .flags = site->key.flags,
                            .size = site->key.size,
                            .process = site->key.process,
                            .thread = model->thread,
                            .stack = site->key.stack,
                            .position = thread->position + site->step,
                            .object = site->object,
                            .arg = site->arg};
    if (site->key.kind == EV_HANDOVER) {
        if (recipe & RECIPE_EARLIER_THREAD)
            site->earlier_thread = get_number(in);
        if (recipe & RECIPE_EARLIER_STEP)
            site->earlier_step += get_signed(in);
        event->earlier.thread = site->earlier_thread;
        event->earlier.stack = site->key.earlier_stack;
        event->earlier.flags = site->key.earlier_flags;
        event->earlier.position =
            model_thread(model, site->key.process, site->earlier_thread)->position +
            site->earlier_step;
    } else if (G_UNLIKELY(site->traits & TRAIT_DEFINITION)) {
        event->stack = site->defined_stack += get_signed(in);
        event->thread = event->position = 0;
        if (event->kind == EV_TIME)
            event->object *= NANOSECONDS_PER_MS;
    }
    model_learn(model, site, thread);
}

static bool take_text(struct input *in, struct batch *batch) {
    uint64_t pairs = get_number(in), rest = get_number(in);
    if (in->overrun || pairs > EVENT_TEXT_MAX / 2 || rest > EVENT_TEXT_MAX - 2 * pairs ||
        pairs + rest > (size_t)(in->end - in->at))
        return false;
    for (size_t digit = 0; digit < 2 * pairs; digit++)
        batch->text[digit] = "0123456789abcdef"[in->at[digit / 2] >> (digit % 2 ? 0 : 4) & 15];
    memcpy(batch->text + 2 * pairs, in->at + pairs, rest);
    in->at += pairs + rest;
    batch_next(batch)->size = 2 * pairs + rest;
    batch_commit_text(batch);
    return true;
}

const char *decode_chunk(struct model *model, const uint8_t *bytes, size_t size,
                         struct batch *batch) {
    static const char cut_short[] = "an event is cut short";
    struct input in = {bytes, bytes + size, false};
    uint64_t streaks = 0;
    while (in.at < in.end) {
        uint64_t token = get_number(&in);
        struct site *site;
        if (token == TOKEN_THREAD) {
            model->thread = get_number(&in);
            continue;
        }
        if (G_UNLIKELY(token == TOKEN_NEW_SITE)) {
            struct site_key key = get_site_key(&in, model);
            if (!event_info(key.kind)->name)
                return "an event is of a kind that this version does not know";
            if (model->site_count == MODEL_SITES)
                return "a chunk has too many sites";
            site = model_add_site(model, &key);
        } else if ((token - TOKEN_SITES) / 2 < model->site_count) {
            site = &model->sites[(token - TOKEN_SITES) / 2];
        } else {
            return "an event refers to a site that is not defined";
        }
        _Static_assert(TOKEN_NEW_SITE % 2 == 1 && TOKEN_SITES % 2 == 0, "odd: a recipe follows");
        if (token % 2 == 1)
            site->recipe = get_byte(&in);
        get_fields(&in, model, site, batch_next(batch));
        if (G_UNLIKELY(in.overrun))
            return cut_short;
        if (site->key.kind == EV_STREAK &&
            (site->arg > STREAK_MAX || (streaks += site->arg) > CHUNK_STREAKS_MAX))
            return "a chunk's streaks are too long";
        if (G_LIKELY(!(site->traits & TRAIT_TEXT))) {
            batch_commit(batch);
            continue;
        }
        if (!take_text(&in, batch))
            return cut_short;
    }
    return in.overrun ? cut_short : NULL;
}
