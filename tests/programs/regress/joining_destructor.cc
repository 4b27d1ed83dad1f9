// A destructor stores the class that its object already has, then joins the thread that uses it.
// expect: clean
#include <thread>

#include "turn.h"

struct Task {
    virtual void step() = 0;
};

__attribute__((noinline)) static void run(Task *task) {
    task->step();
}

struct Worker : Task {
    std::thread thread;
    void step() override {
        give_turn();
    }
    __attribute__((noinline)) virtual ~Worker() {
        thread.join();
    }
};

int main() {
    Worker *worker = new Worker;
    worker->thread = std::thread(run, worker);
    await_turn();
    delete worker;
}
