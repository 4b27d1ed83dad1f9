// A timer signal interrupts a loop that calls nothing, and its flags and XMM registers survive.
// expect: clean
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

#define EACH_XMM ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
#define XMM_CLOBBERS                                                                         \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

static volatile sig_atomic_t remaining;

static void tick(int sig) {
    __asm__ volatile(EACH_XMM "pcmpeqd %%xmm\\n, %%xmm\\n\n.endr\n"
                              "xor %%eax, %%eax" ::
                                  : "rax", "cc", XMM_CLOBBERS);
    if (remaining > 0)
        remaining--;
}

// Adds two numbers, spins until the ticks run out, and only then reads the flags of the addition.
static int spin(uint64_t left, uint64_t right) {
    uint64_t lanes[16][2] = {{3, 5}}, laps = 0;
    uint8_t carry, overflow, zero, sign;
    remaining = 10;
    __asm__ volatile("movdqu (%[lanes]), %%xmm0\n" EACH_XMM "pxor %%xmm\\n, %%xmm\\n\n.endr\n"
                     "add %[right], %[left]\n1:\n" EACH_XMM "paddq %%xmm0, %%xmm\\n\n.endr\n"
                     "lea 1(%[laps]), %[laps]; mov %[remaining], %%ecx; jrcxz 2f; jmp 1b\n"
                     "2: setc %[c]; seto %[o]; setz %[z]; sets %[s]\n" EACH_XMM
                     "movdqu %%xmm\\n, 16*\\n(%[lanes])\n.endr"
                     : [left] "+&r"(left), [laps] "+&r"(laps), [c] "=&r"(carry),
                       [o] "=&r"(overflow), [z] "=&r"(zero), [s] "=&r"(sign)
                     : [right] "r"(right), [lanes] "r"(lanes), [remaining] "m"(remaining)
                     : "rcx", "cc", "memory", XMM_CLOBBERS);
    for (int n = 1; n < 16; n++)
        CHECK(lanes[n][0] == 3 * laps && lanes[n][1] == 5 * laps);
    return carry << 3 | overflow << 2 | zero << 1 | sign;
}

int main(void) {
    struct sigaction action = {.sa_handler = tick, .sa_flags = SA_RESTART};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    CHECK(spin(1, 1) == 0x0);
    CHECK(spin(UINT64_MAX, 1) == 0xa);
    CHECK(spin(INT64_MAX, 1) == 0x5);
    CHECK(spin(1ull << 63, 1ull << 63) == 0xe);
    CHECK(spin(UINT64_MAX, UINT64_MAX) == 0x9);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    puts("flags and vector registers survived 50 ticks");
    return 0;
}
