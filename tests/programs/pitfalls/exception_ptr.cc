// Threads read one exception through their own exception_ptr, and whichever is last frees it.
// expect: clean
#include <cstdio>
#include <stdexcept>
#include <thread>

static void show(std::exception_ptr failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
}

int main() {
    for (int round = 0; round < 20; round++) {
        auto failure = std::make_exception_ptr(std::runtime_error("the disk is full"));
        std::thread first(show, failure), second(show, std::move(failure));
        first.join();
        second.join();
    }
}
