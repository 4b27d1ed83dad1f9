/* inspect.c: a thread waits inside the monitor, which has put the program's general registers aside
 * and leaves the others alone. */
#include "replay/inspect.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

ssize_t inspect_file(pid_t pid, const char *name, uint64_t offset, void *bytes, size_t size) {
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    ssize_t got = pread(descriptor, bytes, size, (off_t)offset);
    close(descriptor);
    return got;
}

/* The program could have written any number for its thread's, so that is checked first. */
static bool read_real_registers(pid_t pid, pid_t tid, struct user_regs_struct *general,
                                struct user_fpregs_struct *vector) {
    g_autofree char *task = g_strdup_printf("/proc/%d/task/%d", pid, tid);
    if (!g_file_test(task, G_FILE_TEST_EXISTS) || ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
        return false;
    int status = 0;
    bool read = ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
                waitpid(tid, &status, __WALL) == tid &&
                ptrace(PTRACE_GETREGS, tid, NULL, general) == 0 &&
                ptrace(PTRACE_GETFPREGS, tid, NULL, vector) == 0;
    long intercepted_signal = status >> 16 ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_DETACH, tid, NULL, intercepted_signal);
    return read;
}

bool inspect_registers(pid_t pid, const struct standing *thread,
                       struct inspected_registers *registers) {
    static const uint8_t encodings[] = {0, 3, 1, 2, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
    struct user_regs_struct real;
    struct user_fpregs_struct vector;
    uint64_t saved[G_N_ELEMENTS(encodings) + 1] = {0};
    if (!read_real_registers(pid, thread->tid, &real, &vector))
        return false;
    inspect_file(pid, "mem", thread->registers, saved, sizeof saved);
    *registers = (struct inspected_registers){.pc = thread->pc,
                                              .flags = saved[G_N_ELEMENTS(encodings)],
                                              .segments = {real.cs, real.ss},
                                              .x87_control = {vector.cwd, vector.swd},
                                              .mxcsr = vector.mxcsr};
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++)
        registers->general[i] = saved[encodings[i]];
    for (size_t i = 0; i < G_N_ELEMENTS(registers->x87); i++)
        memcpy(registers->x87[i], &vector.st_space[4 * i], sizeof registers->x87[i]);
    memcpy(registers->xmm, vector.xmm_space, sizeof registers->xmm);
    return true;
}

static uint64_t word_at(pid_t pid, uint64_t address) {
    uint64_t word = 0;
    inspect_file(pid, "mem", address, &word, sizeof word);
    return word;
}

/* As libthread_db does it, by the description of a link map that libc keeps for debuggers. */
uint64_t inspect_thread_storage(pid_t pid, const struct standing *thread, uint64_t link_map) {
    enum { FIELD_OFFSET = 2, VECTOR_OFFSET = 8, ENTRY_BYTES = 16 };
    const uint32_t *field =
        dlvsym(RTLD_DEFAULT, "_thread_db_link_map_l_tls_modid", "GLIBC_PRIVATE");
    struct user_regs_struct real;
    if (!field || !read_real_registers(pid, thread->tid, &real, &(struct user_fpregs_struct){0}))
        return 0;
    uint64_t module = word_at(pid, link_map + field[FIELD_OFFSET]);
    uint64_t start =
        word_at(pid, word_at(pid, real.fs_base + VECTOR_OFFSET) + module * ENTRY_BYTES);
    return module && start != UINT64_MAX ? start : 0;
}
