// Runs each generated function from random states, and prints the states that it ends in.
// Arguments: "copied" runs them as generated code, and "writable" leaves that writable as well.
// "signals" keeps interrupting them.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "sequences.h"

// A store's first runs, and a word's first touch, take other paths than later ones.
enum { ROUNDS = 8, PAGE = 4096 };

extern char sequences_start[], sequences_end[];
extern const int32_t sequence_count, sequence_offsets[];
_Alignas(PAGE) struct machine machine;
_Alignas(64) __thread uint8_t local_area[AREA_BYTES];

static char *code = sequences_start;
static struct machine *state = &machine;
static uint64_t dice = 1;

static uint64_t roll(void) {
    dice ^= dice << 13;
    dice ^= dice >> 7;
    return dice ^= dice << 17;
}

// Equal, small and extreme values are what make flags and branches differ.
static void fill(void *memory, size_t bytes) {
    static const uint64_t edges[] = {0, 0, 1, -1, 0x80, 0x7fffffff, 0x80000000, 1UL << 63};
    for (size_t i = 0; i < bytes / 8; i++)
        ((uint64_t *)memory)[i] = roll() % 3 ? roll() : edges[roll() % 8];
}

static void show(const char *name, const void *memory, size_t bytes) {
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes / 8; i++) {
        hash = (hash ^ ((const uint64_t *)memory)[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    printf(" %s=%lx", name, hash);
}

static void *run_round(void *unused) {
    fill(local_area, AREA_BYTES);
    for (int i = 0; i < sequence_count; i++) {
        fill(state, sizeof *state);
        state->flags = (roll() & 0x8d5) | 0x202;
        ((void (*)(void))(code + sequence_offsets[i]))();
        printf("sequence_%d flags=%lx", i, state->flags);
        for (int number = 0; number < 16; number++)
            printf(" r%d=%lx", number, state->registers[number]);
        show("vectors", state->vectors, sizeof state->vectors);
        show("near", state->near, AREA_BYTES);
        show("frame", state->frame, AREA_BYTES);
        show("local", local_area, AREA_BYTES);
        show("arena", (void *)ARENA, ARENA_BYTES);
        puts("");
    }
    return unused;
}

// The state stays at the same distance from the code.
static void copy_code(void) {
    size_t distance = (size_t)((char *)&machine - sequences_start);
    code = mmap(NULL, distance + sizeof machine, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, sequences_start, (size_t)(sequences_end - sequences_start));
    state = (struct machine *)(code + distance);
}

static void ignore(int number) {
    (void)number;
}

int main(int argc, char **argv) {
    if (mmap((void *)ARENA, ARENA_BYTES, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != (void *)ARENA)
        return 1;
    fill((void *)ARENA, ARENA_BYTES);
    const char *how = argv[argc - 1];
    int writable = strcmp(how, "writable") == 0;
    if (writable || strcmp(how, "copied") == 0) {
        copy_code();
        mprotect(code, (size_t)(sequences_end - sequences_start),
                 PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0));
    }
    if (strcmp(how, "signals") == 0) {
        signal(SIGALRM, ignore);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    }
    // Checks begin with the second thread. Taking turns with one makes words change hands.
    for (int round = 0; round < ROUNDS; round += 2) {
        pthread_t other;
        pthread_create(&other, NULL, run_round, NULL);
        pthread_join(other, NULL);
        run_round(NULL);
    }
    return 0;
}
