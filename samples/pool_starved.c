// A pool starved by a blocking task. The watcher keeps the only worker until shutdown, and
// shutdown waits for the save. That works only as long as the save is queued first.
// expect: fails
#include <semaphore.h>
#include <unistd.h>

#include "pool.h"

static struct pool pool;
static struct task watching, saving;
static sem_t shutting_down;

static void watch(void *unused) {
    (void)unused;
    sem_wait(&shutting_down);
}

static void save(void *unused) {
    (void)unused;
}

static void *start_plugin(void *unused) {
    usleep(10000); // it takes a while to load
    pool_submit(&pool, &watching, watch, NULL);
    return unused;
}

int main(void) {
    pthread_t plugin;
    sem_init(&shutting_down, 0, 0);
    pool_start(&pool, 1);
    pthread_create(&plugin, NULL, start_plugin, NULL);
    pool_submit(&pool, &saving, save, NULL);
    pool_wait(&pool, &saving);
    sem_post(&shutting_down);
    pthread_join(plugin, NULL);
    pool_stop(&pool);
    return 0;
}
