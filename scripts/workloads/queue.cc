// Producer and consumer: batches of strings pass through a queue into a map.
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "workload.h"

static std::mutex lock;
static std::condition_variable changed;
static std::deque<std::vector<std::string>> queue;

static void produce() {
    uint64_t dice = 1;
    for (long batch = 0; batch < amount; batch++) {
        std::vector<std::string> names;
        for (int i = 0; i < 16; i++)
            names.push_back("customer-number-" + std::to_string(next_random(&dice) % 5000));
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held, [] { return queue.size() < 64; });
        queue.push_back(std::move(names));
        changed.notify_one();
    }
}

static uint64_t consume() {
    std::map<std::string, uint64_t> counts;
    for (long batch = 0; batch < amount; batch++) {
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held, [] { return !queue.empty(); });
        std::vector<std::string> names = std::move(queue.front());
        queue.pop_front();
        changed.notify_one();
        held.unlock();
        for (const std::string &name : names)
            counts[name]++;
    }
    return counts.begin()->second;
}

WORKLOAD_MAIN(on_threads(2, [](void *index) {
    return index ? (produce(), nullptr) : (void *)consume();
}))
