// Search as you type. Every access is locked, but answers are shown in the order in which they
// arrive, so the answer to an old query overwrites that to the new one.
// expect: stale-write
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unravel/annotate.h>

struct search {
    const char *query;
    struct unravel_request request;
    sem_t answered;
    pthread_t thread;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct search *newest;
const char *shown;

static void *await_answer(void *argument) {
    struct search *search = argument;
    sem_wait(&search->answered);
    unravel_request_response(search->request);
    pthread_mutex_lock(&lock);
    unravel_request_write(search->request, &shown);
    shown = search->query;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void type(struct search *search) {
    sem_init(&search->answered, 0, 0);
    pthread_mutex_lock(&lock);
    search->request = unravel_request_begin("search");
    newest = search;
    pthread_mutex_unlock(&lock);
    pthread_create(&search->thread, NULL, await_answer, search);
}

static void answer(struct search *search) {
    sem_post(&search->answered);
    pthread_join(search->thread, NULL);
}

int main(void) {
    struct search first = {.query = "ca"}, second = {.query = "cat"};
    type(&first);
    type(&second);
    answer(&second); // the shorter query matches more, and takes longer
    answer(&first);
    printf("results for %s, after typing %s\n", shown, newest->query);
    return 0;
}
