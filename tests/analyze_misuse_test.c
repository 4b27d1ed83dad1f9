/* Wrong uses of the pthread API, each reported once, and the right ones that resemble them. */
#include "support/analyzer_script.h"

static void begin_with_threads(void) {
    begin_run();
    spawn_threads(3);
}

TestSuite(misuse, .init = begin_with_threads, .fini = discard_run);

enum { A = 0x1000, B = 0x1100, OBJECT = 0x2000 };

static const struct finding *the_misuse(const char *phrase) {
    const struct finding *misuse = expect_only(FINDING_MISUSE, SEVERITY_ERROR);
    cr_assert(strstr(misuse->cause, phrase), "%s", misuse->cause);
    return misuse;
}

static void wait_for_signal(uint32_t thread, uint64_t mutex) {
    lock(thread, mutex);
    begin_wait(thread, OBJECT, mutex, 0);
}

static void wake(bool all) {
    play((struct event){
        .kind = EV_COND_SIGNAL, .flags = OBJECT_CONDITION, .object = OBJECT, .arg = all});
}

Test(misuse, unlock_by_another_thread_blames_only_that_thread) {
    lock(0, A);
    at(1);
    unlock(1, A);
    lock(2, A);
    unlock(0, A);
    unlock(2, A);
    const struct finding *misuse = the_misuse("another thread holds");
    cr_assert(misuse->location.address == A && event_at(misuse, 0)->thread->id == 1);
    cr_assert(event_at(misuse, 0)->target->id == 0 && event_at(misuse, 1)->thread->id == 0);
}

Test(misuse, unlock_of_a_free_lock) {
    pass_through(1, A);
    unlock(1, A);
    unlock(1, A);
    cr_assert_eq(the_misuse("nobody holds")->count, 2);
}

Test(misuse, an_unlock_that_fails_cleanly_is_a_note_and_releases_nothing) {
    act(0, EV_LOCK, A, OBJECT_CHECKED_MUTEX);
    act(1, EV_UNLOCK, A, OBJECT_CHECKED_MUTEX);
    act(0, EV_UNLOCK, A, OBJECT_CHECKED_MUTEX);
    expect_only(FINDING_MISUSE, SEVERITY_NOTE);
}

Test(misuse, recursive_read_and_shared_locks_are_fine) {
    for (int i = 0; i < 4; i++) {
        act(1, i < 2 ? EV_LOCK : EV_UNLOCK, A, OBJECT_RECURSIVE_MUTEX);
        for (uint32_t thread = 1; thread <= 3; thread++)
            act(thread, i < 2 ? EV_LOCK : EV_UNLOCK, B, OBJECT_RWLOCK | (i < 2 ? SYNC_READER : 0));
    }
    act(1, EV_UNLOCK, OBJECT, OBJECT_MUTEX | SYNC_EXTERNAL);
    act(0, EV_DESTROY, A, OBJECT_RECURSIVE_MUTEX);
    act(0, EV_DESTROY, B, OBJECT_RWLOCK);
    act(0, EV_DESTROY, OBJECT + 64, OBJECT_MUTEX);
    expect_findings(0);
}

Test(misuse, a_forked_child_may_unlock_what_it_inherited) {
    begin_process(2, FIRST_TID + 100, 1);
    unlock(0, A);
    expect_findings(0);
    pass_through(0, A);
    unlock(0, A);
    the_misuse("nobody holds");
}

Test(misuse, an_exec_inherits_nothing) {
    end_process(END_EXEC, 0);
    begin_process(2, FIRST_TID, 1);
    unlock(0, A);
    the_misuse("nobody holds");
}

Test(misuse, destroying_a_held_lock) {
    lock(1, A);
    act(1, EV_DESTROY, A, OBJECT_MUTEX);
    finish(1);
    lock(2, B);
    act(0, EV_DESTROY, B, OBJECT_MUTEX);
    unlock(2, B);
    cr_assert_eq(the_misuse("still held")->count, 2);
}

Test(misuse, destroying_a_condition_with_a_waiter) {
    wait_for_signal(1, A);
    wait_for_signal(2, A);
    wake(false);
    end_wait(2, OBJECT, A, 0);
    act(0, EV_DESTROY, OBJECT, OBJECT_CONDITION);
    cr_assert_eq(event_at(the_misuse("condition"), 1)->thread->id, 1);
}

Test(misuse, woken_waiters_do_not_count) {
    wait_for_signal(1, A);
    wait_for_signal(2, A);
    wake(true);
    wait_for_signal(3, B);
    wake(false);
    act(0, EV_DESTROY, OBJECT, OBJECT_CONDITION);
    end_wait(1, OBJECT, A, 0);
    expect_findings(0);
}

Test(misuse, destroying_a_barrier_before_its_round_is_complete) {
    for (uint64_t count = 2; count <= 3; count++) {
        play((struct event){
            .kind = EV_INIT, .flags = OBJECT_BARRIER, .object = OBJECT, .arg = count});
        act(1, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
        act(2, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
        act(0, EV_DESTROY, OBJECT, OBJECT_BARRIER);
        expect_findings(count == 3);
    }
    the_misuse("barrier");
}

Test(misuse, initialising_a_barrier_under_its_waiter) {
    struct event init = {.kind = EV_INIT, .flags = OBJECT_BARRIER, .object = OBJECT, .arg = 2};
    play(init);
    act(1, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
    play(init);
    the_misuse("initialisation of a barrier");
}

Test(misuse, initialising_a_condition_under_its_waiter) {
    wait_for_signal(1, A);
    act(0, EV_INIT, OBJECT, OBJECT_CONDITION);
    the_misuse("initialisation of a condition");
}

Test(misuse, waiting_without_the_mutex) {
    at(4);
    begin_wait(1, OBJECT, A, SYNC_TRY);
    end_wait(1, OBJECT, A, 110);
    unlock(1, A);
    cr_assert_eq(event_at(the_misuse("without holding"), 0)->stack->place.offset, 4);
}

Test(misuse, one_condition_with_two_mutexes) {
    wait_for_signal(1, A);
    wait_for_signal(2, B);
    the_misuse("two mutexes");
}

Test(misuse, ending_with_a_lock_is_a_note_unless_it_is_robust) {
    act(1, EV_LOCK, A, OBJECT_CHECKED_MUTEX);
    finish(1);
    act(0, EV_DESTROY, A, OBJECT_CHECKED_MUTEX);
    expect_findings(0);
    lock(2, B);
    finish(2);
    cr_assert_eq(expect_only(FINDING_MISUSE, SEVERITY_NOTE)->location.address, B);
}

Test(misuse, a_bad_join_names_its_target) {
    play((struct event){
        .kind = EV_MISUSE, .flags = OBJECT_THREAD, .object = 2, .arg = MISUSE_JOIN_UNJOINABLE});
    cr_assert_eq(event_at(the_misuse("not joinable"), 0)->target->id, 2);
}

Test(misuse, use_after_destruction_is_reported_once_per_life) {
    for (uint32_t site = 1; site <= 2; site++)
        play(
            (struct event){.kind = EV_MISUSE, .object = A, .arg = MISUSE_DESTROYED, .stack = site});
    unlock(0, A);
    the_misuse("after its destruction");
    act(0, EV_INIT, A, OBJECT_MUTEX);
    unlock(0, A);
    expect_findings(2);
}
