// Two threads change one GLib table. All of the race lies inside the library, but it is theirs.
// expect: race
// flags: $(pkg-config --cflags --libs glib-2.0)
#include <glib.h>

#include "pair.h"
#include "turn.h"

GHashTable *table;

static void *first(void *unused) {
    g_hash_table_insert(table, GINT_TO_POINTER(1), NULL); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    g_hash_table_insert(table, GINT_TO_POINTER(2), NULL); // RACE
    return unused;
}

int main(void) {
    table = g_hash_table_new(NULL, NULL);
    run_pair(first, second);
}
