// A correct bounded channel for the samples. It holds one int, and either side may close it.
#ifndef CHANNEL_H
#define CHANNEL_H

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

struct channel {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int value;
    bool full, closed;
};

#define CHANNEL_INITIALIZER \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

enum receipt { RECEIVED, CLOSED, TIMED_OUT };

// Waits for room. Returns false if the channel is closed.
static bool channel_send(struct channel *channel, int value) {
    pthread_mutex_lock(&channel->lock);
    while (channel->full && !channel->closed)
        pthread_cond_wait(&channel->changed, &channel->lock);
    bool sent = !channel->closed;
    if (sent) {
        channel->value = value;
        channel->full = true;
        pthread_cond_broadcast(&channel->changed);
    }
    pthread_mutex_unlock(&channel->lock);
    return sent;
}

// A value that was sent before the close is still delivered.
static enum receipt channel_receive(struct channel *channel, int *value, int seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    pthread_mutex_lock(&channel->lock);
    for (int error = 0; !channel->full && !channel->closed && !error;)
        error = pthread_cond_timedwait(&channel->changed, &channel->lock, &deadline);
    enum receipt receipt = channel->full ? RECEIVED : channel->closed ? CLOSED : TIMED_OUT;
    if (receipt == RECEIVED) {
        *value = channel->value;
        channel->full = false;
        pthread_cond_broadcast(&channel->changed);
    }
    pthread_mutex_unlock(&channel->lock);
    return receipt;
}

static void channel_close(struct channel *channel) {
    pthread_mutex_lock(&channel->lock);
    channel->closed = true;
    pthread_cond_broadcast(&channel->changed);
    pthread_mutex_unlock(&channel->lock);
}

#endif
