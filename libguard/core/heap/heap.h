/* The program's allocations and frees. These take the lock themselves. */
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
/* Memory from this pool can be exported, and its importers can't be told of a front guard. */
void cg_heap_note_exportable_pool(CUmemoryPool pool, bool exportable);

CUresult cg_heap_free(CUdeviceptr address, PFN_cuMemFree_v3020 real);
CUresult cg_heap_free_async(CUdeviceptr address, CUstream handle, PFN_cuMemFreeAsync_v11020 real);

/* Needs the lock. */
void cg_report_bad_free(const char *api, uint64_t address, cg_stack_id stack, struct cg_buffer buffer);

/* Gives back all freed memory that we hold and may release now. Returns whether there was any. */
bool cg_heap_release_held(void);
/* The same for stream-ordered memory alone, which adds no wait for the program's work. */
void cg_heap_release_held_by_pools(void);
/* What cuMemGetInfo should say, given the driver's answer. */
uint64_t cg_heap_free_bytes(uint64_t free_bytes, uint64_t total);
/* Bytes of a pool that are in use only because of us. */
uint64_t cg_heap_pool_overhead(CUmemoryPool pool);
