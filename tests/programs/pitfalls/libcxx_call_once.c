// libc++'s call_once is an inline acquire load in front of a library call. The load is written out
// here, since libc++'s headers and libunwind's cannot be installed together on Debian 12.
// expect: clean
// flags: -l:libc++.so.1
#include <pthread.h>
#include <unistd.h>

void call_once_slowly(unsigned long *flag, void *argument,
                      void (*routine)(void *)) __asm__("_ZNSt3__111__call_onceERVmPvPFvS2_E");

static unsigned long flag;
static long settings[2];

static void load(void *unused) {
    (void)unused;
    settings[0] = settings[1] = 21;
}

static void *use(void *unused) {
    if (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) != ~0UL)
        call_once_slowly(&flag, unused, load);
    return (void *)(settings[0] + settings[1]);
}

int main(void) {
    pthread_t first;
    pthread_create(&first, NULL, use, NULL);
    usleep(100000); // so that main is the later caller
    void *sum = use(NULL);
    pthread_join(first, NULL);
    return sum != (void *)42;
}
