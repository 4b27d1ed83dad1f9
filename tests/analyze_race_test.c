/* What orders two accesses, and what a race says about them. */
#include "support/analyzer_script.h"

TestSuite(race, .init = begin_run, .fini = discard_run);

enum { X = 0x9000, Y = 0x9100, A = 0x1000, B = 0x1100, OBJECT = 0x2000 };

static const struct finding *the_race(void) {
    return expect_only(FINDING_DATA_RACE, SEVERITY_ERROR);
}

/* Threads 1 and 2 race at this address. */
static const struct location *race_at(uint64_t address) {
    static uint32_t site;
    site++;
    take_over(touch(1, WRITE, site), 2, WRITE, site, address);
    return &finding_at(conclude()->findings->len - 1)->location;
}

Test(race, describes_both_sides) {
    at(7);
    spawn_threads(2);
    at(8);
    lock(1, A);
    struct touch write = touch(1, WRITE, 1);
    unlock(1, A);
    pass_through(1, OBJECT);
    act(2, EV_LOCK, B, OBJECT_RWLOCK | SYNC_READER);
    take_over(write, 2, READ, 2, MAIN_BASE + 0x800);
    play((struct event){.kind = EV_THREAD_NAME, .object = 1, .text = "named later"});
    end_process(END_EXIT, 0);

    const struct finding *race = the_race();
    const struct finding_event *earlier = event_at(race, 0);
    const struct finding_event *later = event_at(race, 1);
    cr_assert(race->location.kind == LOCATION_GLOBAL && race->location.global.offset == 0x800);
    cr_assert_str_eq(race->location.global.module->path, "/bin/my program");
    cr_assert_str_eq(race->location.global.module->build_id, "ab12");
    cr_assert_str_eq(earlier->action, "write");
    cr_assert_str_eq(later->action, "read");
    cr_assert_str_eq(earlier->thread->name, "named later");
    cr_assert(earlier->thread->creator->id == 0 && earlier->thread->created_at->place.offset == 7);
    cr_assert(earlier->stack->place.offset == 1 && later->stack->place.offset == 2);
    cr_assert(earlier->held->len == 1 && held_at(earlier, 0)->lock.address == A);
    cr_assert_eq(held_at(earlier, 0)->acquired_at->place.offset, 8);
    cr_assert_eq(held_at(later, 0)->flags, OBJECT_RWLOCK | SYNC_READER);
}

Test(race, old_locks_are_forgotten_only_by_a_busy_thread) {
    spawn_threads(3);
    lock(1, A);
    struct touch by_dead = touch(1, WRITE, 1);
    unlock(1, A);
    finish(1);
    struct touch by_busy = touch(2, WRITE, 2);
    for (int i = 0; i < 5000; i++)
        pass_through(2, B);
    take_over(by_dead, 3, READ, 3, X);
    take_over(by_busy, 3, READ, 4, Y);
    expect_findings(2);
    cr_assert_eq(held_at(event_at(finding_at(0), 0), 0)->lock.address, A);
    cr_assert_null(event_at(finding_at(1), 0)->held);
}

Test(race, only_the_same_object_and_type_orders) {
    spawn_threads(2);
    struct touch write = touch(1, WRITE, 1);
    act(1, EV_RELEASE, OBJECT, OBJECT_DESCRIPTOR);
    act(2, EV_ACQUIRE, OBJECT, OBJECT_ANNOTATION);
    take_over(write, 2, READ, 2, X);
    act(2, EV_ACQUIRE, OBJECT, OBJECT_DESCRIPTOR);
    take_over(write, 2, READ, 3, X);
    cr_assert_eq(event_at(the_race(), 1)->stack->place.offset, 2);
}

Test(race, a_new_lock_at_an_old_address_orders_nothing) {
    spawn_threads(2);
    struct touch write = touch(1, WRITE, 1);
    pass_through(1, A);
    act(2, EV_LOCK, A, OBJECT_MUTEX | SYNC_FRESH);
    take_over(write, 2, READ, 2, X);
    the_race();
}

Test(race, a_recovered_robust_mutex_orders) {
    spawn_threads(2);
    act(1, EV_LOCK, A, OBJECT_CHECKED_MUTEX);
    struct touch write = touch(1, WRITE, 1);
    finish(1);
    act(2, EV_LOCK, A, OBJECT_CHECKED_MUTEX);
    take_over(write, 2, READ, 2, X);
    act(2, EV_UNLOCK, A, OBJECT_CHECKED_MUTEX);
    expect_findings(0);
}

Test(race, a_slow_thread_does_not_follow_the_next_barrier_round) {
    play((struct event){.kind = EV_INIT, .flags = OBJECT_BARRIER, .object = OBJECT, .arg = 2});
    spawn_threads(2);
    struct touch before = touch(1, WRITE, 1);
    act(1, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
    act(2, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
    act(1, EV_BARRIER_LEAVE, OBJECT, OBJECT_BARRIER);
    struct touch between = touch(1, WRITE, 2);
    act(1, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
    act(2, EV_BARRIER_LEAVE, OBJECT, OBJECT_BARRIER);
    take_over(before, 2, READ, 3, X);
    take_over(between, 2, READ, 4, Y);
    cr_assert_eq(the_race()->location.address, Y);
}

Test(race, a_reused_slot_hides_neither_of_its_threads) {
    spawn_threads(2);
    struct touch first = touch(1, WRITE, 1);
    finish_and_join(0, 1);
    spawn(0, 3);
    struct touch second = take_over(first, 3, WRITE, 2, X);
    take_over(first, 2, READ, 3, Y);
    take_over(second, 0, READ, 4, X);
    expect_findings(2);
    cr_assert_eq(event_at(finding_at(0), 0)->thread->id, 1);
    cr_assert_eq(event_at(finding_at(1), 0)->thread->id, 3);
}

Test(race, a_cause_is_an_unordered_pair_across_processes) {
    for (uint32_t number = 2; number <= 3; number++) {
        begin_process(number, number, 1);
        spawn_threads(1);
        take_over(take_over(touch(0, WRITE, 1), 1, WRITE, 2, X), 0, WRITE, 1, Y);
        end_process(END_EXIT, 0);
    }
    cr_assert_eq(the_race()->count, 4);
    cr_assert(conclude()->processes == 3 && conclude()->threads == 5);
}

Test(race, callers_count_only_from_a_library) {
    enum { LIBRARY = 0x700000, IN_LIBRARY = 1000, IN_MAIN = 2000 };
    play((struct event){.kind = EV_MODULE, .object = LIBRARY, .arg = 0x1000, .text = " /libc"});
    spawn_threads(1);
    for (uint32_t caller = 1; caller <= 2; caller++) {
        play((struct event){
            .kind = EV_FRAME, .stack = IN_LIBRARY + caller, .object = LIBRARY, .arg = caller});
        play((struct event){
            .kind = EV_FRAME, .stack = IN_MAIN + caller, .object = MAIN_BASE, .arg = caller});
        take_over(touch(0, WRITE, 9), 1, WRITE, IN_MAIN + caller, X);
        take_over(touch(0, WRITE, 9), 1, WRITE, IN_LIBRARY + caller, X);
    }
    expect_findings(3);
    cr_assert_eq(finding_at(0)->count, 2);
}

Test(race, a_blurred_race_is_a_note_until_a_certain_one) {
    spawn_threads(1);
    take_over(touch(0, READ | ACCESS_BLURRED, 1), 1, WRITE, 2, X);
    expect_only(FINDING_DATA_RACE, SEVERITY_NOTE);
    take_over(touch(0, READ, 1), 1, WRITE, 2, Y);
    cr_assert(the_race()->count == 2 && the_race()->location.address == Y);
}

Test(race, benign_ranges_are_silent) {
    spawn_threads(1);
    play((struct event){.kind = EV_BENIGN, .object = X, .arg = 8});
    play((struct event){.kind = EV_BENIGN, .object = X + 4, .arg = 12});
    take_over(touch(0, WRITE, 1), 1, WRITE, 1, X);
    take_over(touch(0, STORE, 2), 1, STORE, 2, X + 12);
    take_over(touch(0, WRITE, 3), 1, WRITE, 3, X + 16);
    cr_assert_eq(the_race()->location.address, X + 16);
}

Test(race, the_newest_block_explains_an_address) {
    spawn_threads(2);
    play((struct event){.kind = EV_ALLOC, .object = X + 64, .arg = 32, .stack = 10});
    play((struct event){.kind = EV_ALLOC, .object = X, .arg = 100000, .thread = 1, .stack = 11});
    const struct location *large = race_at(X + 64);
    cr_assert(large->kind == LOCATION_HEAP && large->block == X && large->block_size == 100000);
    cr_assert(large->thread->id == 1 && large->allocated_at->place.offset == 11);
    cr_assert_eq(race_at(X + 99996)->block, X);
    cr_assert_eq(race_at(X + 100000)->kind, LOCATION_UNKNOWN);

    play((struct event){.kind = EV_OBJECT_NAME, .object = X, .text = "queue"});
    cr_assert_str_eq(race_at(X + 8)->name, "queue");
    play((struct event){.kind = EV_ALLOC, .object = X, .arg = 24});
    const struct location *small = race_at(X);
    cr_assert(small->block_size == 24 && !small->name);
}

Test(race, storage_wins_over_the_stack_and_a_new_thread_over_an_old) {
    spawn_threads(2);
    struct event region = {.kind = EV_THREAD_REGION, .thread = 1, .object = Y, .arg = 64};
    region.flags = REGION_TLS;
    play(region);
    region = (struct event){.kind = EV_THREAD_REGION, .thread = 1, .object = X, .arg = 0x1000};
    play(region);
    cr_assert_eq(race_at(X)->kind, LOCATION_STACK);
    cr_assert_eq(race_at(Y)->kind, LOCATION_TLS);
    region.thread = 2;
    play(region);
    const struct location *reused = race_at(Y);
    cr_assert(reused->kind == LOCATION_STACK && reused->thread->id == 2);
}
