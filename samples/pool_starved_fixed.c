// The watcher blocks on a thread of its own, so the pool's worker is always free for the save.
// expect: clean
#include <semaphore.h>
#include <unistd.h>

#include "pool.h"

static struct pool pool;
static struct task saving;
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
    watch(NULL);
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
