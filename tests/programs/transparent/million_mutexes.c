// Two threads lock each of a million mutexes, and then one holds 256 of them at the same time.
// expect: clean
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { ROWS = 1000000, HELD = 256 };

static struct row {
    pthread_mutex_t lock;
    long value;
} * rows;

static void *sweep(void *backwards) {
    for (int i = 0; i < ROWS; i++) {
        struct row *row = &rows[backwards ? ROWS - 1 - i : i];
        pthread_mutex_lock(&row->lock);
        row->value++;
        pthread_mutex_unlock(&row->lock);
    }
    return NULL;
}

int main(void) {
    CHECK(rows = calloc(ROWS, sizeof *rows));
    for (int i = 0; i < ROWS; i++)
        CHECK(pthread_mutex_init(&rows[i].lock, NULL) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, sweep, rows) == 0);
    sweep(NULL);
    for (int i = 0; i < HELD; i++)
        pthread_mutex_lock(&rows[i].lock);
    for (int i = 0; i < HELD; i++)
        rows[i].value++;
    for (int i = 0; i < HELD; i++)
        pthread_mutex_unlock(&rows[i].lock);
    pthread_join(thread, NULL);
    long total = 0;
    for (int i = 0; i < ROWS; i++) {
        total += rows[i].value;
        CHECK(pthread_mutex_destroy(&rows[i].lock) == 0);
    }
    free(rows);
    printf("total %ld\n", total);
    return total != 2L * ROWS + HELD;
}
