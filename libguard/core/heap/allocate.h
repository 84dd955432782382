/* The program's device, managed and stream-ordered allocations, which get guard zones or a fence. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/driver/driver.h"

struct cg_alloc_request {
    enum cg_block_kind kind; /* device, managed or pool */
    uint64_t size;
    CUstream stream;   /* for a pool */
    CUmemoryPool pool; /* if the program named one */
    bool may_be_fenced;
    /*
     * Makes the program's own call, for `*raw_size` bytes in place of `size`. A pitched call, whose size is only a
     * guess until the driver has chosen the pitch, corrects both.
     */
    CUresult (*allocate)(struct cg_alloc_request *request, uint64_t *raw_size, CUdeviceptr *raw);
};

CUresult cg_heap_allocate(struct cg_alloc_request *request, CUdeviceptr *address);
/* While this is set, the calling thread's cuMemAlloc makes a segment for a framework's pool. The segment's pieces will
 * have guard zones, so it needs none, and it is never a leak. May be called outside cg_enter. */
void cg_heap_pool_is_growing(bool growing);
