// A path is changed while another thread uses it.
// expect: race
#include "pair.h"

char path[] = "/dev/null";
int missing;

static void *first(void *unused) {
    missing = access(path, F_OK); // RACE
    return unused;
}

static void *second(void *unused) {
    path[5] = 'f'; // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
