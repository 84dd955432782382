/* Annotates each of PyTorch's CUDA allocations with the tensor that it is for. */
#pragma once

/* Call this once the allocator is known to give each tensor a buffer of its own. Takes the loader's lock. */
void cg_torch_watch_shapes(void);
