// One of GLib's own threads looks into a table that the program changes, so only one side writes.
// expect: race
// flags: $(pkg-config --cflags --libs glib-2.0)
#include <glib.h>

#include "pair.h"
#include "turn.h"

GHashTable *table;

static void *first(void *unused) {
    g_hash_table_insert(table, table, table); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    g_hash_table_lookup(table, table); // RACE
    return unused;
}

int main(void) {
    table = g_hash_table_new(NULL, NULL);
    GThread *reader = g_thread_new("reader", second, NULL);
    first(NULL);
    g_thread_join(reader);
}
