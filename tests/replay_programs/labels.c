/* Two threads copy their labels to one place. */
#include <pthread.h>
#include <string.h>

char last[64];
volatile size_t length = 40;
_Thread_local double share;

static void *sign(void *number) {
    char label[64] = {'0' + (char)(long)number};
    share = (double)(long)number / 4;
    memcpy(last, label, length);
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, sign, (void *)(i + 1));
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 7;
}
