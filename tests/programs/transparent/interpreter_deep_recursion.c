// A computed-goto interpreter with a 512-way switch recurses 150,000 calls deep in a thread.
// expect: clean
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

#define CASE1(n) \
    case n:      \
        return (x ^ x >> ((n) % 23 + 1)) * (2 * (n) + 3) + (n);
#define CASE4(n) CASE1(n) CASE1(n + 1) CASE1(n + 2) CASE1(n + 3)
#define CASE16(n) CASE4(n) CASE4(n + 4) CASE4(n + 8) CASE4(n + 12)
#define CASE64(n) CASE16(n) CASE16(n + 16) CASE16(n + 32) CASE16(n + 48)
#define CASE256(n) CASE64(n) CASE64(n + 64) CASE64(n + 128) CASE64(n + 192)

enum { DEPTH = 150000 };
enum { MIX, CALL, ADD_DEPTH, RETURN };

static const unsigned char program[] = {MIX, CALL, ADD_DEPTH, MIX, RETURN};

__attribute__((noipa)) static uint64_t mix(uint64_t x) {
    switch (x % 512) { CASE256(0) CASE256(256) }
    return 0;
}

__attribute__((noipa)) static uint64_t run(const unsigned char *pc, uint64_t x, int depth) {
    static const void *const handlers[] = {&&op_mix, &&op_call, &&op_add_depth, &&op_return};
    goto *handlers[*pc++];
op_mix:
    x = mix(x);
    goto *handlers[*pc++];
op_call:
    if (depth < DEPTH)
        x = run(program, x, depth + 1);
    goto *handlers[*pc++];
op_add_depth:
    x += depth;
    goto *handlers[*pc++];
op_return:
    return x;
}

static uint64_t model_mix(uint64_t x) {
    uint64_t n = x % 512;
    return (x ^ x >> (n % 23 + 1)) * (2 * n + 3) + n;
}

static void *interpret(void *result) {
    *(uint64_t *)result = run(program, 1, 1);
    return NULL;
}

int main(void) {
    uint64_t result, model = 1;
    pthread_t thread;
    pthread_attr_t attr;
    CHECK(pthread_attr_init(&attr) == 0 && pthread_attr_setstacksize(&attr, 32 << 20) == 0);
    CHECK(pthread_create(&thread, &attr, interpret, &result) == 0);
    for (int depth = 1; depth <= DEPTH; depth++)
        model = model_mix(model);
    for (int depth = DEPTH; depth >= 1; depth--)
        model = model_mix(model + depth);
    pthread_join(thread, NULL);
    printf("result %016lx\n", result);
    return result != model;
}
