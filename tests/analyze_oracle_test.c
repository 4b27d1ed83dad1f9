/* Holds the analyzer against a naive one, on random executions. The oracle keeps every access and
 * whole vector clocks, one entry per thread; the analyzer gets only what the cells would log. */
#include "support/analyzer_script.h"

TestSuite(oracle, .fini = discard_run);

enum { THREADS = 100, OBJECTS = 3, PLACES = 24, FLAGS = 4, STEPS = 1500, SEEDS = 400 };
enum { LOCKS = 0x1000, SEMAPHORES = 0x2000, ATOMICS = 0x3000, BARRIER = 0x4000, MEMORY = 0x8000 };
enum { BARRIER_COUNT = 3 };

struct vector {
    uint32_t of[THREADS];
};

struct kept_access {
    struct touch touch;
    struct vector clock;
};

struct model_thread {
    enum { RUNNING, IN_BARRIER, ENDED, JOINED } state;
    struct vector clock, round_clock;
    bool released;
    enum { FREE, READING, WRITING } holds[OBJECTS];
};

struct model_place {
    GArray *accesses;
    guint cell_start; /* the cell holds the accesses from here on: the last write, and reads */
    bool raced;
    uint64_t unordered_handovers;
};

static struct model {
    GRand *random;
    uint32_t count, crowd;
    struct model_thread threads[THREADS];
    struct vector writers[OBJECTS], readers[OBJECTS], semaphores[OBJECTS], atomics[OBJECTS], round;
    uint32_t arrived;
    struct model_place places[PLACES];
} model;

static uint32_t below(uint32_t limit) {
    return (uint32_t)g_rand_int_range(model.random, 0, (int)limit);
}

static void merge(struct vector *into, const struct vector *from) {
    for (int i = 0; i < THREADS; i++)
        into->of[i] = MAX(into->of[i], from->of[i]);
}

static void publish(uint32_t id, struct vector *into) {
    merge(into, &model.threads[id].clock);
    model.threads[id].clock.of[id]++;
}

static bool races_with(const struct kept_access *earlier, uint32_t id) {
    uint32_t other = earlier->touch.thread;
    return earlier->clock.of[other] > model.threads[id].clock.of[other];
}

static void access_place(uint32_t id) {
    uint32_t index = below(PLACES);
    struct model_place *place = &model.places[index];
    struct model_thread *thread = &model.threads[id];
    uint8_t flags = (below(3) ? READ : WRITE) | (index < FLAGS ? ACCESS_WORD : 0);
    const struct kept_access *source = NULL;
    for (guint i = 0; i < place->accesses->len; i++) {
        const struct kept_access *old = &g_array_index(place->accesses, struct kept_access, i);
        if (old->touch.thread == id || !((old->touch.flags | flags) & ACCESS_WRITE))
            continue;
        place->raced |= races_with(old, id);
        if (i < place->cell_start)
            continue;
        place->unordered_handovers += races_with(old, id);
        const struct touch *was = &old->touch;
        play((struct event){.kind = EV_HANDOVER,
                            .flags = flags,
                            .size = 8,
                            .thread = id,
                            .stack = index + 1,
                            .object = MEMORY + 8 * index,
                            .earlier = {was->position, was->thread, was->stack, was->flags}});
        source = flags == LOAD ? old : NULL;
    }
    if (source)
        merge(&thread->clock, &source->clock);
    if (flags & ACCESS_WRITE)
        place->cell_start = place->accesses->len;
    struct kept_access access = {touch(id, flags, index + 1), thread->clock};
    g_array_append_val(place->accesses, access);
    thread->clock.of[id] += flags == STORE;
}

/* Lock 0 is a mutex and the others are rwlocks. All are tried, so no order is wrong. */
static void toggle_lock(uint32_t id, uint32_t index) {
    struct model_thread *thread = &model.threads[id];
    uint8_t type = index ? OBJECT_RWLOCK : OBJECT_MUTEX;
    if (thread->holds[index]) {
        publish(id, &(thread->holds[index] == READING ? model.readers : model.writers)[index]);
        thread->holds[index] = FREE;
        act(id, EV_UNLOCK, LOCKS + index, type);
        return;
    }
    bool reading = index && below(2);
    for (uint32_t i = 0; i < model.count; i++)
        if (model.threads[i].holds[index] > (reading ? READING : FREE))
            return;
    merge(&thread->clock, &model.writers[index]);
    if (!reading)
        merge(&thread->clock, &model.readers[index]);
    thread->holds[index] = reading ? READING : WRITING;
    act(id, EV_LOCK, LOCKS + index, type | SYNC_TRY | (reading ? SYNC_READER : 0));
}

static void use_semaphore(uint32_t id, uint32_t index) {
    bool posts = below(2);
    if (posts)
        publish(id, &model.semaphores[index]);
    else
        merge(&model.threads[id].clock, &model.semaphores[index]);
    act(id, posts ? EV_RELEASE : EV_ACQUIRE, SEMAPHORES + index, OBJECT_SEMAPHORE);
}

static void use_atomic(uint32_t id, uint32_t index) {
    uint8_t order = (uint8_t)below(8) | (below(20) ? 0 : ATOMIC_FRESH);
    struct vector *word = &model.atomics[index];
    if (order & ATOMIC_FRESH)
        *word = (struct vector){0};
    if (order & ATOMIC_ACQUIRES)
        merge(&model.threads[id].clock, word);
    if (order & ATOMIC_RELEASES) {
        if (order & ATOMIC_REPLACES)
            *word = (struct vector){0};
        publish(id, word);
    }
    act(id, EV_ATOMIC, ATOMICS + 8 * index, order);
}

static void arrive(uint32_t id) {
    publish(id, &model.round);
    model.threads[id].state = IN_BARRIER;
    model.threads[id].released = false;
    act(id, EV_BARRIER_ARRIVE, BARRIER, OBJECT_BARRIER);
    if (++model.arrived < BARRIER_COUNT)
        return;
    for (struct model_thread *other = model.threads; other < model.threads + THREADS; other++) {
        if (other->state == IN_BARRIER && !other->released) {
            other->released = true;
            other->round_clock = model.round;
        }
    }
    model.arrived = 0;
    model.round = (struct vector){0};
}

static void change_threads(uint32_t id) {
    uint32_t other = below(model.count);
    uint32_t alive = 0;
    for (uint32_t i = 0; i < model.count; i++)
        alive += model.threads[i].state < ENDED;
    if (model.threads[other].state == ENDED) {
        model.threads[other].state = JOINED;
        merge(&model.threads[id].clock, &model.threads[other].clock);
        act(id, EV_THREAD_JOIN, other, 0);
    } else if (alive < model.crowd && model.count < THREADS) {
        other = model.count++;
        publish(id, &model.threads[other].clock);
        model.threads[other].clock.of[other] = 1;
        spawn(id, other);
    } else if (id) {
        for (uint32_t i = 0; i < OBJECTS; i++)
            if (model.threads[id].holds[i])
                toggle_lock(id, i);
        model.threads[id].state = ENDED;
        finish(id);
    }
}

static void step(uint32_t id, uint32_t access_share) {
    struct model_thread *thread = &model.threads[id];
    uint32_t choice = below(12 + access_share);
    if (thread->state == IN_BARRIER && thread->released) {
        merge(&thread->clock, &thread->round_clock);
        thread->state = RUNNING;
        act(id, EV_BARRIER_LEAVE, BARRIER, OBJECT_BARRIER);
    } else if (thread->state != RUNNING) {
        return;
    } else if (choice < 5) {
        toggle_lock(id, below(OBJECTS));
    } else if (choice < 6) {
        use_semaphore(id, below(OBJECTS));
    } else if (choice < 8) {
        use_atomic(id, below(OBJECTS));
    } else if (choice < 9 && id) {
        arrive(id);
    } else if (choice < 12) {
        change_threads(id);
    } else {
        access_place(id);
    }
}

static void execute(uint32_t seed) {
    begin_run();
    model = (struct model){.random = g_rand_new_with_seed(seed), .count = 1};
    model.crowd = 2 + below(seed % 2 ? 6 : 80);
    model.threads[0].clock.of[0] = 1;
    for (int i = 0; i < PLACES; i++)
        model.places[i].accesses = g_array_new(FALSE, FALSE, sizeof(struct kept_access));
    play((struct event){
        .kind = EV_INIT, .flags = OBJECT_BARRIER, .object = BARRIER, .arg = BARRIER_COUNT});
    uint32_t access_share = 1 + below(8);
    for (int i = 0; i < STEPS; i++) {
        uint32_t id = below(model.count);
        while (model.threads[id].state >= ENDED)
            id = below(model.count);
        step(id, access_share);
    }
    g_rand_free(model.random);
}

Test(oracle, agrees_on_raced_locations_and_on_each_hand_over) {
    int raced = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        execute(seed);
        const struct analysis *analysis = conclude();
        uint64_t counts[PLACES] = {0};
        cr_assert_eq(analysis->unobserved->len, 0, "seed %u", seed);
        for (guint i = 0; i < analysis->findings->len; i++) {
            const struct finding *finding = analysis->findings->pdata[i];
            if (finding->kind == FINDING_DATA_RACE)
                counts[(finding->location.address - MEMORY) / 8] += finding->count;
        }
        bool agrees = true;
        for (int i = 0; i < PLACES; i++) {
            const struct model_place *place = &model.places[i];
            agrees &= (counts[i] > 0) == place->raced && counts[i] == place->unordered_handovers;
            raced += place->raced;
            g_array_unref(place->accesses);
        }
        cr_assert(agrees, "seed %u", seed);
    }
    /* The comparison says little unless both verdicts are common. */
    cr_assert(raced > SEEDS * PLACES / 10 && raced < SEEDS * PLACES * 9 / 10, "%d raced", raced);
}
