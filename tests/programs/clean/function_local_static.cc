// Threads share a function-local static, whose construction the language orders before every use.
// expect: clean
#include <cassert>
#include <numeric>
#include <thread>
#include <vector>

struct Ramp {
    std::vector<int> steps;
    Ramp() : steps(32) {
        std::iota(steps.begin(), steps.end(), 0);
    }
};

__attribute__((noinline)) const Ramp &ramp() {
    static Ramp instance;
    return instance;
}

int main() {
    std::vector<std::thread> users;
    for (int i = 0; i < 4; i++)
        users.emplace_back([i] { assert(ramp().steps[i] == i); });
    for (auto &user : users)
        user.join();
    return 0;
}
