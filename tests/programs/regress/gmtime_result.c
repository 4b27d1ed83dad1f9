// gmtime fills one buffer for all threads.
// expect: race
#include <time.h>

#include "pair.h"

static const time_t when = 5;

static void *first(void *unused) {
    gmtime(&when); // RACE
    return unused;
}

int main(void) {
    run_pair(first, first);
}
