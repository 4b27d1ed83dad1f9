// Leaf assembly keeps data in the whole red zone and the carry flag live across memory operands.
// expect: clean
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { LIMBS = 16 };

// Copies the addend into the 128 bytes below the stack pointer, then adds it to the sum in place.
int add_in_place(uint64_t *sum, const uint64_t *addend);
__asm__(".pushsection .text\n"
        "add_in_place:\n"
        "  xor %ecx, %ecx\n"
        "1: mov (%rsi,%rcx,8), %rax; mov %rax, -128(%rsp,%rcx,8)\n"
        "  inc %ecx; cmp $16, %ecx; jne 1b\n"
        "  mov $-16, %rcx; clc\n"
        "2: mov (%rsp,%rcx,8), %rax; adc %rax, 128(%rdi,%rcx,8)\n"
        "  inc %rcx; jnz 2b\n"
        "  mov $0, %eax; setc %al; ret\n"
        ".popsection");

static int add_in_c(uint64_t *sum, const uint64_t *addend) {
    unsigned __int128 carry = 0;
    for (int i = 0; i < LIMBS; i++, carry >>= 64)
        sum[i] = carry += (unsigned __int128)sum[i] + addend[i];
    return carry;
}

static void *accumulate(void *result) {
    uint64_t *sum = calloc(LIMBS, 8), model[LIMBS] = {0}, addend[LIMBS], state = 1;
    CHECK(sum);
    for (int round = 0; round < 20000; round++) {
        for (int i = 0; i < LIMBS; i++) {
            state = state * 6364136223846793005u + 1;
            addend[i] = state >> 62 ? state : ~model[i]; // all-ones limbs pass a carry along
        }
        int carry = add_in_place(sum, addend);
        CHECK(carry == add_in_c(model, addend) && memcmp(sum, model, sizeof model) == 0);
        *(long *)result += carry;
    }
    free(sum);
    return NULL;
}

int main(void) {
    long carries[2] = {0};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, accumulate, &carries[0]) == 0);
    accumulate(&carries[1]);
    pthread_join(thread, NULL);
    printf("%ld carries out\n", carries[0]);
    return carries[0] != carries[1];
}
