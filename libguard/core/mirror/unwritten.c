#include "libguard/core/mirror/unwritten.h"

#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

/* Programs reserve far more managed memory than they touch, and a fill would commit it all. */
#define LARGEST_MANAGED (UINT64_C(1) << 30)
#define COPY_WORDS (UINT64_C(1) << 18)

/*
 * A framework's allocation queues no work, so the program may write a new object from any stream that is ordered after
 * the memory's last use. So other streams must wait for our fill, though they don't wait for the object's stream.
 */
struct pool_fills {
    struct cg_stream *stream;
    CUevent last;      /* follows the stream's latest fill */
    cg_tick filled_at; /* the tick of that fill */
    bool was_idle;     /* so nothing but fills of ours comes before it */
    bool is_pending;
};

static CG_VECTOR(struct pool_fills) pools;
static bool uses_several_streams;

static void note_use(const struct cg_stream *stream)
{
    uses_several_streams |= stream != stream->context->legacy || cg_contexts->next;
}

void cg_unwritten_before_work(struct cg_stream *stream)
{
    if (!cg_core.options.init_check)
        return;
    note_use(stream);
    CG_VECTOR_EACH (pool, &pools) {
        if (!pool->is_pending || pool->stream == stream || !cg_stream_takes_work(stream))
            continue;
        CG_ON_STREAM(stream);
        pool->is_pending = cg_core.driver->cuEventQuery(pool->last) == CUDA_ERROR_NOT_READY;
        if (pool->is_pending)
            cg_context_expect(stream->context, cg_core.driver->cuStreamWaitEvent(stream->handle, pool->last, 0),
                              "waiting for a buffer's fill");
    }
}

static struct pool_fills *fills_of(struct cg_stream *stream)
{
    CG_VECTOR_EACH (pool, &pools)
        if (pool->stream == stream)
            return pool;
    return cg_vector_push(&pools, (struct pool_fills){.stream = stream}) ? &pools.items[pools.count - 1] : NULL;
}

static bool fill_in_stream(const struct cg_block *block)
{
    struct cg_stream *stream = block->stream;
    /* The guard zones of the memory's last owner are checked first. The driver gets no memory back before that. */
    if (block->kind != CG_BLOCK_DEVICE && block->kind != CG_BLOCK_MANAGED)
        cg_backlog_flush(stream);
    cg_stream_catch_up(stream);
    CUresult result =
        cg_core.driver->cuMemsetD32Async(block->start, CG_UNWRITTEN, block->size / sizeof(uint32_t), stream->handle);
    cg_note_own_work(stream);
    return cg_context_expect(stream->context, result, "filling a new buffer");
}

/*
 * To wait for a fill behind other work is to wait for that work too, which could stall the program or hang it. That is
 * risked only while it has used nothing but the default stream, and no kernel there may be waiting for the host.
 */
static bool may_fill_now(const struct pool_fills *pool)
{
    const struct cg_stream *stream = pool->stream;
    bool may_queue = !uses_several_streams && !cg_stream_may_wait_for_host(stream);
    return may_queue || (pool->was_idle && stream->progress.last_work == pool->filled_at) ||
           cg_core.driver->cuStreamQuery(stream->handle) == CUDA_SUCCESS;
}

static bool fill_pool_object(const struct cg_block *block)
{
    struct cg_stream *stream = block->stream;
    note_use(stream);
    struct pool_fills *pool = fills_of(stream);
    if (!pool || block->order.has_rival || !may_fill_now(pool) || !fill_in_stream(block))
        return false;
    pool->was_idle = uses_several_streams;
    pool->filled_at = stream->progress.last_work;
    pool->is_pending = cg_stream_record(stream, &pool->last);
    if (!pool->is_pending)
        cg_core.driver->cuStreamSynchronize(stream->handle);
    return true;
}

/* Such a kernel may hold every multiprocessor until the stream's next copy arrives, and our fill needs one. */
static bool others_may_run_kernels(const struct cg_stream *stream)
{
    CG_VECTOR_EACH (other, &stream->context->streams)
        if (*other != stream && (*other)->progress.last_kernel > (*other)->progress.done)
            return true;
    return false;
}

/* A running kernel may hold every multiprocessor until the host goes on. Copies from the host need none. */
static bool fill_by_copies(const struct cg_block *block)
{
    const struct cg_driver *driver = cg_core.driver;
    uint64_t start = block->start, words = block->size / sizeof(uint32_t), step = cg_min(words, COPY_WORDS);
    uint32_t *pattern = malloc(step * sizeof *pattern);
    CUstream stream = NULL;
    bool is_started = pattern && driver->cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0) == CUDA_SUCCESS;
    if (is_started) {
        cg_unlock();
        for (uint64_t i = 0; i < step; i++)
            pattern[i] = CG_UNWRITTEN;
        for (uint64_t done = 0; done < words; done += step)
            driver->cuMemcpyHtoDAsync(start + done * sizeof *pattern, pattern,
                                      cg_min(step, words - done) * sizeof *pattern, stream);
        driver->cuStreamSynchronize(stream);
        driver->cuStreamDestroy(stream);
        cg_lock();
    }
    free(pattern);
    return is_started;
}

bool cg_unwritten_fill(const struct cg_block *block)
{
    struct cg_stream *stream = block->stream;
    struct cg_context *context = block->context;
    const struct cg_block *memory = block->kind == CG_BLOCK_PIECE ? cg_allocation_at(block->start) : block;
    if (!memory || block->held.is_elsewhere || !cg_context_works(context) || block->size < sizeof(uint32_t) ||
        block->start % sizeof(uint32_t))
        return false;
    /* The host may write managed or pinned memory at once, with no call that could wait for a fill in a stream. */
    bool is_the_hosts = memory->kind == CG_BLOCK_MANAGED || memory->kind == CG_BLOCK_PINNED ||
                        memory->kind == CG_BLOCK_REGISTERED || memory->held.is_elsewhere;
    if (is_the_hosts && (block != memory || !context->checks_managed_memory || block->size > LARGEST_MANAGED))
        return false;
    CG_ON_STREAM(stream);
    if (!cg_stream_is_own(stream)) {
        bool is_pool_object = block->kind == CG_BLOCK_PIECE || block->pool.framework_owned;
        /* Behind a kernel that waits for the host, our fills could use up the stream's queue, and block the host. */
        return cg_stream_takes_work(stream) && !others_may_run_kernels(stream) &&
               (is_pool_object ? fill_pool_object(block)
                               : !cg_stream_may_wait_for_host(stream) && fill_in_stream(block));
    }
    /* A piece's owner waits for our stream anyway. */
    if (block->kind != CG_BLOCK_PIECE && cg_context_may_run_kernels(context))
        return block->kind == CG_BLOCK_DEVICE && fill_by_copies(block);
    if (!fill_in_stream(block))
        return false;
    cg_own_stream_wait(context);
    return true;
}

void cg_unwritten_close(const struct cg_context *context)
{
    for (size_t i = pools.count; i--;)
        if (pools.items[i].stream->context == context)
            pools.items[i] = pools.items[--pools.count];
}
