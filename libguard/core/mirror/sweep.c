#include "libguard/core/mirror/sweep.h"

#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/canaries.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/mirror/zone_list.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/device.h"
#include "libguard/core/state/registry.h"

#include <string.h>

#define WARPS_PER_BLOCK (CG_SWEEP_THREADS / 32)
/* The other half of the records is left for the program's kernels. */
#define RECORDS_PER_SWEEP (CG_RECORD_SLOTS / 2)
/* This many leave the largest GPUs room for the program's next kernel. */
#define MAX_SWEEP_BLOCKS 512U
#define SLICE_BYTES ((uint64_t)256 * 1024)
#define ROUTINE_SWEEPS_PER_SLICE 16U

static void launch_sweep(struct cg_stream *stream, struct cg_sweep *sweep)
{
    struct cg_context *context = stream->context;
    uint64_t warps = sweep->zone_count;
    for (uint32_t index = 0; index < sweep->range_count; index++)
        warps += (sweep->ranges[index].size + CG_ZONE_LIMIT - 1) / CG_ZONE_LIMIT;
    if (!warps || !cg_context_works(context))
        return;
    sweep->mailbox = context->mailbox.device;
    sweep->record_limit = context->sweeps.record_limit = context->records.canaries_read + RECORDS_PER_SWEEP;
    unsigned blocks = (unsigned)cg_min((warps + WARPS_PER_BLOCK - 1) / WARPS_PER_BLOCK, MAX_SWEEP_BLOCKS);
    CG_ON_STREAM(stream);
    cg_stream_catch_up(stream);
    CUresult result = cg_own_kernel_launch(CG_SWEEP_KERNEL, blocks, sweep, stream);
    cg_context_expect(context, result, "sweeping the guard zones");
    /* A sweep changes nothing, so the program's streams need not wait for one on our own stream. */
    if (!cg_stream_is_own(stream))
        cg_note_own_work(stream);
}

static bool may_be_damaged(const struct cg_block *block)
{
    return block->canaries.written == CG_THROUGHOUT && !block->blame.damaged && cg_context_works(block->context) &&
           block->context->last_kernel > block->died;
}

/* Chooses the next small part of the quarantine for a sweep to check. Each call goes on where the last one ended. */
static uint32_t next_slice(struct cg_context *context, struct cg_poisoned_range ranges[CG_SWEEP_RANGES])
{
    /* Stream-ordered blocks are left out: they may be released while a queued sweep still names them. */
    const struct cg_freed_list *list = &cg_device_of(context->device)->quarantine;
    uint64_t at = context->sweeps.slice_resumes_at, budget = SLICE_BYTES;
    struct cg_block *block = list->count ? cg_allocation_at(at) : NULL;
    /* The round goes from the newest to the oldest, as recent frees are the likeliest to be touched. */
    if (!block || block->held.list != list || cg_core.last_free > context->sweeps.slice_round_began) {
        block = cg_freed_block(list->blocks.last);
        at = 0;
        context->sweeps.slice_round_began = cg_core.tick;
    }
    uint32_t count = 0;
    for (unsigned step = 0; block && budget && step < CG_SWEEP_RANGES; step++) {
        struct cg_poisoned_range whole = cg_canaries_poisoned(block);
        at = cg_max(at, whole.address);
        if (block->context == context && may_be_damaged(block)) {
            uint64_t size = cg_min(whole.address + whole.size - at, budget);
            ranges[count++] = (struct cg_poisoned_range){at, size, block->serial, 0};
            budget -= size;
            at += size;
            if (at < whole.address + whole.size)
                break;
        }
        block = cg_freed_block(block->held.link.previous);
        at = block ? block->low : 0;
    }
    context->sweeps.slice_resumes_at = at;
    return count;
}

static void sweep_zones(struct cg_stream *stream, cg_tick launch, bool with_slice)
{
    struct cg_context *context = stream->context;
    cg_timeline_push("sweep");
    cg_backlog_flush(stream);
    struct cg_sweep sweep = {.launch = launch};
    sweep.range_count = with_slice ? next_slice(context, sweep.ranges) : 0;
    for (unsigned segment = 0; segment < CG_ZONE_SEGMENTS; segment++) {
        sweep.zones = context->zones.segments[segment];
        sweep.zone_count = cg_zone_segment_length(&context->zones, segment);
        if (!sweep.zone_count && !sweep.range_count)
            break;
        launch_sweep(stream, &sweep);
        sweep.range_count = 0;
    }
    cg_timeline_pop();
}

void cg_sweep(struct cg_stream *stream, cg_tick launch)
{
    sweep_zones(stream, launch, true);
}

void cg_sweep_routinely(struct cg_context *context)
{
    bool has_new_free = cg_core.last_free > context->sweeps.slice_round_began;
    sweep_zones(context->own, 0, has_new_free || context->sweeps.routine_count++ % ROUTINE_SWEEPS_PER_SLICE == 0);
}

static void sweep_ranges(struct cg_stream *stream, const struct cg_poisoned_range *ranges, uint32_t count)
{
    struct cg_sweep sweep = {.range_count = count};
    memcpy(sweep.ranges, ranges, count * sizeof *ranges);
    launch_sweep(stream, &sweep);
}

void cg_sweep_freed_block(const struct cg_block *block, struct cg_stream *stream)
{
    if (!may_be_damaged(block))
        return;
    struct cg_poisoned_range poisoned = cg_canaries_poisoned(block);
    sweep_ranges(stream, &poisoned, 1);
}

void cg_sweep_quarantine(struct cg_context *context)
{
    struct cg_device *device = cg_device_of(context->device);
    struct cg_freed_list *lists[] = {&device->quarantine, &device->ordered_quarantine};
    struct cg_poisoned_range ranges[CG_SWEEP_RANGES];
    uint32_t count = 0;
    for (size_t index = 0; index < CG_COUNT(lists); index++) {
        for (struct cg_link *link = lists[index]->blocks.first; link; link = link->next) {
            const struct cg_block *block = cg_freed_block(link);
            bool is_poisoned =
                cg_stream_is_own(block->stream) || block->stream->progress.done >= block->canaries.written_by.tick;
            if (block->context == context && is_poisoned && may_be_damaged(block))
                ranges[count++] = cg_canaries_poisoned(block);
            if (count == CG_SWEEP_RANGES) {
                sweep_ranges(context->own, ranges, count);
                count = 0;
            }
        }
    }
    if (count)
        sweep_ranges(context->own, ranges, count);
}

bool cg_sweep_was_cut_short(struct cg_context *context)
{
    bool was_cut =
        context->sweeps.record_limit && (int32_t)(context->records.canaries_read - context->sweeps.record_limit) >= 0;
    if (was_cut)
        context->sweeps.record_limit = 0;
    return was_cut;
}
