// Threads throw C++ exceptions through 200 frames whose destructors release locks.
// expect: clean
// flags: -std=c++20 -lstdc++
#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static std::recursive_mutex ledger;
static long unwound;

struct Frame {
    std::lock_guard<std::recursive_mutex> hold{ledger};
    ~Frame() {
        unwound += std::uncaught_exceptions();
    }
};

[[gnu::noinline]] static int descend(int depth, int id) {
    Frame frame;
    if (depth == 1)
        throw std::runtime_error(std::to_string(id));
    if (depth % 50 != 0)
        return descend(depth - 1, id) + 1;
    try {
        return descend(depth - 1, id) + 1;
    } catch (const std::logic_error &) {
        return -1;
    } catch (...) {
        throw;
    }
}

int main() {
    int caught[4] = {};
    std::vector<std::thread> threads;
    for (int id = 0; id < 4; id++)
        threads.emplace_back([id, &caught] {
            for (int round = 0; round < 25; round++) {
                try {
                    descend(200, id);
                } catch (const std::runtime_error &error) {
                    caught[id] += error.what() == std::to_string(id);
                }
            }
        });
    for (auto &thread : threads)
        thread.join();
    int total = caught[0] + caught[1] + caught[2] + caught[3];
    std::printf("caught %d, unwound %ld frames\n", total, unwound);
    return total != 100 || unwound != 20000;
}
