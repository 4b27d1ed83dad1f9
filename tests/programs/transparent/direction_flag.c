// Two threads fill the same rows backwards, so that stores are checked, and hand-overs logged,
// while the direction flag is set.
// expect: clean
#include <pthread.h>
#include <stdio.h>
#include <unravel/annotate.h>

enum { ROWS = 64, LAST = 50, FILLED = 40 };

char rows[ROWS][64];

static void *fill(void *unused) {
    for (int row = 0; row < ROWS; row++) {
        char *last = &rows[row][LAST];
        __asm__ volatile("std\n.rept %c2\nstosb\n.endr\ncld"
                         : "+D"(last)
                         : "a"(1), "i"(FILLED)
                         : "memory");
    }
    return unused;
}

int main(void) {
    unravel_benign_race(rows, sizeof rows);
    pthread_t other;
    pthread_create(&other, NULL, fill, NULL);
    fill(NULL);
    pthread_join(other, NULL);
    printf("%d %d\n", rows[0][LAST], rows[ROWS - 1][LAST - FILLED]);
    return 0;
}
