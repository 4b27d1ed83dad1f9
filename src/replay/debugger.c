/* debugger.c: every thread waits inside the monitor, on a stack of ours. We stop the process, give
 * each thread the program's registers, and let go; it stays stopped until gdb has attached. */
#include "replay/debugger.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/error.h"

enum { GENERAL_REGISTERS = 16, ARITHMETIC_FLAGS = 0x8d5, EXIT_BY_SIGNAL = 128 };

static bool put_registers(pid_t pid, const struct standing *thread) {
    uint64_t saved[GENERAL_REGISTERS + 1];
    struct user_regs_struct real;
    if (process_vm_readv(pid, &(struct iovec){saved, sizeof saved}, 1,
                         &(struct iovec){(void *)thread->registers, sizeof saved}, 1,
                         0) != sizeof saved ||
        ptrace(PTRACE_GETREGS, thread->tid, NULL, &real) != 0)
        return false;
    unsigned long long *const by_encoding[GENERAL_REGISTERS] = {
        &real.rax, &real.rcx, &real.rdx, &real.rbx, &real.rsp, &real.rbp, &real.rsi, &real.rdi,
        &real.r8,  &real.r9,  &real.r10, &real.r11, &real.r12, &real.r13, &real.r14, &real.r15};
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        *by_encoding[i] = saved[i];
    real.eflags = (real.eflags & ~ARITHMETIC_FLAGS) | (saved[GENERAL_REGISTERS] & ARITHMETIC_FLAGS);
    real.rip = thread->pc;
    real.orig_rax = -1ULL; /* or the kernel would restart our wait at the program's pc */
    return ptrace(PTRACE_SETREGS, thread->tid, NULL, &real) == 0;
}

static bool unmask_thread(pid_t pid, const struct standing *thread, GError **error) {
    g_autofree char *task = g_strdup_printf("/proc/%d/task/%d", pid, thread->tid);
    if (!g_file_test(task, G_FILE_TEST_EXISTS))
        return fail(error, "thread %u is not in the program's process", thread->id);
    bool done = ptrace(PTRACE_SEIZE, thread->tid, NULL, NULL) == 0 &&
                ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) == 0 &&
                waitpid(thread->tid, NULL, __WALL) == thread->tid && put_registers(pid, thread) &&
                ptrace(PTRACE_DETACH, thread->tid, NULL, NULL) == 0;
    return done ||
           fail_errno(error, "cannot set the registers of thread %u with ptrace", thread->id);
}

static bool is_stopped(pid_t pid, pid_t tid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/status", pid, tid), *status = NULL;
    return !g_file_get_contents(path, &status, NULL, NULL) || strstr(status, "\nState:\tT");
}

static bool freeze(const struct stop *stop, GError **error) {
    enum { NAPS = 10000, NAP_US = 1000 };
    if (stop->pid <= 0 || kill(stop->pid, SIGSTOP) != 0)
        return fail_errno(error, "cannot stop the program");
    for (unsigned i = 0, naps = 0; i < stop->count; i++) {
        while (!is_stopped(stop->pid, stop->threads[i].tid) && naps++ < NAPS)
            g_usleep(NAP_US);
        if (stop->threads[i].registers && !unmask_thread(stop->pid, &stop->threads[i], error))
            return false;
    }
    return true;
}

/* gdb numbers threads from 1 as the kernel lists them. */
static unsigned number_in_gdb(pid_t pid, pid_t tid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
    unsigned number = 1;
    for (const char *name; tasks && (name = g_dir_read_name(tasks)); number++)
        if (g_ascii_strtoll(name, NULL, 10) == tid)
            return number;
    return 1;
}

bool debugger_run(const struct stop *stop, uint32_t focus, char *const *arguments, int *status,
                  GError **error) {
    if (!freeze(stop, error))
        return false;
    const struct standing *thread = stop_find(stop, focus);
    g_autofree char *pid = g_strdup_printf("%d", stop->pid);
    g_autofree char *select =
        g_strdup_printf("thread %u", thread ? number_in_gdb(stop->pid, thread->tid) : 1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    /* Nothing may run any more: the threads would leave the monitor without its knowing. */
    g_strv_builder_add_many(words, "gdb", "-q", "-p", pid, "-ex", "set may-call-functions off",
                            "-ex", "set confirm off", "-ex", select, NULL);
    g_strv_builder_addv(words, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(words);
    int wait_status;
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN, NULL,
                      NULL, NULL, NULL, &wait_status, error)) {
        if (error && *error)
            (*error)->code = 0;
        return false;
    }
    *status =
        WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : EXIT_BY_SIGNAL + WTERMSIG(wait_status);
    return true;
}
