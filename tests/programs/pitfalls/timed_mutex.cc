// try_lock_for takes a mutex through pthread_mutex_clocklock, so the unlock after it is right.
// expect: clean
#include <mutex>
#include <thread>

static std::timed_mutex mutex;
static int visits;

static void visit() {
    if (mutex.try_lock_for(std::chrono::hours(1))) {
        visits++;
        mutex.unlock();
    }
}

int main() {
    std::thread other(visit);
    visit();
    other.join();
    return visits != 2;
}
