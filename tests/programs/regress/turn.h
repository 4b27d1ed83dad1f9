/* Makes one thread go after another, through a file's offset, which orders nothing. */
#include <stdio.h>
#include <unistd.h>

static int turn_file;

__attribute__((constructor)) static void open_turn_file(void) {
    turn_file = fileno(tmpfile());
}

static inline void give_turn(void) {
    lseek(turn_file, 1, SEEK_SET);
}

static inline void await_turn(void) {
    while (lseek(turn_file, 0, SEEK_CUR) == 0)
        usleep(200);
}
