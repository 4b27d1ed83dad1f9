// The reader closes the channel however it leaves, which makes the searcher's next send fail.
// expect: clean
#include "channel.h"

static struct channel results = CHANNEL_INITIALIZER;

static void *search(void *unused) {
    for (int hit = 1; hit <= 3; hit++)
        if (!channel_send(&results, hit))
            break;
    channel_close(&results);
    return unused;
}

static int count_hits(void) {
    int count = 0;
    for (int hit; channel_receive(&results, &hit, 1) == RECEIVED;)
        count++;
    channel_close(&results);
    return count;
}

int main(void) {
    pthread_t searcher;
    pthread_create(&searcher, NULL, search, NULL);
    count_hits();
    return pthread_join(searcher, NULL);
}
