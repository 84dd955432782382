#include "libguard/core/mirror/sweep.h"

#include "libguard/core/heap/quarantine.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/state/core.h"

#include <string.h>

#define WARPS_PER_BLOCK (CG_SWEEP_THREADS / 32)
/* The other half of the records is left for the program's kernels. */
#define RECORDS_PER_SWEEP (CG_RECORD_SLOTS / 2)
/* This many leave the largest GPUs room for the program's next kernel. */
#define MAX_SWEEP_BLOCKS 512U
#define ROUTINE_SWEEPS_PER_SLICE 16U

static void launch_sweep(struct cg_stream *stream, struct cg_sweep *sweep)
{
    struct cg_context *context = stream->context;
    uint64_t warps = sweep->zone_count;
    for (uint32_t index = 0; index < sweep->range_count; index++)
        warps += (sweep->ranges[index].size + CG_ZONE_LIMIT - 1) / CG_ZONE_LIMIT;
    if (!warps || !cg_context_works(context))
        return;
    sweep->mailbox = context->mailbox;
    sweep->record_limit = context->canary_record_limit = context->canary_records_read + RECORDS_PER_SWEEP;
    unsigned blocks = (unsigned)cg_min((warps + WARPS_PER_BLOCK - 1) / WARPS_PER_BLOCK, MAX_SWEEP_BLOCKS);
    struct cg_context_scope scope = cg_context_enter(context);
    cg_stream_catch_up(stream);
    CUresult result = cg_own_kernel_launch(CG_SWEEP_KERNEL, blocks, sweep, stream);
    cg_context_leave(scope);
    cg_context_expect(context, result, "sweeping the guard zones");
    /* Nothing has to follow a sweep of our own stream. */
    if (!cg_stream_is_own(stream))
        cg_note_own_work(stream);
}

static void sweep_zones(struct cg_stream *stream, uint64_t launch, bool with_slice)
{
    struct cg_context *context = stream->context;
    cg_timeline_push("sweep");
    cg_backlog_flush(stream);
    struct cg_sweep sweep = {.launch = launch};
    sweep.range_count = with_slice ? cg_quarantine_slice(context, sweep.ranges) : 0;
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

void cg_sweep(struct cg_stream *stream, uint64_t launch)
{
    sweep_zones(stream, launch, true);
}

void cg_sweep_routinely(struct cg_context *context)
{
    bool has_new_free = cg_core.last_free > context->slice_round_began;
    sweep_zones(context->own, 0, has_new_free || context->routine_sweeps++ % ROUTINE_SWEEPS_PER_SLICE == 0);
}

void cg_sweep_ranges(struct cg_stream *stream, const struct cg_poisoned_range *ranges, uint32_t count)
{
    struct cg_sweep sweep = {.range_count = count};
    memcpy(sweep.ranges, ranges, count * sizeof *ranges);
    launch_sweep(stream, &sweep);
}

bool cg_sweep_was_cut_short(struct cg_context *context)
{
    bool was_cut =
        context->canary_record_limit && (int32_t)(context->canary_records_read - context->canary_record_limit) >= 0;
    if (was_cut)
        context->canary_record_limit = 0;
    return was_cut;
}
