// A packed 32-bit field covers bytes 6 to 9, and main reads byte 9, past the 8-byte boundary,
// unordered with the store.
// expect: race
#include <pthread.h>
#include <stdint.h>

struct __attribute__((packed)) header {
    uint8_t address[6];
    uint32_t length;
};

_Alignas(16) union {
    struct header header;
    uint8_t raw[16];
} frame;

uint8_t top_byte;

static void *set_length(void *arg) {
    frame.header.length = 1500; // RACE
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, set_length, NULL);
    top_byte = frame.raw[9]; // RACE
    pthread_join(t, NULL);
    return 0;
}
