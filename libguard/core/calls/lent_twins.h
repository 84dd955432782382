/*
 * A launch whose pointers are into plain buffers is captured without a twin, as the program may copy that node to
 * places where we couldn't keep its bounds up to date. An executable graph can't be copied. So its nodes are "lent"
 * twins, which spare them the table, until one of their buffers changes. Only the filters trust those bounds.
 */
#pragma once

#include "libguard/core/calls/graph_nodes.h"

/* Gives a `twin` to each node that could run one, for cg_twin_lend. Call without the lock. */
void cg_twins_offer(struct cg_graph_nodes *graph, CUgraph source);
/* For a node with such a twin. Has the executable launch that, or else drops it. */
void cg_twin_lend(CUgraphExec executable, struct cg_node *node);
bool cg_twin_is_lent(const struct cg_node *node);
/* Whether a lent twin's bounds are still those that the table has. */
bool cg_lent_twin_is_current(const struct cg_node *node);
/* Has the node launch the program's kernel again. */
void cg_twin_take_back(CUgraphExec executable, struct cg_node *node);
