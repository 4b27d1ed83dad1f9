// libc++'s call_once is an inline acquire load in front of a library call.
// expect: clean
#include <mutex>
#include <thread>

#include "../regress/turn.h"

#ifndef _LIBCPP_VERSION
#error This is a test of libc++.
#endif

static std::once_flag flag;
static long settings[2];

static long use() {
    std::call_once(flag, [] { settings[0] = settings[1] = 21; });
    return settings[0] + settings[1];
}

int main() {
    std::thread first([] {
        use();
        give_turn();
    });
    await_turn();
    long sum = use();
    first.join();
    return sum != 42;
}
