/* preempt.c: a single run cannot know its racing sites beforehand, so at first every access is a
 * step. Later only the sites that have been seen to race are, each from the step at which it was.
 */
#include "replay/preempt.h"

#include "analyze/analyzer.h"
#include "replay/driver.h"

enum {
    STEPS_EVERYWHERE = 1 << 22,
    FIRST_UNREST = 4,
    LAST_UNREST = 20,
    TURNS_PER_LESSON = 64,
    OUTSIDE_MS = 1000
};

struct schedule *preempt_run(struct session *session, uint64_t seed, uint64_t epoch,
                             const volatile sig_atomic_t *interrupted, GError **error) {
    struct analyzer *analyzer = analyzer_new();
    struct driver driver = {session, OUTSIDE_MS, .everywhere_until = STEPS_EVERYWHERE};
    driver_init(&driver);
    bool alive = driver_start(
        &driver, &(struct run_options){seed, epoch, .sink = analyzer_sink(analyzer)}, error);
    driver_stir(&driver, FIRST_UNREST, seed);
    for (uint64_t next_lesson = 0; alive && !driver.stop->ended;) {
        uint64_t steps = driver.stop->steps;
        /* Turns grow with the run, which keeps a long one's schedule small. */
        driver.unrest = CLAMP(g_bit_storage(steps), FIRST_UNREST + 4, LAST_UNREST + 4) - 4;
        if (steps >= STEPS_EVERYWHERE && driver.turns >= next_lesson) {
            session_drain(session);
            driver_learn(&driver, analyzer_conclude(analyzer));
            next_lesson = driver.turns + MAX(TURNS_PER_LESSON, driver.turns / 64);
        }
        alive = *interrupted ? driver_end(&driver, RUN_ABANDONED, error)
                             : driver_take_any(&driver, error);
    }
    struct schedule *schedule = alive ? driver_schedule(&driver) : NULL;
    if (schedule && *interrupted && schedule->outcome.end != SCHEDULE_EXIT)
        schedule->outcome = (struct schedule_outcome){SCHEDULE_STOPPED, *interrupted};
    if (!alive)
        session_end(session, RUN_ABANDONED, NULL);
    driver_clear(&driver);
    analyzer_free(analyzer);
    return schedule;
}
