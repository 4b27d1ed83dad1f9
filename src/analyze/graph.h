/* graph.h: a directed graph that is built once and then searched. */
#ifndef ANALYZE_GRAPH_H
#define ANALYZE_GRAPH_H

#include <glib.h>
#include <stdint.h>

struct digraph {
    GArray *edges;
    /* After digraph_index(), vertex v leads to targets[first[v]] up to targets[first[v + 1]]. */
    uint32_t vertices, *first, *targets;
};

struct digraph digraph_new(void);
void digraph_add(struct digraph *graph, uint32_t from, uint32_t to);
void digraph_index(struct digraph *graph, uint32_t vertices);
void digraph_clear(struct digraph *graph);

/* For each vertex a number that it shares with exactly those on a cycle with it, or 0 if there are
 * none. The caller frees it. */
uint32_t *digraph_cycles(const struct digraph *graph);

#endif
