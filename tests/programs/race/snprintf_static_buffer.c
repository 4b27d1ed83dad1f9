// Two threads call a formatter that returns a static buffer, so both snprintf calls write the same
// bytes unordered.
// expect: race
#include <pthread.h>
#include <stdio.h>

char address_text[32];

__attribute__((noinline)) const char *format_address(unsigned host) {
    snprintf(address_text, sizeof address_text, "node-%u", host); // RACE
    return address_text;
}

static void *log_peer(void *arg) {
    format_address(*(unsigned *)arg);
    return NULL;
}

int main(void) {
    unsigned hosts[2] = {17, 42};
    pthread_t t[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&t[i], NULL, log_peer, &hosts[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(t[i], NULL);
    return 0;
}
