/* A graph's node may launch a twin or a proxy, where the program gave its own kernel and must get that back. These
 * change the handles in a description of a node. `kernel` may be NULL. They take no lock. */
#pragma once

#include "libguard/driver/driver.h"

void cg_node_use_proxy(CUfunction *function, CUkernel *kernel, CUcontext context);
void cg_node_hide_substitute(CUfunction *function, CUkernel *kernel);
