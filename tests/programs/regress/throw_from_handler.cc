// Unwinding out of a fault needs the frame pointer, even if the function was about to pop it.
// expect: clean
// flags: -fnon-call-exceptions
#include <csignal>
#include <cstdio>
#include <thread>
#include <unistd.h>

static void fail(int) {
    throw 1;
}

__attribute__((noinline)) static void store(volatile int *place) {
    if (getpid() < 0)
        throw 2;
    *place = 1;
}

int main() {
    std::signal(SIGSEGV, fail);
    std::thread([] {
        int *volatile nowhere = nullptr;
        try {
            store(nowhere);
        } catch (int) {
            std::puts("caught");
        }
    }).join();
}
