// flock excludes threads that each open the file.
// expect: clean
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

#include "pair.h"

char path[] = "lockXXXXXX";
int count;

static void *first(void *unused) {
    int file = open(path, O_RDWR);
    flock(file, LOCK_EX);
    count++;
    flock(file, LOCK_UN);
    return unused;
}

int main(void) {
    mkstemp(path);
    run_pair(first, first);
    unlink(path);
}
