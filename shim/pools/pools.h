/*
 * What the adapter for a memory pool calls. A pool cuts many objects out of one allocation from the driver, so without
 * an adapter an overrun from one object into the next goes unseen. To add the adapter for a stream-ordered pool:
 *
 * 1. Write one file in this folder that intercepts the pool's functions: exported ones with CG_LIBRARY_HOOK, or others
 *    by attaching from cg_frameworks_probe, as torch.c does. A pool in Python gets a row in ADAPTERS, in shim/python.
 * 2. To allocate, ask the pool for cg_pool_padded_size bytes under cg_pool_set_growing, then call cg_pool_hand_out.
 *    To free, call cg_pool_take_back before the pool can reuse the block.
 * 3. If cg_pool_wants_fences, try cg_pool_fenced_alloc first. Do none of this if the option framework_pools is off.
 *
 * A pool that has no stream order calls the core itself, as nvshmem_heap.c does. So does one whose requests we can't
 * enlarge, or see only in part, as rmm.c does. One that can't be intercepted gets a row in frameworks.c. These
 * functions do nothing while the library is inactive. Stream 0 is the legacy stream.
 */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* Returns the size to ask the pool for, so that an object of `size` bytes has room for a guard zone. */
uint64_t cg_pool_padded_size(uint64_t size);
/* Set this around the request: what the pool takes from the driver meanwhile needs no guard zones of its own. */
void cg_pool_set_growing(bool growing);
bool cg_pool_is_growing(void);

/* Gives bounds to an object that got a block of `block_size` bytes. A `size` of 0 means that its size is unknown. */
void cg_pool_hand_out(uint64_t address, uint64_t size, uint64_t block_size, CUstream stream);
void cg_pool_take_back(uint64_t address);

/* Call this with 1 when the pool starts to serve from memory that it sets aside for graphs, and with -1 when it stops.
 */
void cg_pool_count_private(int change);
bool cg_pool_may_be_private(void);

bool cg_pool_wants_fences(void);
/* Allocates an object outside the pool, beside an unmapped page. Returns 0 if the pool should serve it instead. */
uint64_t cg_pool_fenced_alloc(uint64_t size, CUstream stream);
void cg_pool_fenced_free(uint64_t address);
