/* Many threads in several processes fill their rings faster than the collector empties them. */
#include <criterion/criterion.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/producer.h"

TestSuite(ring, .timeout = 300);

enum { PROCESSES = 3, THREADS = 4, RECORDS = 25 * RING_SLOTS, LOCKS = 3, TEXT_EVERY = 1009 };

static char letters[EVENT_TEXT_MAX + 26];

struct worker {
    struct producer ring;
    _Atomic uint32_t *published;
};

static GMutex locks[LOCKS];
static uint32_t holds[LOCKS], tickets[TICKET_STRIPES];

/* Record n of a thread is at position n, and says in `arg` what only the right order can match. */
static void *work(void *data) {
    struct worker *worker = data;
    for (uint32_t n = 1; n <= RECORDS; n++) {
        if (n % TEXT_EVERY == 0) {
            struct record name = {
                .kind = EV_OBJECT_NAME, .position = n, .size = n % (EVENT_TEXT_MAX + 1)};
            produce_text(&worker->ring, name, letters + n % 26);
        } else if (n % 4 == 0) {
            uint32_t lock = n / 4 % LOCKS;
            g_mutex_lock(&locks[lock]);
            produce(&worker->ring, .kind = EV_LOCK, .position = n, .object = lock,
                    .arg = holds[lock]++, .ticket = tickets[ticket_stripe(lock)]++);
            g_mutex_unlock(&locks[lock]);
        } else {
            produce(&worker->ring, .kind = EV_ALLOC, .position = n, .object = ~(uint64_t)n);
        }
        atomic_store_explicit(worker->published, n, memory_order_relaxed);
    }
    produce_close(&worker->ring);
    return NULL;
}

struct progress {
    _Atomic uint32_t published[PROCESSES][THREADS];
};

static pid_t start_process(struct channel *channel, _Atomic uint32_t *published) {
    struct producer process = produce_process(channel, 0, 0);
    pid_t pid = fork();
    if (pid != 0) {
        process.ring->pid = pid;
        return pid;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct worker workers[THREADS];
    GThread *threads[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){produce_thread(&process, i), &published[i]};
        threads[i] = g_thread_new(NULL, work, &workers[i]);
    }
    for (uint32_t i = 0; i < THREADS; i++)
        g_thread_join(threads[i]);
    _exit(0);
}

struct check {
    uint64_t positions[PROCESSES][THREADS], holds[PROCESSES][LOCKS], wrong, ends;
    pid_t victim; /* killed once its first thread is well under way */
};

static bool is_expected(struct check *check, const struct event *event) {
    uint64_t n = ++check->positions[event->process - 1][event->thread];
    if (event->position != n)
        return false;
    if (n % TEXT_EVERY == 0)
        return event->kind == EV_OBJECT_NAME && event->size == n % (EVENT_TEXT_MAX + 1) &&
               memcmp(event->text, letters + n % 26, event->size) == 0 && !event->text[event->size];
    if (n % 4 == 0)
        return event->kind == EV_LOCK &&
               event->arg == check->holds[event->process - 1][event->object]++;
    return event->kind == EV_ALLOC && event->object == ~n;
}

static void consume(void *context, const struct event *events, size_t count) {
    struct check *check = context;
    for (const struct event *event = events; event < events + count; event++) {
        check->ends += event->kind == EV_PROCESS_END;
        check->wrong += event->kind == EV_UNOBSERVED;
        if (!(event_info(event->kind)->traits & TRAIT_DEFINITION))
            check->wrong += !is_expected(check, event);
    }
    if (check->victim && check->positions[0][0] > 2 * RING_SLOTS) {
        kill(check->victim, SIGKILL);
        check->victim = 0;
    }
}

static void stress(bool kill_first) {
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (char)('a' + i % 26);
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct channel *channel = open_test_channel();
    pid_t first = start_process(channel, progress->published[0]);
    for (int i = 1; i < PROCESSES; i++)
        start_process(channel, progress->published[i]);

    struct check check = {.victim = kill_first ? first : 0};
    struct outcome outcome = collect_to_end(channel, first, (struct event_sink){consume, &check});

    cr_assert_eq(outcome.end, kill_first ? END_SIGNAL : END_EXIT);
    cr_assert_eq(check.wrong, 0);
    cr_assert_eq(check.ends, PROCESSES);
    for (int i = 0; i < PROCESSES; i++) {
        for (int thread = 0; thread < THREADS; thread++) {
            cr_assert_geq(check.positions[i][thread], progress->published[i][thread]);
            cr_assert(check.positions[i][thread] == RECORDS || (kill_first && i == 0));
        }
    }
    for (uint32_t i = 0; i < channel->ring_limit; i++)
        cr_assert_eq(channel->rings[i].state, RING_FREE);
}

Test(ring, every_record_arrives_whole_and_in_order) {
    stress(false);
}

Test(ring, sigkill_loses_nothing_that_was_published) {
    stress(true);
}
