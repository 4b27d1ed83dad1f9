// Successive atomic counters live at one address and have equal histories. A load of the next one
// must acquire, though the thread was up to date with the last.
// expect: clean
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "turn.h"

struct job {
    atomic_long done;
    long result;
};

static void *work(void *argument) {
    struct job *job = argument;
    job->result = 1;
    atomic_fetch_add(&job->done, 1);
    give_turn();
    return NULL;
}

static void run(struct job *job) {
    pthread_t worker;
    lseek(turn_file, 0, SEEK_SET);
    pthread_create(&worker, NULL, work, job);
    await_turn();
    if (atomic_load(&job->done))
        job->result++;
    pthread_join(worker, NULL);
}

int main(void) {
    for (int round = 0; round < 4; round++) {
        struct job *job = malloc(sizeof *job);
        atomic_init(&job->done, 0);
        run(job);
        free(job);
        /* Takes over whatever the monitor kept for the counter that has just been freed. */
        static atomic_long others[4];
        atomic_fetch_add(&others[round], 1);
    }
}
