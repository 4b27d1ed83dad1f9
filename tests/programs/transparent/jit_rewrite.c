// Code generated at run time is made hot, then rewritten in place between W^X mprotect calls.
// expect: clean
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { PAGE = 4096, VERSIONS = 100 };

static unsigned char *code;
static pthread_barrier_t phase;

// The entry in the first page never changes and jumps to a body in the second, which does.
static void emit_body(int32_t version) {
    static const unsigned char add[] = {0x8b, 0x07, 0x81, 0xc0}; // mov (%rdi),%eax; add $n,%eax
    static const unsigned char mul[] = {0x8b, 0x07, 0x69, 0xc0}; // mov (%rdi),%eax; imul $n,%eax
    unsigned char *body = code + PAGE;
    CHECK(mprotect(body, PAGE, PROT_READ | PROT_WRITE) == 0);
    memcpy(body, version % 3 ? add : mul, 4);
    memcpy(body + 4, &version, 4);
    body[8] = 0xc3; // ret
    CHECK(mprotect(body, PAGE, PROT_READ | PROT_EXEC) == 0);
}

static void *run(void *is_compiler) {
    for (int version = 0; version < VERSIONS; version++) {
        if (is_compiler)
            emit_body(version);
        pthread_barrier_wait(&phase);
        for (int x = 0; x < 2000; x++)
            CHECK(((int (*)(int *))code)(&x) == (version % 3 ? x + version : x * version));
        pthread_barrier_wait(&phase);
    }
    return NULL;
}

int main(void) {
    code = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    code[0] = 0xe9; // jmp rel32
    memcpy(code + 1, &(int32_t){PAGE - 5}, 4);
    CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
    pthread_t thread;
    CHECK(pthread_barrier_init(&phase, NULL, 2) == 0);
    CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
    run(code);
    pthread_join(thread, NULL);
    CHECK(code[0] == 0xe9 && munmap(code, 2 * PAGE) == 0);
    printf("%d versions ran in two threads\n", VERSIONS);
    return 0;
}
