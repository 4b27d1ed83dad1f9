// Two threads change one GLib table: all of the race lies inside the library, so it is a note.
// expect: clean
// flags: $(pkg-config --cflags --libs glib-2.0)
#include <glib.h>

#include "pair.h"
#include "turn.h"

GHashTable *table;

static void *first(void *unused) {
    g_hash_table_insert(table, GINT_TO_POINTER(1), NULL);
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    g_hash_table_remove_all(table);
    g_hash_table_unref(table);
    return unused;
}

int main(void) {
    table = g_hash_table_new(NULL, NULL);
    run_pair(first, second);
}
