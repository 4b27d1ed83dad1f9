// Two threads fill alternate elements of one array with masked AVX2 and AVX-512 gathers and stores.
// expect: clean
#include <immintrin.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { N = 4096 };

static int table[N], indices[N], output[3][N];

__attribute__((target("avx2"))) static void with_avx2(int *out, int parity) {
    __m256i mask = _mm256_set1_epi64x(parity ? 0xffffffff00000000 : 0xffffffff);
    for (int i = 0; i < N; i += 8) {
        __m256i index = _mm256_maskload_epi32(indices + i, mask);
        __m256i value = _mm256_mask_i32gather_epi32(index, table, index, mask, 4);
        _mm256_maskstore_epi32(out + i, mask, value);
    }
}

__attribute__((target("avx512f"))) static void with_avx512(int *out, int *scattered, int parity) {
    __mmask16 mask = parity ? 0xaaaa : 0x5555;
    __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    for (int i = 0; i < N; i += 16) {
        // The unused lanes hold an index far outside the table.
        __m512i index = _mm512_mask_loadu_epi32(_mm512_set1_epi32(INT32_MIN), mask, indices + i);
        __m512i value = _mm512_mask_i32gather_epi32(index, mask, index, table, 4);
        _mm512_mask_storeu_epi32(out + i, mask, value);
        _mm512_mask_i32scatter_epi32(scattered + i, mask, lanes, value, 4);
    }
}

static void with_scalars(int *out, int parity) {
    for (int i = parity; i < N; i += 2)
        out[i] = table[indices[i]];
}

static void *fill(void *arg) {
    int parity = (intptr_t)arg;
    (__builtin_cpu_supports("avx2") ? with_avx2 : with_scalars)(output[0], parity);
    if (__builtin_cpu_supports("avx512f")) {
        with_avx512(output[1], output[2], parity);
    } else {
        with_scalars(output[1], parity);
        with_scalars(output[2], parity);
    }
    return NULL;
}

int main(void) {
    for (int i = 0; i < N; i++)
        table[i] = i * i + 1, indices[i] = (i * 1237 + 11) % N;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fill, (void *)1) == 0);
    fill((void *)0);
    pthread_join(thread, NULL);
    long sum = 0;
    for (int i = 0; i < 3 * N; i++) {
        CHECK(output[i / N][i % N] == table[indices[i % N]]);
        sum += output[i / N][i % N];
    }
    printf("sum %ld\n", sum);
    return 0;
}
