// Two threads drive one zlib stream.
// expect: race
// flags: -lz
#include <stdlib.h>
#include <zlib.h>

#include "pair.h"
#include "turn.h"

z_stream *stream;
unsigned char in[99], out[999];

static void *first(void *unused) {
    deflate(stream, Z_NO_FLUSH); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    deflate(stream, Z_NO_FLUSH); // RACE
    return unused;
}

int main(void) {
    stream = malloc(sizeof *stream);
    *stream = (z_stream){.next_in = in, .avail_in = 99, .next_out = out, .avail_out = 999};
    deflateInit(stream, 6);
    run_pair(first, second);
}
