// A helper locks a frame's mutex inside a global one. In the next frame main nests a new mutex, at
// the same address, the other way round. The helper reports back in a way that orders nothing, so
// only the end of the first mutex's life rules out a cycle.
// expect: clean
#include <mutex>
#include <semaphore.h>
#include <thread>
#include <unravel/annotate.h>

static std::mutex global;
static std::thread helper;
static sem_t done;

static void nest(std::mutex *outer, std::mutex *inner) {
    std::lock_guard<std::mutex> first(*outer), second(*inner);
}

static void help(std::mutex *local) {
    nest(&global, local);
    unravel_ignore_sync_begin();
    sem_post(&done);
}

[[gnu::noipa]] static void frame(bool first) {
    unravel_ignore_accesses_begin();
    std::mutex local;
    unravel_ignore_accesses_end();
    if (first) {
        helper = std::thread(help, &local);
        sem_wait(&done);
    } else {
        nest(&local, &global);
    }
}

int main() {
    sem_init(&done, 0, 0);
    frame(true);
    frame(false);
    helper.join();
}
