// In a non-PIE executable, backtrace, return addresses and dladdr name the program's own functions.
// expect: clean
// flags: -fno-pie -no-pie -rdynamic -fno-optimize-sibling-calls
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static const char *name_of(void *address) {
    Dl_info info;
    return dladdr(address, &info) && info.dli_sname ? info.dli_sname : "?";
}

__attribute__((noipa)) void innermost(const char *root) {
    const char *expected[] = {"innermost", "middle", "outer", root};
    void *frames[32], *here;
    CHECK(backtrace(frames, 32) >= 4);
    CHECK(frames[1] == __builtin_return_address(0));
    for (int i = 0; i < 4; i++) {
        CHECK(strcmp(name_of(frames[i]), expected[i]) == 0 && (uintptr_t)frames[i] < 1u << 31);
        printf("%s%c", name_of(frames[i]), i < 3 ? ' ' : '\n');
    }
    __asm__ volatile("lea 0(%%rip), %0" : "=r"(here));
    CHECK(strcmp(name_of(here), "innermost") == 0);
}

__attribute__((noipa)) void middle(const char *root) {
    CHECK(strcmp(name_of(__builtin_return_address(0)), "outer") == 0);
    innermost(root);
}

__attribute__((noipa)) void outer(const char *root) {
    void (*volatile indirect)(const char *) = middle;
    indirect(root);
}

void *thread_root(void *arg) {
    outer("thread_root");
    return arg;
}

int main(void) {
    pthread_t thread;
    outer("main");
    CHECK(pthread_create(&thread, NULL, thread_root, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return 0;
}
