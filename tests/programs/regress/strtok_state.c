// strtok keeps its position in one place for all threads.
// expect: race
#include <string.h>

#include "pair.h"

static void *first(void *unused) {
    char words[] = "a b c";
    strtok(words, " "); // RACE
    return unused;
}

int main(void) {
    run_pair(first, first);
}
