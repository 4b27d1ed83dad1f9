// One thread swaps a 16-byte atomic inside libatomic while main clears it with memset.
// expect: race
// flags: -latomic -fno-builtin-memset
#include <pthread.h>
#include <string.h>

__int128 head;

static void *push(void *unused) {
    __atomic_exchange_n(&head, 7, __ATOMIC_SEQ_CST); // RACE
    return unused;
}

int main(void) {
    pthread_t pusher;
    pthread_create(&pusher, NULL, push, NULL);
    memset(&head, 0, sizeof head); // RACE
    return pthread_join(pusher, NULL);
}
