// Names and source that would do harm if a report took them for anything but text.
#define _GNU_SOURCE
#include <pthread.h>

int count;

static void *add(void *name) {
    pthread_setname_np(pthread_self(), name);
    count += 1; // </script><img src=x onerror="document.title='ran'"> <!--
    return NULL;
}

int main(void) {
    pthread_t one, other;
    pthread_create(&one, NULL, add, "<img src=x>\"\\");
    pthread_create(&other, NULL, add, "\033[2J\xff|\n");
    pthread_join(one, NULL);
    pthread_join(other, NULL);
    return count != 2;
}
