/* Range checks for the host's copies and fills. These take the lock themselves, unless they say otherwise. */
#pragma once

#include "libguard/core/state/span.h"
#include "libguard/core/state/stream.h"
#include "libguard/stack/stack.h"

/* The span of a box in pitched memory. Sizes that overflow saturate. */
struct cg_box {
    uint64_t x, y, z, width, height, depth, pitch, layer_height;
};

struct cg_span cg_span_of_box(uint64_t address, struct cg_box box, enum cg_access access, bool on_device);
/* The source and the destination. A side that is an array has no span. */
void cg_spans_of_copy(const CUDA_MEMCPY3D *copy, struct cg_span spans[2]);
struct cg_span cg_span_of_fill(const CUDA_MEMSET_NODE_PARAMS *fill);
struct cg_span cg_span_of_memory_operation(const CUstreamBatchMemOpParams *operation);

struct cg_transfer {
    const char *api;
    const struct cg_span *spans;
    size_t span_count;
    CUstream stream; /* NULL if the call only describes work, as for a graph's node */
    bool reported;
};

/* Reports spans that leave their buffer or lie in a freed one. False if the driver would refuse the call without
 * cudaguard, and wouldn't notice because of our padding or quarantine. */
bool cg_transfer_begin(struct cg_transfer *transfer);
/* Explains a refusal by the driver. Returns `result`. */
CUresult cg_transfer_end(const struct cg_transfer *transfer, CUresult result);

/* Checks stream memory operations, and notes their buffers' use. `stream` is NULL for those of a graph's node. */
void cg_memory_operations_check(const char *api, const CUstreamBatchMemOpParams *operations, size_t count,
                                CUstream stream);
/* As cg_transfer_begin, for one range outside any stream. False if the range was reported. */
bool cg_range_check(const char *api, enum cg_access access, uint64_t address, uint64_t size);
/* Only reports, for work that we can't refuse, such as a graph's copy. Unless the work is sure to happen, the
 * finding is a warning. Needs the lock. */
void cg_span_check(const char *api, struct cg_span span, cg_stack_id stack, bool is_sure);
