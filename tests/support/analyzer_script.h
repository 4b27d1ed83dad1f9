/* analyzer_script.h: plays a made-up run to an analyzer, keeping the threads' positions.
 * A run begins as process 1 with thread 0. Stack n, below SITES, is offset n of the main module. */
#ifndef TESTS_ANALYZER_SCRIPT_H
#define TESTS_ANALYZER_SCRIPT_H

#include <criterion/criterion.h>

#include "analyze/analyzer.h"

enum { SITES = 200, MAIN_BASE = 0x400000, MAIN_LENGTH = 0x100000, FIRST_TID = 5000 };
enum {
    READ = 0,
    WRITE = ACCESS_WRITE,
    LOAD = ACCESS_WORD,
    STORE = ACCESS_WORD | ACCESS_WRITE,
    UPDATE = STORE | ACCESS_UPDATE
};

struct touch {
    uint32_t thread, stack;
    uint64_t position;
    uint8_t flags;
};

extern struct analyzer *script_analyzer;

void begin_run(void);
void discard_run(void);
void begin_process(uint32_t number, uint64_t pid, uint32_t parent);
void end_process(enum process_end end, uint64_t status);

/* Fills in the process, the position, the size of any text, and the stack given to at(). */
void play(struct event event);
void act(uint32_t thread, enum event_kind kind, uint64_t object, uint8_t flags);
void at(uint32_t stack);

void spawn(uint32_t creator, uint32_t child);
void spawn_with(uint32_t creator, uint32_t child, uint8_t flags);
/* Thread 0 creates threads 1 to `count`. */
void spawn_threads(uint32_t count);
void finish(uint32_t thread);
void finish_and_join(uint32_t joiner, uint32_t child);

void lock(uint32_t thread, uint64_t mutex);
void unlock(uint32_t thread, uint64_t mutex);
void pass_through(uint32_t thread, uint64_t mutex);
void signal_through(uint32_t from, uint32_t to, uint64_t object, enum object_type type);
void begin_wait(uint32_t thread, uint64_t condition, uint64_t mutex, uint8_t flags);
void end_wait(uint32_t thread, uint64_t condition, uint64_t mutex, uint64_t error);

/* An access. A word store moves its thread on to the next position. */
struct touch touch(uint32_t thread, uint8_t flags, uint32_t stack);
/* An access to four bytes that takes over from `earlier`. */
struct touch take_over(struct touch earlier, uint32_t thread, uint8_t flags, uint32_t stack,
                       uint64_t address);

const struct analysis *conclude(void);
const struct finding *finding_at(guint index);
const struct finding_event *event_at(const struct finding *finding, guint index);
const struct held_lock *held_at(const struct finding_event *event, guint index);

/* These also assert that nothing went unobserved. */
void expect_findings(guint count);
const struct finding *expect_only(enum finding_kind kind, enum severity severity);

#endif
