/* Recording in production: a bounded window, faults that must not harm the program, and children.
 */
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "support/programs.h"
#include "support/recording.h"
#include "trace/reader.h"

static const char *service(void) {
    return compile("tests/replay_programs/service.c", "-O1");
}

static struct stat status_of(const char *name) {
    struct stat status;
    cr_assert_eq(stat(scratch_path(name), &status), 0);
    return status;
}

Test(window, stays_within_its_size_and_invents_no_finding) {
    assert_status(unravel("record", "--max-size=128K", "-o", "t", service(), "end", "100"), 0);
    cr_assert_leq(status_of("t").st_size, 128 << 10);
    cr_assert_geq(status_of("t").st_size, 32 << 10);
    cr_assert_eq(status_of("t").st_mode & 0777, 0600);
    struct result result = unravel_json("analyze", "t");
    assert_status(result, 0);
    cr_assert_eq(count_findings(result.report, NULL, NULL), 0, "%s", report_text(result.report));
    cr_assert_not(report_is_complete(result.report));
    cr_assert(strstr(report_text(result.report), "seconds of the run were dropped"));
    cr_assert_not(strstr(report_text(result.report), "contradict"));
    result = unravel("replay", "t", "--", service(), "end", "100");
    assert_status(result, 125);
    cr_assert(strstr(result.err, "lost its beginning"));
}

Test(window, keeps_a_deadlock_that_is_older_than_itself) {
    write_file("stop", "");
    assert_status(unravel("record", "--max-size=128K", "-o", "t", service(), "deadlock", "100"), 0);
    struct result result = unravel_json("analyze", "t");
    cr_assert(strstr(report_text(result.report), "were dropped"));
    json_t *deadlock = first_finding(result.report, "deadlock", "error");
    cr_assert(deadlock && finding_has_function(deadlock, "embrace"), "%s",
              report_text(result.report));
}

Test(window, is_refused_where_it_cannot_work) {
    assert_status(unravel("record", "--max-size=1K", "true"), 125);
    assert_status(unravel("record", "--max-size=1X", "true"), 125);
    assert_status(unravel("record", "--max-size=1M", "--level=full", "true"), 125);
    assert_status(unravel("record", "--max-size=1M", "-o", "/dev/null", "true"), 125);
}

static struct job start_service(const char *mode) {
    struct job job =
        job_start(WORDS(built_path("unravel"), "record", "-o", "t", service(), mode, "2"), NULL);
    job_await_output(job, "served");
    return job;
}

Test(production, a_deadlock_is_read_while_the_trace_is_written) {
    struct job job = start_service("deadlock");
    struct result result = unravel_json("analyze", "t");
    for (int looks = 0; looks < 2000 && result.status != 66;
         looks++) { /* events arrive in chunks */
        g_usleep(20000);
        result = unravel_json("analyze", "t");
    }
    cr_assert(first_finding(result.report, "deadlock", "error"));
    cr_assert_not(report_is_complete(result.report));
    write_file("stop", "");
    assert_status(job_finish(job), 0);
}

Test(production, the_program_outlives_its_recorder) {
    struct job job = start_service("wait");
    kill(job.pid, SIGKILL);
    write_file("stop", "");
    for (int looks = 0; looks < 6000 && !strstr(read_file(job.out_path, NULL), "done"); looks++)
        g_usleep(10000);
    cr_assert_str_eq(read_file(job.out_path, NULL), "served\ndone\n");
    struct result result = unravel_json("analyze", "t");
    assert_status(result, 125);
    cr_assert(strstr(report_text(result.report), "cannot be read from byte"));
}

Test(production, a_disk_that_fills_up_ends_the_trace_and_not_the_program) {
    const char *mount = "mkdir -p disk && mount -t tmpfs -o size=64k none disk";
    if (execute("unshare", "-rm", "sh", "-c", mount).status != 0)
        cr_skip_test("no small file system can be mounted here");
    const char *script = "eval $0; \"$@\"; status=$?; cp disk/t kept; exit $status";
    for (const char *const *limit = WORDS("--level=sync", "--max-size=1M"); *limit; limit++) {
        struct result result =
            execute("unshare", "-rm", "sh", "-c", script, mount, built_path("unravel"), "record",
                    *limit, "-o", "disk/t", service(), "end", "100");
        assert_status(result, 125);
        cr_assert_str_eq(result.out, "served\ndone\n");
        cr_assert(strstr(result.err, "is incomplete: No space left"), "%s", result.err);
        result = unravel("analyze", "kept");
        assert_status(result, 125);
        cr_assert(strstr(result.out, "cannot be read from byte"), "%s", result.out);
    }
}

Test(production, a_pipe_that_closes_ends_the_trace_and_not_the_program) {
    struct result result =
        execute("sh", "-c", "mkfifo t; head -c 20000 t >kept & exec \"$@\"", "sh",
                built_path("unravel"), "record", "-o", "t", service(), "end", "100");
    assert_status(result, 125);
    cr_assert_str_eq(result.out, "served\ndone\n");
    cr_assert(strstr(result.err, "is incomplete"));
    assert_status(unravel("analyze", "kept"), 125);
}

Test(production, a_trace_holds_no_argument_or_variable) {
    const char *const *words =
        WORDS(built_path("unravel"), "record", "-o", "t", service(), "end", "hunter2", "1");
    assert_status(job_finish(job_start(words, WORDS("PASSWORD=hunter2"))), 0);
    cr_assert_not(strstr(unravel("dump", "t").out, "hunter2"));
}

Test(mutexes, every_turn_is_in_the_trace_in_its_order_up_to_the_kill) {
    struct result result =
        unravel("record", "-o", "t", compile("tests/replay_programs/streaks.c", "-O1"));
    assert_status(result, 128 + SIGKILL);
    GArray *events = recording_new();
    cr_assert(
        trace_read(scratch_path("t"), recording_sink(events), &(struct trace_summary){0}, NULL));
    long turn = 0, sums[4] = {0}, holder = -1, positions[4] = {0}, faults = 0;
    for (guint i = 0; i < events->len; i++) {
        const struct event *event = recorded(events, i);
        if (event_info(event->kind)->traits & TRAIT_ORDERED)
            faults += (long)event->position != ++positions[event->thread];
        if (event->kind == EV_LOCK) {
            faults += holder != -1 || !event->stack;
            sums[holder = event->thread] += turn++;
        } else if (event->kind == EV_UNLOCK) {
            faults += holder != event->thread;
            holder = -1;
        }
    }
    cr_assert(faults == 0 && turn == 400000 && holder == 0, "%ld %ld %ld", faults, turn, holder);
    cr_assert_str_eq(result.out, g_strdup_printf("%ld %ld %ld", sums[1], sums[2], sums[3]));
}

Test(mutexes, a_library_that_replaces_them_gets_every_call) {
    const char *library = compile_text("counting.c",
                                       "int unlocks;\n"
                                       "int pthread_mutex_unlock(__int128 *mutex) {\n"
                                       "    unlocks += mutex[3] == 7;\n"
                                       "    return *mutex = 0;\n"
                                       "}\n",
                                       "-shared -fPIC");
    const char *program =
        compile_text("thrice.c",
                     "#include <pthread.h>\n"
                     "extern int unlocks;\n"
                     "struct { pthread_mutex_t m; __int128 tag; } our = {.tag = 7};\n"
                     "int main(void) {\n"
                     "    for (int i = 0; i < 3; i++)\n"
                     "        pthread_mutex_lock(&our.m), pthread_mutex_unlock(&our.m);\n"
                     "    return unlocks;\n"
                     "}\n",
                     library);
    assert_status(unravel("record", "-o", "t", program), 3);
}

static const char WRONG_UNLOCK[] = "#include <pthread.h>\n"
                                   "pthread_mutex_t mutex;\n"
                                   "int main(void) { pthread_mutex_unlock(&mutex); }\n";

static json_t *start_child(const char *starter, const char *way, const char *child) {
    assert_status(unravel("record", "-o", "t", starter, way, child), 0);
    return unravel_json("analyze", "t").report;
}

Test(children, are_observed_or_else_missed_however_they_start) {
    const char *starter = compile("tests/replay_programs/starter.c", "");
    const char *child = compile_text("child.c", WRONG_UNLOCK, "");
    const char *unseen = compile_text("unseen.c", WRONG_UNLOCK, "-static");
    for (const char *const *way = WORDS("exec", "fork", "vfork", "spawn"); *way; way++) {
        json_t *report = start_child(starter, *way, child);
        cr_assert(first_finding(report, "misuse", "error"), "%s: %s", *way, report_text(report));
        cr_assert(report_is_complete(report), "%s: %s", *way, report_text(report));
        cr_assert_not(report_is_complete(start_child(starter, *way, unseen)), "%s", *way);
        cr_assert(report_is_complete(start_child(starter, *way, "./missing")), "%s", *way);
    }
    cr_assert_not(report_is_complete(start_child(starter, "system", child)));
}

Test(limits, the_sync_level_makes_do_with_little_address_space) {
    const char *binary = compile("tests/programs/misuse/unlock_by_non_owner.c", "-O2");
    assert_status(
        execute("prlimit", "--as=1000000000", built_path("unravel"), "record", "-o", "t", binary),
        0);
    json_t *report = unravel_json("analyze", "t").report;
    cr_assert(report_is_complete(report) && first_finding(report, "misuse", "error"), "%s",
              report_text(report));
}

static const char REUSES_DESCRIPTORS[] =
    "#define _GNU_SOURCE\n#include <fcntl.h>\n#include <pthread.h>\n#include <stdio.h>\n"
    "#include <unistd.h>\n"
    "static void *lock(void *m) { pthread_mutex_lock(m); pthread_mutex_unlock(m); return m; }\n"
    "int main(void) {\n"
    "    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;\n"
    "    pthread_t thread;\n"
    "    lock(&mutex);\n"
    "    printf(\"%d \", dup(0));\n"
    "    closefrom(3);\n"
    "    int in = open(\"/proc/self/exe\", O_RDONLY), out = creat(\"out\", 0600);\n"
    "    pthread_create(&thread, NULL, lock, &mutex);\n"
    "    pthread_join(thread, NULL);\n"
    "    printf(\"%ld %ld\", lseek(in, 0, SEEK_CUR), lseek(out, 0, SEEK_CUR));\n"
    "}\n";

Test(production, taking_stacks_holds_no_descriptor_and_touches_none) {
    const char *program = compile_text("reuses.c", REUSES_DESCRIPTORS, "");
    cr_assert_str_eq(unravel("record", "-o", "t", program).out, "3 0 0");
}
