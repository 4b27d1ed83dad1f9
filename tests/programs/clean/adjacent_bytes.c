// Eight threads each own one byte of the same 8-byte word, and distinct bytes are distinct memory
// locations.
// expect: clean
#include <assert.h>
#include <pthread.h>

_Alignas(8) unsigned char lanes[8];

__attribute__((noipa)) void bump(unsigned char *lane) {
    ++*lane;
}

static void *owner(void *arg) {
    for (int i = 0; i < 100; i++)
        bump(arg);
    return NULL;
}

int main(void) {
    pthread_t t[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&t[i], NULL, owner, &lanes[i]);
    for (int i = 0; i < 8; i++) {
        pthread_join(t[i], NULL);
        assert(lanes[i] == 100);
    }
    return 0;
}
