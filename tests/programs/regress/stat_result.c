// The kernel fills one buffer for two threads.
// expect: race
#include <sys/stat.h>

#include "pair.h"

struct stat status;

static void *first(void *unused) {
    stat("/", &status); // RACE
    return unused;
}

int main(void) {
    run_pair(first, first);
}
