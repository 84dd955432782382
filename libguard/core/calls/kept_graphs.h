/* The driver changes an executable graph's node only by the handle that it has in the source graph, which most programs
 * destroy at once. So a source whose nodes we may have to change is kept until its executables have gone. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* Such a graph ends with its node, by no call that we could put off. Takes the lock. */
void cg_graph_note_owned_by_node(CUgraph graph);
bool cg_graph_may_be_kept(CUgraph graph);
/* False when out of memory. */
bool cg_graph_keep(CUgraph graph);
/* Ends one cg_graph_keep. Returns the graph if it is now to be destroyed, and else NULL. */
CUgraph cg_graph_let_go(CUgraph graph);
/* Whether the program's destruction of the graph must be put off. Takes the lock. */
bool cg_graph_put_off_destruction(CUgraph graph);
