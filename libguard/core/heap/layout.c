#include "libguard/core/heap/layout.h"

#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/device.h"

#define KIB ((uint64_t)1024)
#define LARGEST_AUTO_PADDING (32 * KIB)
#define LARGEST_PADDING (KIB * KIB * KIB)
/* The driver gives anything larger whole pages of its own. */
#define LARGEST_SHARED_ALLOCATION (KIB * KIB)
#define HOST_PAGE (4 * KIB)
#define RDMA_PAGE (64 * KIB)
#define PINNED_ALLOWANCE (64 * KIB * KIB)

/* Fractions of a device's memory. */
#define PADDING_SHARE 32
#define HIDDEN_RESERVE_SHARE 512

static uint64_t pinned_overhead;

static uint64_t alignment_for(uint64_t size)
{
    return size >= LARGEST_SHARED_ALLOCATION ? RDMA_PAGE : size >= RDMA_PAGE ? HOST_PAGE : CG_GRANULE;
}

uint64_t cg_padding_before(uint64_t size)
{
    uint64_t wanted = cg_core.options.padding_before;
    return cg_round_up(wanted == CG_PADDING_AUTO ? 1 : cg_min(wanted, LARGEST_PADDING), alignment_for(size));
}

uint64_t cg_padding_after(uint64_t size)
{
    uint64_t wanted = cg_core.options.padding;
    if (wanted != CG_PADDING_AUTO)
        return cg_min(wanted, LARGEST_PADDING);
    return cg_max(CG_GRANULE, cg_min(size / 32, LARGEST_AUTO_PADDING));
}

/* The device memory that the driver spends on an allocation of this size. */
static uint64_t driver_cost(uint64_t size)
{
    return cg_round_up(size, size > LARGEST_SHARED_ALLOCATION ? CG_PAGE_SIZE : CG_GRANULE);
}

static struct cg_device *measured_device(struct cg_context *context)
{
    struct cg_device *device = cg_device_of(context->device);
    size_t free_bytes, total;
    if (device->memory)
        return device;
    CG_IN_CONTEXT(context);
    if (cg_core.driver->cuMemGetInfo(&free_bytes, &total) == CUDA_SUCCESS) {
        device->memory = total;
        device->overhead_limit = total / PADDING_SHARE;
    }
    return device;
}

bool cg_device_could_hold(struct cg_context *context, uint64_t size)
{
    return size <= measured_device(context)->memory;
}

struct cg_layout cg_layout_unpadded(uint64_t size)
{
    return (struct cg_layout){.raw_size = size};
}

struct cg_layout cg_layout_plan(struct cg_context *context, enum cg_block_kind kind, uint64_t size, bool may_shift)
{
    if (size > CG_OPEN_END || !cg_context_works(context) ||
        (kind == CG_BLOCK_MANAGED && !context->checks_managed_memory))
        return cg_layout_unpadded(size);
    struct cg_layout layout = {.before = may_shift ? cg_padding_before(size) : 0};
    layout.after = cg_round_up(size + cg_padding_after(size), CG_GRANULE) - size;
    layout.raw_size = layout.before + size + layout.after;
    if (kind == CG_BLOCK_POOL) {
        layout.overhead = layout.raw_size - cg_round_up(size, CG_GRANULE);
    } else {
        /* Owning the last page whole costs nothing, and lets the table cover it with one entry. */
        layout.raw_size = driver_cost(layout.raw_size);
        layout.overhead = cg_layout_overhead(size, layout.raw_size);
    }
    const struct cg_device *device = measured_device(context);
    /* Padding that the user set by hand is bounded only by what the driver can give. */
    bool is_rationed = device->has_reported_free_memory || cg_core.options.padding == CG_PADDING_AUTO;
    if (is_rationed && layout.overhead && device->overhead + layout.overhead > device->overhead_limit)
        return cg_layout_unpadded(size);
    return layout;
}

uint64_t cg_layout_overhead(uint64_t size, uint64_t raw_size)
{
    return driver_cost(raw_size) - driver_cost(size);
}

uint64_t cg_layout_pinned_size(uint64_t size)
{
    if (size > CG_OPEN_END || !cg_padding_after(size))
        return size;
    /* The driver packs small buffers, so a program that asks only for whole pages may count on getting whole ones. */
    uint64_t raw_size = cg_round_up(size + cg_padding_after(size), size % HOST_PAGE ? CG_GRANULE : HOST_PAGE);
    return pinned_overhead + cg_layout_overhead(size, raw_size) <= PINNED_ALLOWANCE ? raw_size : size;
}

void cg_layout_charge(struct cg_block *block, uint64_t overhead)
{
    uint64_t *spent = block->kind == CG_BLOCK_PINNED ? &pinned_overhead : &cg_device_of(block->device)->overhead;
    *spent += overhead - block->held.overhead;
    block->held.overhead = overhead;
}

uint64_t cg_layout_reportable_free_bytes(struct cg_context *context, uint64_t free_bytes)
{
    /* Padding can't be given back on demand, so from now on it is limited to a reserve that we don't report as free. */
    struct cg_device *device = measured_device(context);
    if (!device->has_reported_free_memory)
        device->overhead_limit =
            cg_min(device->overhead_limit, device->overhead + device->memory / HIDDEN_RESERVE_SHARE);
    device->has_reported_free_memory = true;
    uint64_t reserve = device->overhead_limit - cg_min(device->overhead, device->overhead_limit);
    return free_bytes - cg_min(reserve, free_bytes);
}
