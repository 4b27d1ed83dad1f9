// One thread writes `total` and then takes a lock; later another takes the lock and then writes it.
// The argument says what their critical sections share: "nothing", a "flag" that the second obeys,
// or the write itself ("inside").
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *sharing;
int total, done;

static void *first(void *unused) {
    int inside = strcmp(sharing, "inside") == 0;
    if (!inside)
        total = 1;
    pthread_mutex_lock(&lock);
    if (inside)
        total = 1;
    done = 1;
    pthread_mutex_unlock(&lock);
    mkdir("first-is-done", 0700);
    return unused;
}

static void *second(void *unused) {
    int inside = strcmp(sharing, "inside") == 0, obeys = strcmp(sharing, "flag") == 0;
    /* The file system fixes who locks first, unseen. In a replay the folder is already there. */
    while (access("first-is-done", F_OK) != 0)
        sched_yield();
    pthread_mutex_lock(&lock);
    int goes_on = obeys ? *(volatile int *)&done : !inside;
    if (inside)
        total = 2;
    pthread_mutex_unlock(&lock);
    if (goes_on)
        total = 2;
    return unused;
}

int main(int count, char **arguments) {
    pthread_t threads[2];
    sharing = arguments[count - 1];
    pthread_create(&threads[0], NULL, first, NULL);
    pthread_create(&threads[1], NULL, second, NULL);
    pthread_join(threads[0], NULL);
    return pthread_join(threads[1], NULL);
}
