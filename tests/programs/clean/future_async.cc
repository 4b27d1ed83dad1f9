// Data flows to an async task through a promise and back through its future, each of which
// synchronises.
// expect: clean
#include <cassert>
#include <future>
#include <numeric>
#include <vector>

int main() {
    std::vector<int> input;
    std::promise<void> input_ready;
    std::future<void> go = input_ready.get_future();
    std::future<int> sum = std::async(std::launch::async, [&] {
        go.wait();
        return std::accumulate(input.begin(), input.end(), 0);
    });
    input.assign(25, 4);
    input_ready.set_value();
    int total = sum.get();
    input.clear();
    assert(total == 100);
    return 0;
}
