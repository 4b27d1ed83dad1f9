/* graph.c: adjacency arrays and Tarjan's strongly connected components, without recursion. */
#include "analyze/graph.h"

struct edge {
    uint32_t from, to;
};

struct digraph digraph_new(void) {
    return (struct digraph){.edges = g_array_new(FALSE, FALSE, sizeof(struct edge))};
}

void digraph_add(struct digraph *graph, uint32_t from, uint32_t to) {
    struct edge edge = {from, to};
    g_array_append_val(graph->edges, edge);
}

void digraph_index(struct digraph *graph, uint32_t vertices) {
    const GArray *edges = graph->edges;
    graph->vertices = vertices;
    graph->first = g_new0(uint32_t, (size_t)vertices + 1);
    graph->targets = g_new(uint32_t, edges->len);
    for (guint i = 0; i < edges->len; i++)
        graph->first[g_array_index(edges, struct edge, i).from]++;
    for (uint32_t vertex = 0; vertex < vertices; vertex++)
        graph->first[vertex + 1] += graph->first[vertex];
    for (guint i = edges->len; i-- > 0;) {
        struct edge edge = g_array_index(edges, struct edge, i);
        graph->targets[--graph->first[edge.from]] = edge.to;
    }
}

void digraph_clear(struct digraph *graph) {
    g_array_unref(graph->edges);
    g_free(graph->first);
    g_free(graph->targets);
}

#define NO_VERTEX UINT32_MAX
#define FINISHED UINT32_MAX

struct visit {
    uint32_t order;  /* 0: not reached */
    uint32_t lowest; /* the lowest order that it reaches, or FINISHED once in a component */
    uint32_t next_edge, parent, below;
};

struct search {
    const struct digraph *graph;
    struct visit *visits;
    uint32_t *components;
    uint32_t reached, top;
};

static uint32_t enter(struct search *search, uint32_t child, uint32_t parent) {
    uint32_t order = ++search->reached;
    search->visits[child] =
        (struct visit){order, order, search->graph->first[child], parent, search->top};
    search->top = child;
    return child;
}

static uint32_t leave(struct search *search, uint32_t vertex) {
    struct visit *visit = &search->visits[vertex];
    if (visit->lowest != visit->order) {
        struct visit *parent = &search->visits[visit->parent];
        parent->lowest = MIN(parent->lowest, visit->lowest);
        return visit->parent;
    }
    uint32_t component = search->top == vertex ? 0 : visit->order;
    for (; search->top != visit->below; search->top = search->visits[search->top].below) {
        search->components[search->top] = component;
        search->visits[search->top].lowest = FINISHED;
    }
    return visit->parent;
}

static uint32_t advance(struct search *search, uint32_t vertex) {
    struct visit *visit = &search->visits[vertex];
    if (visit->next_edge == search->graph->first[vertex + 1])
        return leave(search, vertex);
    uint32_t target = search->graph->targets[visit->next_edge++];
    if (!search->visits[target].order)
        return enter(search, target, vertex);
    visit->lowest = MIN(visit->lowest, search->visits[target].lowest);
    return vertex;
}

uint32_t *digraph_cycles(const struct digraph *graph) {
    struct visit *visits = g_new0(struct visit, graph->vertices);
    struct search search = {graph, visits, g_new0(uint32_t, graph->vertices), 0, NO_VERTEX};
    for (uint32_t root = 0; root < graph->vertices; root++) {
        uint32_t vertex = visits[root].order ? NO_VERTEX : enter(&search, root, NO_VERTEX);
        while (vertex != NO_VERTEX)
            vertex = advance(&search, vertex);
    }
    g_free(visits);
    return search.components;
}
