/* watch.c: a pidfd for each process, all under one epoll.
 * Invariant: signals go through pidfds, so a reused pid never gets one. */
#include "collect/watch.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

static int open_pidfd(pid_t pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static void free_process(void *data) {
    struct process *process = data;
    if (process->pidfd >= 0)
        close(process->pidfd);
    g_free(process);
}

bool watch_init(struct watch *watch, GError **error) {
    int probe = open_pidfd(getpid());
    if (probe < 0)
        return fail_errno(error, "cannot watch processes (pidfd_open needs Linux 5.3)");
    close(probe);
    watch->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (watch->epoll < 0)
        return fail_errno(error, "cannot watch processes");
    watch->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    watch->unopened = g_ptr_array_new();
    return true;
}

void watch_clear(struct watch *watch) {
    g_hash_table_unref(watch->processes);
    g_ptr_array_unref(watch->unopened);
    close(watch->epoll);
}

struct process *watch_process(struct watch *watch, pid_t pid) {
    struct process *process = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));
    if (!process) {
        process = g_new(struct process, 1);
        *process = (struct process){.pid = pid, .pidfd = -1};
        g_hash_table_insert(watch->processes, GINT_TO_POINTER(pid), process);
        g_ptr_array_add(watch->unopened, process);
    }
    return process;
}

void watch_forget(struct watch *watch, struct process *process) {
    if (process->pidfd < 0)
        g_ptr_array_remove_fast(watch->unopened, process);
    g_hash_table_remove(watch->processes, GINT_TO_POINTER(process->pid));
}

/* False when we are out of descriptors or memory; the next poll tries again. */
static bool start_watching(struct watch *watch, struct process *process) {
    process->pidfd = open_pidfd(process->pid);
    if (process->pidfd < 0)
        return process->gone = errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = process};
    if (epoll_ctl(watch->epoll, EPOLL_CTL_ADD, process->pidfd, &event) == 0)
        return true;
    close(process->pidfd);
    process->pidfd = -1;
    return false;
}

void watch_poll(struct watch *watch) {
    for (guint i = watch->unopened->len; i-- > 0;)
        if (start_watching(watch, watch->unopened->pdata[i]))
            g_ptr_array_remove_index_fast(watch->unopened, i);

    struct epoll_event events[64];
    for (int count; (count = epoll_wait(watch->epoll, events, G_N_ELEMENTS(events), 0)) > 0;)
        for (int i = 0; i < count; i++)
            ((struct process *)events[i].data.ptr)->gone = true;

    /* After the pidfds, so that a child that they call gone has its status too. */
    pid_t pid;
    for (int status; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        struct process *process = g_hash_table_lookup(watch->processes, GINT_TO_POINTER(pid));
        if (process) {
            process->gone = process->reaped = true;
            process->wait_status = status;
        }
    }
    watch->has_children = pid == 0;
}

void process_signal(const struct process *process, int signal) {
    if (process->pidfd >= 0)
        syscall(SYS_pidfd_send_signal, process->pidfd, signal, NULL, 0);
}
