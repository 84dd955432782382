/* Sees inside the memory pools of frameworks that the program has loaded. */
#pragma once

/* Attaches to frameworks that were loaded since the last call; nearly free when nothing was. Call with no lock of ours
 * held: at each cuInit, after a context is made, and before each allocation from the driver. */
void cg_frameworks_probe(void);
