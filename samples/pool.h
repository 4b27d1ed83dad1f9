// A correct thread pool for the samples: a few workers and one first-in, first-out queue.
#ifndef POOL_H
#define POOL_H

#include <pthread.h>
#include <stdbool.h>

struct task {
    void (*run)(void *argument);
    void *argument;
    bool done;
    struct task *next;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t queued, finished;
    struct task *first, *last;
    bool stopping;
    int size;
    pthread_t workers[4];
};

static void *pool_work(void *argument) {
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (pool->first || !pool->stopping) {
        struct task *task = pool->first;
        if (!task) {
            pthread_cond_wait(&pool->queued, &pool->lock);
            continue;
        }
        pool->first = task->next;
        pthread_mutex_unlock(&pool->lock);
        task->run(task->argument);
        pthread_mutex_lock(&pool->lock);
        task->done = true;
        pthread_cond_broadcast(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void pool_start(struct pool *pool, int size) {
    *pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .queued = PTHREAD_COND_INITIALIZER,
                          .finished = PTHREAD_COND_INITIALIZER,
                          .size = size};
    for (int i = 0; i < size; i++)
        pthread_create(&pool->workers[i], NULL, pool_work, pool);
}

static void pool_submit(struct pool *pool, struct task *task, void (*run)(void *), void *argument) {
    *task = (struct task){.run = run, .argument = argument};
    pthread_mutex_lock(&pool->lock);
    if (pool->first)
        pool->last->next = task;
    else
        pool->first = task;
    pool->last = task;
    pthread_cond_signal(&pool->queued);
    pthread_mutex_unlock(&pool->lock);
}

static void pool_wait(struct pool *pool, const struct task *task) {
    pthread_mutex_lock(&pool->lock);
    while (!task->done)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

// Runs whatever is still queued first.
static void pool_stop(struct pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->queued);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->size; i++)
        pthread_join(pool->workers[i], NULL);
}

#endif
