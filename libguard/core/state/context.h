/* What we keep in each of the program's contexts: a stream, our kernels, the table, the zone list and the records. */
#pragma once

#include "kernels/own_kernels_abi.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/mirror/zone_list.h"
#include "libguard/core/state/stream.h"
#include "libguard/support/map.h"

#define CG_MARKERS 1024
/* This one holds the cg_kernel_args.marker of the last kernel that a graph began. */
#define CG_GRAPH_MARKER 0

/* Mapped into the device, so that it can be read after the context has faulted. */
struct cg_host_mailbox {
    struct cg_device_record records[CG_RECORD_SLOTS];
    struct cg_device_record suspects[CG_SUSPECT_SLOTS];
    uint32_t markers[CG_MARKERS]; /* the tick of a stream's last launch known to have ended */
};

struct cg_binding;

/* Never freed: after `closed` it holds nothing. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few, so members are grouped by purpose
struct cg_context {
    struct cg_context *next;
    CUcontext handle;
    int device;
    unsigned attachments; /* cuCtxAttach calls that no cuCtxDetach has matched */
    bool closed, closing;
    bool faulted;
    bool degraded; /* something of ours failed here, so canaries and table can't be kept up */
    bool checks_managed_memory;

    CG_VECTOR(struct cg_stream *) streams;
    struct cg_stream *own, *legacy;
    struct cg_map per_thread_streams;
    uint64_t last_kernel; /* tick */

    CUfunction kernels[CG_OWN_KERNEL_COUNT];
    struct cg_large_batch batch; /* being gathered */
    bool has_backlog;            /* on any of its streams */
    CUevent own_progress;
    uint64_t own_batches, own_batches_marked;
    bool own_stream_is_blocked;       /* we gave up waiting for our own stream, and haven't seen it idle since */
    bool sweep_is_under_way;          /* on our own stream, and nothing waits for it */
    struct cg_stream *ordered_stream; /* the first to get stream-ordered upkeep */
    bool several_ordered_streams;

    struct cg_range spare_memory; /* zeroed device memory not yet handed out */
    uint64_t memory_taken;
    struct cg_table table;
    struct cg_zone_list zones;

    struct cg_mailbox mailbox;
    struct cg_host_mailbox *host;
    uint32_t records_read, canary_records_read, canary_record_limit;
    bool marker_taken[CG_MARKERS];
    uint64_t slice_resumes_at, slice_round_began; /* an address in the quarantine, and a tick */
    unsigned routine_sweeps;
    struct cg_mark last_bad_access; /* the latest launch in which a check failed */

    struct cg_map bound_modules;
    CG_VECTOR(struct cg_binding) bindings;
    uint32_t site_count;
    struct cg_map site_findings; /* by site + 1 */
    CG_VECTOR(uint32_t) sites_to_read;
};

/* The open ones. */
extern struct cg_context *cg_contexts;

/* These set up a context that is new to us. NULL if there is none, or no memory. */
struct cg_context *cg_context_current(void);
struct cg_context *cg_context_of(CUcontext handle);
/* Only one that we know. */
struct cg_context *cg_context_find(CUcontext handle);
/* The driver has destroyed it, and its blocks are forgotten. */
void cg_context_close(struct cg_context *context);

static inline bool cg_context_works(const struct cg_context *context)
{
    return context && !context->closed && !context->faulted && !context->degraded;
}

static inline bool cg_context_is_busy(const struct cg_context *context)
{
    CG_VECTOR_EACH (stream, &context->streams)
        if (cg_stream_is_busy(*stream))
            return true;
    return false;
}

static inline uint64_t cg_marker_address(const struct cg_context *context, int slot)
{
    return context->mailbox.records + offsetof(struct cg_host_mailbox, markers) + (unsigned)slot * sizeof(uint32_t);
}

/* For a call that canaries or the table depend on: a failure degrades the context. Returns whether it succeeded. */
bool cg_context_expect(struct cg_context *context, CUresult result, const char *what);

/* Zeroed device memory that lasts as long as the context, usable once a stream has caught up with its own; or 0. */
uint64_t cg_context_take_memory(struct cg_context *context, uint64_t size);

/* Brackets our driver calls: makes the context current, and lifts the limits of the program's captures. */
struct cg_context_scope {
    bool pushed, relaxed;
    CUstreamCaptureMode mode;
};

struct cg_context_scope cg_context_enter(const struct cg_context *context);
/* Only makes the context current, for a call that stands for one of the program's. */
struct cg_context_scope cg_context_enter_as_program(const struct cg_context *context);
void cg_context_leave(struct cg_context_scope scope);
