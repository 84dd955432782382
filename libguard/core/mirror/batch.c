#include "libguard/core/mirror/batch.h"

#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/streams.h"

/* Each op waits for memory, so an update is quickest if each of a block's eight warps has at most one. */
#define MIN_OPS_IN_SHARE 7U
static_assert(MIN_OPS_IN_SHARE * CG_MAX_SHARES >= CG_LARGE_BATCH, "the header must have room for every share");

void cg_stream_catch_up(struct cg_stream *stream)
{
    const struct cg_driver *driver = cg_core.driver;
    struct cg_context *context = stream->context;
    if (stream->backlog.caught_up == context->updates.own_batches || stream == context->own ||
        !cg_context_works(context))
        return;
    CUresult result = CUDA_SUCCESS;
    if (context->updates.own_batches_marked != context->updates.own_batches)
        result = driver->cuEventRecord(context->updates.own_progress, context->own->handle);
    if (!result)
        result = driver->cuStreamWaitEvent(stream->handle, context->updates.own_progress, 0);
    stream->backlog.caught_up = context->updates.own_batches_marked = context->updates.own_batches;
    cg_context_expect(context, result, "ordering a table update");
}

bool cg_stream_record(struct cg_stream *stream, CUevent *event)
{
    /* An event that is made in a green context would end with it. */
    if (!*event) {
        CG_IN_CONTEXT(stream->context);
        if (cg_core.driver->cuEventCreate(event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
            *event = NULL;
    }
    CG_ON_STREAM(stream);
    return *event && cg_core.driver->cuEventRecord(*event, stream->handle) == CUDA_SUCCESS;
}

void cg_note_own_work(struct cg_stream *stream)
{
    if (cg_stream_is_own(stream))
        stream->context->updates.own_batches++;
    else
        cg_stream_note_work(stream, CG_OWN_WORK);
}

static bool launch_batch(struct cg_stream *stream)
{
    struct cg_context *context = stream->context;
    struct cg_batch_header *header = &context->updates.batch.header;
    if (!cg_context_works(context))
        return false;
    /* A small batch is the start of a large one, and the driver copies only as much as the kernel takes. */
    enum cg_own_kernel kernel = header->count <= CG_SMALL_BATCH ? CG_UPDATE_KERNEL : CG_LARGE_UPDATE_KERNEL;
    header->mailbox = context->mailbox.device;
    header->version++;
    header->marker = (uint32_t)stream->marker.owed;
    header->marker_at = stream->marker.owed ? cg_marker_address(context, stream->marker.slot) : 0;
    stream->marker.owed = 0;
    CUresult result = cg_own_kernel_launch(kernel, header->last_share + 1U, &context->updates.batch, stream);
    cg_note_own_work(stream);
    return cg_context_expect(context, result, "updating the table and the canaries");
}

void cg_batch_end(struct cg_stream *stream)
{
    struct cg_batch_header *header = &stream->context->updates.batch.header;
    if (!header->count)
        return;
    CG_ASSERT(stream->context->updates.batch_stream == stream);
    cg_stream_catch_up(stream);
    launch_batch(stream);
    header->unlists_zones = header->count = header->last_share = 0;
}

bool cg_batch_send_marker(struct cg_stream *stream)
{
    CG_ASSERT(!stream->context->updates.batch.header.count);
    return launch_batch(stream);
}

void cg_batch_allow_cut(struct cg_stream *stream)
{
    struct cg_batch_header *header = &stream->context->updates.batch.header;
    if (header->count >= header->share_starts[header->last_share] + MIN_OPS_IN_SHARE && header->count < CG_LARGE_BATCH)
        header->share_starts[++header->last_share] = header->count;
}

void cg_batch_add(struct cg_stream *stream, struct cg_op op)
{
    struct cg_large_batch *batch = &stream->context->updates.batch;
    CG_ASSERT(cg_lock_is_held && (!batch->header.count || stream->context->updates.batch_stream == stream));
    stream->context->updates.batch_stream = stream;
    if (batch->header.count == CG_LARGE_BATCH)
        cg_batch_end(stream);
    /* A fill may overwrite a guard zone that is verified, and must then stay in the same share. */
    if (op.type == CG_OP_FILL && !batch->header.unlists_zones)
        cg_batch_allow_cut(stream);
    CG_ASSERT(op.type != CG_OP_VERIFY || !batch->header.last_share);
    batch->header.unlists_zones |= op.type == CG_OP_VERIFY;
    batch->ops[batch->header.count++] = op;
}

void cg_own_stream_wait(struct cg_context *context)
{
    if (!cg_context_works(context))
        return;
    CG_IN_CONTEXT(context);
    CUstream own = context->own->handle;
    cg_unlock();
    CUresult result = cg_core.driver->cuStreamSynchronize(own);
    cg_lock();
    cg_context_expect(context, result, "waiting for cudaguard's kernels");
}
