/* Gives each tensor its own bounds inside PyTorch's stock caching allocator. */
#pragma once

#include "libguard/support/basics.h"

#define CG_TORCH_POOL_DESCRIPTION \
    "PyTorch's caching allocator (PYTORCH_NO_CUDA_MEMORY_CACHING=1 gives each tensor its own buffer)"

/* For cg_frameworks_probe. Attaches if the allocator has been loaded since the last call. True once attached. */
bool cg_torch_probe(void);
