// Runs the litmus test that its arguments spell, one thread each, and prints what the loads read.
// An operation is a letter, a location, a value and an order: Wx1r, Rx-a, Ux1n (add), F--s.
// Orders are n (relaxed), a, r, b (both) and s (seq_cst). Without the wrappers, all are plain moves
// but for U and F.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static struct { _Alignas(64) int value; } locations[3];

static struct role {
    _Alignas(64) const char *text;
    char read[16];
    pthread_t thread;
} roles[8];

#ifdef UNRAVEL_ATOMIC_H
static const char orders[] = "n-arbs";
#define ORDER(letter) ((int)(strchr(orders, letter) - orders))
#define FENCE_ORDER(letter) ORDER(letter)
#else
#define ORDER(letter) __ATOMIC_RELAXED
#define FENCE_ORDER(letter) __ATOMIC_SEQ_CST
#endif

static void *play(void *argument) {
    struct role *role = argument;
    char *read = role->read;
    for (const char *at = role->text;; at += 5) {
        int *location = &locations[at[0] == 'F' ? 0 : at[1] - 'x'].value;
        if (at[0] == 'W')
            __atomic_store_n(location, at[2] - '0', ORDER(at[3]));
        else if (at[0] == 'R')
            *read++ = (char)('0' + __atomic_load_n(location, ORDER(at[3])));
        else if (at[0] == 'U')
            *read++ = (char)('0' + __atomic_fetch_add(location, at[2] - '0', ORDER(at[3])));
        else
            __atomic_thread_fence(FENCE_ORDER(at[3]));
        if (!at[4])
            return NULL;
    }
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        roles[i].text = arguments[i];
        pthread_create(&roles[i].thread, NULL, play, &roles[i]);
    }
    for (int i = 1; i < count; i++)
        pthread_join(roles[i].thread, NULL);
    for (int i = 1; i < count; i++)
        fputs(roles[i].read, stdout);
    return 0;
}
