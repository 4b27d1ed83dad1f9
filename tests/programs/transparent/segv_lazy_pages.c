// A SIGSEGV handler on a sigaltstack checks si_addr and RIP, unprotects the page and resumes.
// expect: clean
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { PAGE = 4096, PAGES = 128 };

extern const char __start_toucher[], __stop_toucher[];
static char alternate[256 * 1024];
static void *_Atomic expected;
static volatile sig_atomic_t faults;

static void on_fault(int sig, siginfo_t *info, void *context) {
    uintptr_t rip = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (info->si_addr != expected || info->si_code != SEGV_ACCERR)
        _exit(2);
    if (rip < (uintptr_t)__start_toucher || rip >= (uintptr_t)__stop_toucher)
        _exit(3);
    if (frame - (uintptr_t)alternate >= sizeof alternate)
        _exit(4);
    if (mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE))
        _exit(5);
    faults++;
}

__attribute__((noipa, section("toucher"))) static long touch(volatile long *cell, long value) {
    *cell += value;
    return *cell * 3 + value;
}

int main(void) {
    stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate}, old_stack;
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
    CHECK(sigaltstack(&stack, &old_stack) == 0 && old_stack.ss_flags == SS_DISABLE);
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    CHECK(sigaction(SIGSEGV, NULL, &old) == 0 && old.sa_sigaction == on_fault);
    char *heap = mmap(NULL, PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(heap != MAP_FAILED);
    for (long pass = 1; pass <= 2; pass++) {
        for (long i = 0; i < PAGES; i++) {
            long *cell = (long *)(heap + i * PAGE) + i;
            expected = cell;
            CHECK(touch(cell, i) == 3 * pass * i + i);
        }
        CHECK(mprotect(heap, PAGES * PAGE, PROT_READ) == 0);
    }
    printf("%d faults resumed\n", faults);
    return faults != 2 * PAGES;
}
