/* stuck.c: reads /proc to see that threads really sleep.
 * Invariant: any doubt starts the count again, because the answer ends the user's program. */
#include "collect/stuck.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { LOOKS_NEEDED = 500 / STUCK_LOOK_MS + 1 };

/* The empty string if it cannot be read. */
static char *read_task_file(pid_t pid, pid_t tid, const char *name) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name);
    char *contents;
    return g_file_get_contents(path, &contents, NULL, NULL) ? contents : g_strdup("");
}

static char task_state(pid_t pid, pid_t tid) {
    g_autofree char *stat = read_task_file(pid, tid, "stat");
    const char *name_end = strrchr(stat, ')');
    return name_end && name_end[1] ? name_end[2] : 'X';
}

static bool task_is_in_futex(pid_t pid, pid_t tid) {
    g_autofree char *call = read_task_file(pid, tid, "syscall");
    if (*call)
        return strtol(call, NULL, 10) == SYS_futex;
    /* Yama shows the system call only to an ancestor, which `unravel collect` is not. */
    g_autofree char *function = read_task_file(pid, tid, "wchan");
    return strstr(function, "futex") || strstr(function, "rt_mutex");
}

static bool task_waits(pid_t pid, const struct cursor *cursor) {
    char state = task_state(pid, cursor->tid);
    return (state == 'R' && cursor->blocked && cursor->blocked_on == OBJECT_SPINLOCK) ||
           (state == 'S' && task_is_in_futex(pid, cursor->tid));
}

/* A thread that logs nothing could still wake the ones that we know. */
static bool has_unknown_task(pid_t pid, GHashTable *known) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
    for (const char *name; tasks && (name = g_dir_read_name(tasks));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);
        if (!g_hash_table_contains(known, GINT_TO_POINTER(tid)) && task_state(pid, tid) != 'Z')
            return true;
    }
    return !tasks;
}

/* A handler may post a semaphore. Those of crashes and of libc's own signals do not count. */
static bool handles_signals(pid_t pid) {
    static const int own[] = {SIGILL, SIGTRAP, SIGABRT,    SIGBUS,
                              SIGFPE, SIGSEGV, __SIGRTMIN, __SIGRTMIN + 1};
    static const char field[] = "\nSigCgt:";
    g_autofree char *status = read_task_file(pid, pid, "status");
    const char *line = strstr(status, field);
    uint64_t caught = line ? strtoull(line + strlen(field), NULL, 16) : UINT64_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        caught &= ~((uint64_t)1 << (own[i] - 1));
    return caught;
}

/* A digest of who waits and how much each has logged, or 0 if they do not all wait. */
static uint64_t waiting_state(const struct process *process, const GArray *tids) {
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    const GPtrArray *cursors = process->stream->cursors;
    for (guint i = 0; i < cursors->len; i++) {
        struct cursor *cursor = cursors->pdata[i];
        if (cursor->tid)
            g_hash_table_insert(known, GINT_TO_POINTER(cursor->tid), cursor);
    }
    uint64_t state = 0;
    bool on_semaphore = false;
    for (guint i = 0; i < tids->len; i++) {
        const struct cursor *cursor =
            g_hash_table_lookup(known, GINT_TO_POINTER(g_array_index(tids, pid_t, i)));
        if (!cursor || cursor->tail != ring_published(cursor->ring) ||
            !task_waits(process->pid, cursor))
            return 0;
        state += ((uint64_t)cursor->tid << 32) + cursor->tail;
        on_semaphore |= cursor->blocked && cursor->blocked_on == OBJECT_SEMAPHORE;
    }
    if (on_semaphore && handles_signals(process->pid))
        return 0;
    bool all_blocked = tids->len >= g_hash_table_size(known);
    return all_blocked && has_unknown_task(process->pid, known) ? 0 : state;
}

bool stuck_confirm(struct process *process, const GArray *tids) {
    uint64_t state = tids->len > 0 ? waiting_state(process, tids) : 0;
    process->stuck_looks = state == process->stuck_state ? process->stuck_looks + 1 : 1;
    process->stuck_state = state;
    return state != 0 && process->stuck_looks >= LOOKS_NEEDED;
}
