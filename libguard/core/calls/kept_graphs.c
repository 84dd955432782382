#include "libguard/core/calls/kept_graphs.h"

#include "libguard/core/state/core.h"
#include "libguard/support/map.h"

struct kept {
    unsigned keepers;
    bool is_destroyed; /* as far as the program knows */
};

static struct cg_map graphs;
/* A set. An entry may outlast its graph, and then only stops another with that handle from being kept. */
static struct cg_map owned_by_nodes;

void cg_graph_note_owned_by_node(CUgraph graph)
{
    CG_LOCK_BLOCK();
    cg_map_put(&owned_by_nodes, (uintptr_t)graph, graph);
}

bool cg_graph_may_be_kept(CUgraph graph)
{
    return !cg_map_get(&owned_by_nodes, (uintptr_t)graph);
}

bool cg_graph_keep(CUgraph graph)
{
    struct kept *kept = cg_map_get(&graphs, (uintptr_t)graph);
    if (!kept && (kept = calloc(1, sizeof *kept)) && !cg_map_put(&graphs, (uintptr_t)graph, kept)) {
        free(kept);
        return false;
    }
    return kept && ++kept->keepers;
}

CUgraph cg_graph_let_go(CUgraph graph)
{
    struct kept *kept = graph ? cg_map_get(&graphs, (uintptr_t)graph) : NULL;
    if (!kept || --kept->keepers)
        return NULL;
    bool is_destroyed = kept->is_destroyed;
    free(cg_map_remove(&graphs, (uintptr_t)graph));
    return is_destroyed ? graph : NULL;
}

bool cg_graph_put_off_destruction(CUgraph graph)
{
    CG_LOCK_BLOCK();
    struct kept *kept = graph ? cg_map_get(&graphs, (uintptr_t)graph) : NULL;
    if (kept)
        kept->is_destroyed = true;
    return kept;
}
