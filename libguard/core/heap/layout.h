/* How large a buffer's guard zones are, and how much of a device's memory guard zones may take. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

struct cg_layout {
    uint64_t before, after; /* canary bytes */
    uint64_t raw_size;      /* to ask the driver for */
    uint64_t overhead;
};

/* These go by the options alone. `cg_padding_before` keeps the alignment that programs and libraries rely on. */
uint64_t cg_padding_before(uint64_t size);
uint64_t cg_padding_after(uint64_t size);

struct cg_layout cg_layout_unpadded(uint64_t size);
/* Gives no guard zones if the size is absurd, or the device's allowance for padding is spent. */
struct cg_layout cg_layout_plan(struct cg_context *context, enum cg_block_kind kind, uint64_t size, bool may_shift);
/* The same for a pinned buffer, which has a zone behind it alone. All of those share an allowance of their own. */
uint64_t cg_layout_pinned_size(uint64_t size);
/* The memory that the driver spends on the padding of a buffer. */
uint64_t cg_layout_overhead(uint64_t size, uint64_t raw_size);
/* Sets how much of its allowance the block takes. */
void cg_layout_charge(struct cg_block *block, uint64_t overhead);

/* Whether the device could ever hold this much. */
bool cg_device_could_hold(struct cg_context *context, uint64_t size);
/* What to tell a program that asks how much is free, such that it can go on to allocate all of it. */
uint64_t cg_layout_reportable_free_bytes(struct cg_context *context, uint64_t free_bytes);
