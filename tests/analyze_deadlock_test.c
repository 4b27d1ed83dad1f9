/* Threads that can never wake, threads that only look so, and threads left behind at exit. */
#include "support/analyzer_script.h"

static void begin_with_threads(void) {
    begin_run();
    spawn_threads(2);
}

TestSuite(deadlock, .init = begin_with_threads, .fini = discard_run);
TestSuite(leak, .init = begin_run, .fini = discard_run);

enum { A = 0x1000, B = 0x1100, OBJECT = 0x2000 };

/* One bit for each stuck thread. */
static unsigned stuck_threads(void) {
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool stuck = analyzer_is_stuck(script_analyzer, 1, tids);
    cr_assert_eq(stuck, tids->len > 0);
    unsigned threads = 0;
    for (guint i = 0; i < tids->len; i++)
        threads |= 1U << (g_array_index(tids, pid_t, i) - FIRST_TID);
    return threads;
}

static void cross(uint8_t flags) {
    lock(1, A);
    lock(2, B);
    act(1, EV_BLOCK, B, OBJECT_MUTEX);
    act(2, EV_BLOCK, A, OBJECT_MUTEX | flags);
}

static void join_blocked_threads(enum object_type type, uint8_t flags) {
    act(0, EV_BLOCK, 1, OBJECT_THREAD);
    act(1, EV_BLOCK, 2, OBJECT_THREAD);
    act(2, EV_BLOCK, OBJECT, type | flags);
}

static const struct finding *the_deadlock(guint events) {
    const struct finding *deadlock = expect_only(FINDING_DEADLOCK, SEVERITY_ERROR);
    cr_assert_eq(deadlock->events->len, events);
    return deadlock;
}

Test(deadlock, says_who_holds_and_who_awaits) {
    cross(0);
    act(0, EV_BLOCK, 1, OBJECT_THREAD);
    cr_assert_eq(stuck_threads(), 06);
    end_process(END_STUCK, 9);
    const struct finding_event *event = event_at(the_deadlock(2), 0);
    cr_assert(event->thread->id == 1 && event->object.address == B && event->target->id == 2);
    cr_assert_eq(held_at(event, 0)->lock.address, A);
    cr_assert_eq(conclude()->end, END_STUCK);
}

Test(deadlock, is_found_however_the_process_ends) {
    for (int end = END_UNKNOWN; end <= END_INTERRUPTED; end++) {
        begin_with_threads();
        cross(0);
        end_process(end, 0);
        the_deadlock(2);
    }
}

Test(deadlock, an_early_conclusion_is_not_final) {
    join_blocked_threads(OBJECT_SEMAPHORE, 0);
    the_deadlock(3);
    act(2, EV_GIVE_UP, OBJECT, OBJECT_SEMAPHORE);
    expect_findings(0);
}

Test(deadlock, a_timed_lock_breaks_the_cycle) {
    cross(SYNC_TRY);
    act(0, EV_BLOCK, 1, OBJECT_THREAD);
    cr_assert_eq(stuck_threads(), 0);
    expect_findings(0);
}

Test(deadlock, replaces_its_prediction) {
    for (uint32_t thread = 1; thread <= 2; thread++) {
        lock(thread, thread == 1 ? A : B);
        at(thread);
        pass_through(thread, thread == 1 ? B : A);
        unlock(thread, thread == 1 ? A : B);
    }
    expect_only(FINDING_LOCK_ORDER, SEVERITY_ERROR);
    cross(0);
    end_process(END_STUCK, 9);
    the_deadlock(2);
}

Test(deadlock, a_join_closes_a_cycle) {
    lock(0, A);
    act(1, EV_BLOCK, A, OBJECT_MUTEX);
    act(0, EV_BLOCK, 1, OBJECT_THREAD);
    cr_assert_eq(stuck_threads(), 03);
    cr_assert_str_eq(event_at(the_deadlock(2), 0)->action, "join");
}

Test(deadlock, a_waiter_needs_its_mutex_back) {
    lock(1, A);
    lock(1, B);
    begin_wait(1, OBJECT, B, SYNC_TRY);
    lock(2, B);
    act(2, EV_BLOCK, A, OBJECT_MUTEX);
    cr_assert_eq(event_at(the_deadlock(2), 0)->object.address, B);
}

Test(deadlock, only_some_relocks_hang) {
    const struct {
        uint8_t held, wanted;
        bool hangs;
    } cases[] = {
        {OBJECT_MUTEX, OBJECT_MUTEX, true},
        {OBJECT_SPINLOCK, OBJECT_SPINLOCK, true},
        {OBJECT_RWLOCK | SYNC_READER, OBJECT_RWLOCK, true},
        {OBJECT_RWLOCK | SYNC_READER, OBJECT_RWLOCK | SYNC_READER, false},
        {OBJECT_RWLOCK, OBJECT_RWLOCK, false},
        {OBJECT_CHECKED_MUTEX, OBJECT_CHECKED_MUTEX, false},
        {OBJECT_RECURSIVE_MUTEX, OBJECT_RECURSIVE_MUTEX, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        begin_with_threads();
        act(1, EV_LOCK, A, cases[i].held);
        act(1, EV_BLOCK, A, cases[i].wanted);
        cr_assert_eq(stuck_threads(), cases[i].hangs ? 02 : 0, "case %zu", i);
        expect_findings(cases[i].hangs);
    }
}

Test(deadlock, a_dead_holder_blocks_unless_the_lock_is_robust) {
    act(1, EV_LOCK, A, OBJECT_CHECKED_MUTEX);
    lock(1, B);
    finish(1);
    act(2, EV_BLOCK, A, OBJECT_CHECKED_MUTEX);
    cr_assert_eq(stuck_threads(), 0);
    expect_only(FINDING_MISUSE, SEVERITY_NOTE);
    act(2, EV_BLOCK, B, OBJECT_MUTEX);
    cr_assert_eq(stuck_threads(), 04);
    cr_assert_eq(event_at(the_deadlock(2), 0)->target->id, 1);
}

Test(deadlock, a_lost_wake_up_blocks_everyone) {
    finish(2);
    act(0, EV_COND_SIGNAL, OBJECT, OBJECT_CONDITION);
    lock(1, A);
    at(5);
    begin_wait(1, OBJECT, A, 0);
    cr_assert_eq(stuck_threads(), 0);
    act(0, EV_BLOCK, 1, OBJECT_THREAD);
    cr_assert_eq(stuck_threads(), 03);
    end_process(END_SIGNAL, 15);
    cr_assert_eq(event_at(the_deadlock(2), 1)->stack->place.offset, 5);
}

Test(deadlock, a_timeout_or_an_outsider_may_wake_them) {
    join_blocked_threads(OBJECT_SEMAPHORE, SYNC_TRY);
    cr_assert_eq(stuck_threads(), 0);
    join_blocked_threads(OBJECT_SEMAPHORE, SYNC_EXTERNAL);
    cr_assert_eq(stuck_threads(), 0);
    expect_findings(0);
    end_process(END_INTERRUPTED, 2);
    cr_assert_eq(expect_only(FINDING_DEADLOCK, SEVERITY_NOTE)->events->len, 3);
}

Test(deadlock, a_woken_thread_has_yet_to_say_so) {
    act(0, EV_RELEASE, OBJECT, OBJECT_SEMAPHORE);
    join_blocked_threads(OBJECT_SEMAPHORE, 0);
    expect_findings(0);
    join_blocked_threads(OBJECT_MUTEX, 0);
    expect_findings(0);
    lock(2, A);
    begin_wait(2, OBJECT, A, 0);
    act(0, EV_COND_SIGNAL, OBJECT, OBJECT_CONDITION);
    act(0, EV_BLOCK, 1, OBJECT_THREAD);
    expect_findings(0);
    finish(2);
    expect_findings(0);
}

Test(deadlock, a_lock_whose_holder_was_lost_in_a_fork) {
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    begin_process(2, FIRST_TID + 100, 1);
    act(0, EV_BLOCK, A, OBJECT_MUTEX);
    cr_assert(analyzer_is_stuck(script_analyzer, 2, tids));
    expect_findings(0);
    end_process(END_STUCK, 9);
    cr_assert_null(event_at(the_deadlock(1), 0)->target);
}

Test(deadlock, a_barrier_that_lacks_a_thread) {
    play((struct event){.kind = EV_INIT, .flags = OBJECT_BARRIER, .object = OBJECT, .arg = 3});
    act(1, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
    act(2, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
    act(0, EV_BLOCK, 1, OBJECT_THREAD);
    cr_assert_eq(stuck_threads(), 07);
    act(0, EV_BARRIER_ARRIVE, OBJECT, OBJECT_BARRIER);
    cr_assert_eq(stuck_threads(), 0);
}

Test(leak, threads_are_grouped_by_their_creation) {
    for (uint32_t thread = 1; thread <= 5; thread++) {
        at(thread <= 3 ? 1 : 2);
        spawn(0, thread);
        if (thread <= 3)
            finish(thread);
        else
            act(thread, EV_BLOCK, OBJECT, OBJECT_SEMAPHORE);
    }
    expect_findings(0);
    end_process(END_EXIT, 0);
    expect_findings(2);
    cr_assert(finding_at(0)->kind == FINDING_THREAD_LEAK && finding_at(0)->count == 3);
    cr_assert(finding_at(1)->severity == SEVERITY_NOTE && finding_at(1)->count == 2);
}

Test(leak, these_are_not_leaks) {
    spawn_threads(3);
    finish_and_join(0, 1);
    finish(2);
    act(0, EV_THREAD_DETACH, 2, 0);
    spawn_with(0, 4, THREAD_DETACHED);
    finish(4);
    spawn_with(0, 5, THREAD_INTERNAL);
    act(5, EV_BLOCK, OBJECT, OBJECT_FUTEX);
    act(0, EV_THREAD_CREATE, 6, 0);
    act(0, EV_THREAD_ABANDON, 6, 0);
    finish(0);
    end_process(END_EXIT, 0);
    expect_findings(0);
    cr_assert_eq(conclude()->threads, 6);
}

Test(leak, a_crash_leaks_nothing) {
    spawn(0, 1);
    finish(1);
    end_process(END_SIGNAL, 11);
    expect_findings(0);
}
