/* cause.h: why a run failed, in plain words. Every clause states steps of the story. */
#ifndef EXPLAIN_CAUSE_H
#define EXPLAIN_CAUSE_H

#include "explain/story.h"

struct cause {
    const char *title; /* "Lost update", or NULL if no known pattern fits */
    GString *text;     /* sentences; it may be empty */
    char *ending;      /* a sentence on how the run ended */
    bool failed;
};

/* Marks the steps that it speaks of as key. `findings` is the report on the story's run. */
struct cause cause_find(struct story *story, const struct report *findings);
void cause_clear(struct cause *cause);

/* For the files of this folder. */

enum { LOOK_BACK = 16 };

struct teller {
    struct story *story;
    struct cause *cause;
    struct story_step *failure; /* the crash or the call of exit, or NULL */
};

/* Appends to the text. Each of these takes a step, and marks it: %T its thread, %N its object's
 * name, %V and %A the value before and after, %W "(step 7, stock.c:12)", %F the calls that led to
 * it. %s is a string. */
void tell(struct teller *teller, const char *format, ...);

/* Each tells the cause and returns its title, or NULL. */
const char *tell_deadlock(struct teller *teller);
const char *tell_hang(struct teller *teller);
const char *tell_bad_order(struct teller *teller);
const char *tell_bad_order_on(struct teller *teller, uint64_t object);
const char *tell_bad_pointer(struct teller *teller);
const char *tell_too_early(struct teller *teller);

/* Of something that the thread read before the step, and that had changed by then. */
bool tell_outdated_read(struct teller *teller, struct story_step *step);

/* The thread's nearest access before the step, or NULL. */
struct story_step *access_before(const struct story_step *step);
/* The last change to the object that `access` touched, between it and `until`; or NULL. */
struct story_step *change_since(const struct story_step *access, struct story_step *until);
/* The thread's last wait that timed out before the step, or NULL. */
struct story_step *timeout_before(const struct story_step *step);

#endif
