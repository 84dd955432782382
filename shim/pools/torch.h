/* The adapter for PyTorch: gives each tensor its own bounds inside the stock caching allocator. */
#pragma once

#include "libguard/support/basics.h"

#define CG_TORCH_POOL_DESCRIPTION \
    "PyTorch's caching allocator (PYTORCH_NO_CUDA_MEMORY_CACHING=1 gives each tensor its own buffer)"

/* Attaches to the allocator if it has been loaded since the last call. Returns true once it is attached. */
bool cg_torch_probe(void);
