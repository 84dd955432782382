/* What we keep for each of the program's contexts. A green context shares its memory and variables with the primary
 * one, so it counts as a group of that one's streams. Anyone may read this. Each part is written only by the owner that
 * its comment names, and the status by whoever sees the context fail or end. */
#pragma once

#include "kernels/own_kernels_abi.h"
#include "libguard/core/state/stream.h"
#include "libguard/support/map.h"

#define CG_MARKERS 1024
#define CG_LEAF_SIZES 3
#define CG_ZONE_SEGMENTS 12U

enum cg_own_kernel {
    CG_SWEEP_KERNEL,
    CG_UPDATE_KERNEL,
    CG_LARGE_UPDATE_KERNEL,
    CG_CONTENTS_KERNEL,
    CG_OWN_KERNEL_COUNT
};

/* Host memory that the device writes to. Unlike device memory, it can still be read after the context has faulted. */
struct cg_host_mailbox {
    struct cg_device_record records[CG_RECORD_SLOTS];
    struct cg_device_record unknown_accesses[CG_SUSPECT_SLOTS];
    uint32_t asserting_launch; /* the low half of its tick */
    uint32_t markers[CG_MARKERS];
};

static_assert(offsetof(struct cg_host_mailbox, asserting_launch) == CG_ASSERTING_LAUNCH_AT, "twins write there");

/* The device's copy of the registry: an entry for each 2 MiB page, and a leaf of finer entries for a page with
 * several owners. kernels/checks_abi.h has its layout. */
struct cg_table {
    uint64_t pages, labels; /* on the device; 0 if there is no table */
    bool in_use;            /* it stays empty until the first launch that reads it */
    uint32_t *tags;         /* the host's copy of each slot's tag */
    struct cg_map leaves;   /* by page + 1 */
    struct cg_list spare_leaves[CG_LEAF_SIZES];
    unsigned finest_leaves;
    cg_tick leaf_rewritten_at; /* our own stream then wrote a whole leaf, perhaps ahead of the program's streams */
};

/* The device's list of guard zones. Queued work holds the addresses of entries, so it grows by adding segments. */
struct cg_zone_list {
    uint64_t segments[CG_ZONE_SEGMENTS];
    CG_VECTOR(uint64_t) taken; /* a bit for each slot, up to the last word with one set */
    size_t first_word_with_room;
};

/* It is never freed, so a pointer to it survives a release of the lock. After `closed` it holds nothing. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few, so members are grouped by owner
struct cg_context {
    struct cg_context *next;
    CUcontext handle;
    int device;
    bool checks_managed_memory;
    unsigned attachments;      /* cuCtxAttach calls that no cuCtxDetach has matched */
    bool closing, closed;      /* the program's call that ends it has begun, or has succeeded */
    bool faulted;              /* the driver refuses all further work in it */
    bool degraded;             /* a call of ours failed, so its canaries and table are no longer kept current */
    CUresult unreported_fault; /* until findings/fault.c has blamed a launch for it */

    CG_VECTOR(struct cg_stream *) streams;
    struct cg_stream *own, *legacy; /* cudaguard's stream, and the legacy default stream */
    struct cg_map per_thread_streams;
    cg_tick last_kernel;

    struct { /* mirror/ */
        CUfunction kernels[CG_OWN_KERNEL_COUNT];
        bool kernels_wait;           /* each starts by waiting for the kernel before it in its stream */
        struct cg_large_batch batch; /* being gathered, for `batch_stream` */
        const struct cg_stream *batch_stream;
        bool has_backlog;     /* on any of its streams */
        CUevent own_progress; /* recorded on our own stream after `own_batches_marked` of its `own_batches` */
        uint64_t own_batches, own_batches_marked;
        struct cg_stream *ordered_stream; /* the first of the program's streams to carry updates */
        bool several_ordered_streams;
        unsigned unprompted; /* updates sent for running kernels since our own stream was last seen idle */
    } updates;
    struct {                   /* mirror/ */
        struct cg_range spare; /* zeroed device memory that is not in use yet */
        uint64_t taken;
    } memory;
    struct { /* mirror/ */
        struct cg_mailbox device;
        struct cg_host_mailbox *host;
        bool marker_taken[CG_MARKERS];
    } mailbox;
    struct cg_table table;     /* mirror/ */
    struct cg_zone_list zones; /* mirror/ */
    struct {                   /* mirror/ */
        struct cg_map bound_modules;
        CG_VECTOR(struct cg_binding) bindings;
        uint32_t count;
        struct cg_map findings;      /* by site + 1 */
        CG_VECTOR(uint32_t) to_read; /* those whose counters are to be read and reset */
        CG_VECTOR(struct cg_reported_site) reported;
        struct cg_map rearmed; /* the launch stacks that cg_sites_rearm has served */
    } sites;
    struct {                   /* mirror/ */
        uint64_t marks;        /* as in cg_module_state.dead_textures */
        struct cg_map buffers; /* a cg_past_block for each texture object, by its handle */
    } textures;
    struct {                       /* mirror/ */
        uint64_t slice_resumes_at; /* the address in the quarantine that the next sweep starts from */
        cg_tick slice_round_began;
        unsigned routine_count;
        uint32_t record_limit; /* as in the last struct cg_sweep */
    } sweeps;
    struct {                        /* findings/ */
        bool own_stream_is_blocked; /* we gave up waiting for it, and haven't seen it idle since */
        bool sweep_is_under_way;    /* on our own stream, and nothing waits for it */
        uint64_t next_routine_ns;   /* no routine sweep starts before this time */
        size_t unfinished_streams;  /* destroyed ones that were left when we last queried them */
    } waits;
    struct { /* findings/ */
        uint32_t read, canaries_read;
        struct cg_mark last_bad_access; /* the latest launch in which a check failed */
    } records;
};

static inline uint64_t cg_marker_address(const struct cg_context *context, int slot)
{
    return context->mailbox.device.records + offsetof(struct cg_host_mailbox, markers) +
           (unsigned)slot * sizeof(uint32_t);
}

static inline bool cg_context_works(const struct cg_context *context)
{
    return context && !context->closed && !context->faulted && !context->degraded;
}

static inline bool cg_stream_is_own(const struct cg_stream *stream)
{
    return stream == stream->context->own;
}

/* Whether a call on the context of `legacy` covers the stream. The primary context covers its green ones. */
static inline bool cg_stream_is_within(const struct cg_stream *stream, const struct cg_stream *legacy)
{
    return !cg_stream_is_own(stream) && (!legacy->green || stream->legacy == legacy);
}

static inline bool cg_context_may_run_kernels(const struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        if ((*stream)->progress.last_kernel > (*stream)->progress.done)
            return true;
    return false;
}

static inline bool cg_context_is_busy(const struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        if (cg_stream_is_busy(*stream))
            return true;
    return false;
}
