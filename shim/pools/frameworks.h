/* Finds the memory pools that the program uses. It attaches the adapters that must wait for their library to be loaded,
 * and names in the summary each known pool that has no adapter. pools.h says how to add one. */
#pragma once

/* Looks for pools that were loaded since the last call, which costs little if none was. Call it with no lock of ours
 * held: at each cuInit, after a context is made, and before each allocation from the driver. */
void cg_frameworks_probe(void);
