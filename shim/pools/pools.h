/*
 * Stream-ordered pools whose requests we can enlarge, such as PyTorch's and CuPy's. These functions enter the library
 * themselves, and do nothing where it isn't active. Stream 0 is the legacy stream.
 */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* What to ask the pool for, so that an object of `size` bytes has room for a guard zone. */
uint64_t cg_pool_padded_size(uint64_t size);
/* Brackets the request: what the pool takes from the driver meanwhile needs no guard zones of its own. */
void cg_pool_set_growing(bool growing);
bool cg_pool_is_growing(void);

/* The pool answered with a block of `block_size` bytes. A `size` of 0 says that the object's size is unknown. */
void cg_pool_hand_out(uint64_t address, uint64_t size, uint64_t block_size, CUstream stream);
void cg_pool_take_back(uint64_t address);

bool cg_pool_wants_fences(void);
/* 0 if the pool should serve the object. */
uint64_t cg_pool_fenced_alloc(uint64_t size, CUstream stream);
void cg_pool_fenced_free(uint64_t address);
