/* siphash.h: SipHash-2-4, by Aumasson and Bernstein. Without the key, a hash tells nothing of its
 * input, even of one that could be guessed. */
#ifndef RUNTIME_SIPHASH_H
#define RUNTIME_SIPHASH_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t sip_rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static inline void sip_rounds(uint64_t v[4], int rounds) {
    while (rounds--) {
        v[0] += v[1], v[1] = sip_rotate(v[1], 13) ^ v[0], v[0] = sip_rotate(v[0], 32);
        v[2] += v[3], v[3] = sip_rotate(v[3], 16) ^ v[2];
        v[0] += v[3], v[3] = sip_rotate(v[3], 21) ^ v[0];
        v[2] += v[1], v[1] = sip_rotate(v[1], 17) ^ v[2], v[2] = sip_rotate(v[2], 32);
    }
}

static inline uint64_t siphash(uint64_t low_key, uint64_t high_key, const uint8_t *bytes,
                               size_t size) {
    uint64_t v[4] = {low_key ^ 0x736f6d6570736575U, high_key ^ 0x646f72616e646f6dU,
                     low_key ^ 0x6c7967656e657261U, high_key ^ 0x7465646279746573U};
    for (size_t done = 0; done <= size; done += sizeof(uint64_t)) {
        uint64_t word = (uint64_t)size << 56;
        if (size - done >= sizeof word)
            __builtin_memcpy(&word, bytes + done, sizeof word);
        else
            for (size_t i = 0; i < size - done; i++)
                word |= (uint64_t)bytes[done + i] << 8 * i;
        v[3] ^= word;
        sip_rounds(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

#endif
