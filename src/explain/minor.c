/* minor.c: finds the steps that would only be in a reader's way. */
#include "explain/story.h"

struct use {
    uint64_t key;
    uint32_t first_thread, writer;
    bool is_used, is_shared;
    bool is_passed_on; /* a thread read what it had not written itself */
    bool is_contested; /* the user's code changed it after a second thread had come to it */
};

static struct use *use_of(struct table *uses, const struct story_step *step) {
    return table_insert(uses, sizeof(struct use), step->object);
}

static bool is_in_library(const struct story_step *step) {
    return step_frame(step) && step_frame(step)->library;
}

/* A library's own affairs, a thread's own variables, and nameless arguments. */
static bool is_minor_access(const struct story_step *step, const struct use *use) {
    if (is_in_library(step))
        return step->is_anonymous;
    if (step->is_own || step_is_free(step))
        return !use->is_shared;
    return step->is_anonymous && !(use->is_contested && use->is_passed_on) &&
           step->object >= LOWEST_POINTER && !(step->detail & STEP_FENCE);
}

void story_find_minor(struct story *story) {
    struct table uses = {0};
    for (guint i = 0; i < story->steps->len; i++) {
        const struct story_step *step = story_step(story, i);
        struct use *use = step_is_access(step) ? use_of(&uses, step) : NULL;
        if (!use)
            continue;
        use->first_thread = use->is_used ? use->first_thread : step->thread;
        use->is_used = true;
        use->is_shared |= step->thread != use->first_thread;
        use->is_passed_on |= step->kind != STEP_WRITE && use->writer != step->thread + 1;
        use->writer = step->kind == STEP_READ ? use->writer : step->thread + 1;
        use->is_contested |= use->is_shared && step->kind != STEP_READ && !is_in_library(step);
    }
    for (guint i = 0; story->source == STORY_REPLAY && i < story->taken; i++) {
        struct story_step *step = story_step(story, i);
        if (step_is_access(step))
            step->is_minor = is_minor_access(step, use_of(&uses, step));
        else if (step->kind == STEP_SYSCALL && i + 1 < story->taken) /* a last message */
            step->is_minor = step[1].kind == STEP_CRASH && step[1].where == step->where;
    }
    table_clear(&uses);
}
