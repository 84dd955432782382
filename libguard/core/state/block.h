/* A block describes one buffer. Anyone may read it. Each part is written only by the owner that its comment names.
 * The other members are set in block.c, but for the stacks, the name, `died` and `is_in_graph`. */
#pragma once

#include "libguard/core/state/stream.h"
#include "libguard/driver/driver.h"
#include "libguard/report/finding.h"
#include "libguard/support/list.h"

/* The driver spaces small allocations this far apart, and textures need this alignment. */
#define CG_GRANULE 512U

enum cg_block_kind {
    CG_BLOCK_DEVICE,     /* cuMemAlloc and cuMemAllocPitch */
    CG_BLOCK_MANAGED,    /* cuMemAllocManaged */
    CG_BLOCK_POOL,       /* cuMemAllocAsync and cuMemAllocFromPoolAsync */
    CG_BLOCK_FENCE,      /* mapped by us next to an unmapped page, for the `fence` option */
    CG_BLOCK_PINNED,     /* cuMemHostAlloc */
    CG_BLOCK_REGISTERED, /* cuMemHostRegister */
    CG_BLOCK_MAPPING,    /* cuMemMap */
    CG_BLOCK_IMPORT,     /* another process's or API's memory */
    CG_BLOCK_MODULE,     /* a __device__ variable */
    CG_BLOCK_GRAPH,      /* a graph's allocation node */
    CG_BLOCK_PIECE,      /* an object that a pool, such as PyTorch's, carved out of another block */
    CG_BLOCK_OUTLINE,    /* all the objects that have lain at one place in a graph's pool; see heap/outlines.h */
};

enum cg_canaries { CG_NO_CANARIES, CG_IN_GUARDS, CG_THROUGHOUT /* the whole freed buffer */ };

struct cg_context;
struct cg_kernel;

/* The latest work on one stream that was given a buffer. */
struct cg_use {
    struct cg_stream *stream;
    cg_tick tick;
    const struct cg_kernel *kernel; /* NULL for a copy or a fill */
    cg_stack_id stack;
    bool certain; /* false for a word inside a larger argument, which may be leftover padding */
};

/* Freed blocks whose memory or addresses we still hold, oldest first. */
struct cg_freed_list {
    struct cg_list blocks;
    uint64_t bytes, count;
};

/* Where a new block lies. The members are those of struct cg_block. */
struct cg_placement {
    uint64_t low, high, start, size, raw, raw_size;
    uint32_t before, after;
};

struct cg_block {
    struct cg_block *left, *right, **link; /* in the registry's tree; `link` is NULL while it isn't registered */
    uint32_t priority, hint;               /* the tree's too */
    uint64_t low, high;                    /* all that belongs to it: guard zones, slack and fence pages too */
    uint32_t serial;                       /* tells apart blocks at one address, and chooses the canary's value */
    enum cg_block_kind kind;
    uint64_t start, size;       /* what the program asked for */
    uint64_t raw, raw_size;     /* what the driver gave */
    uint32_t before, after;     /* bytes of guard zone on each side */
    uint32_t header;            /* bytes at `start` that are an allocator's own, and no kernel's; see heap/headers.h */
    struct cg_context *context; /* NULL once that is gone, and for memory that belongs to none */
    struct cg_stream *stream;   /* in whose order its changes reach the device; set by mirror/backlog.c */
    cg_tick born, died;         /* `died` is 0 while it lives */
    int device;
    cg_stack_id stack, freed_stack;
    char *name;
    bool is_in_graph; /* a captured launch has its bounds, so graphs must learn of its free */

    struct { /* mirror/ */
        enum cg_canaries wanted, written;
        struct cg_mark written_by; /* the update that last touched its memory */
        cg_tick stream_set_at;     /* a free that came earlier is reached only once `stream` has got here */
        uint32_t *zone_slots;      /* its entries in the device's list of guard zones, while those are written */
        struct cg_link link;       /* in its stream's backlog while `queued`, or among that one's `unguarded` */
        bool queued, is_put_off;
        bool has_textures;
    } canaries;
    struct {            /* block.c */
        bool damaged;   /* its canaries are known to be overwritten, and that has been dealt with */
        bool explained; /* a write that was already reported accounts for any damage */
    } blame;
    struct { /* order.c */
        CG_VECTOR(struct cg_use) uses;
        bool may_be_in_use; /* its free may overtake work on another stream */
        bool has_rival;     /* a piece whose memory's last owner may still be in use on another stream */
    } order;
    struct { /* heap/ */
        struct cg_freed_list *list;
        struct cg_link link;
        uint64_t overhead;           /* device memory that its padding costs */
        struct cg_mark foreign_free; /* if its stream is set: the free, by a stream of another context */
        CUmemoryPool memory_pool;    /* that counts it as in use, or NULL */
        bool is_elsewhere; /* its pool is the host's or another device's, so our kernels may not be able to touch it */
        bool is_not_held;  /* it goes straight back to its pool when it is freed */
        bool freeing;      /* a free of it is waiting for the device */
    } held;
    struct {                    /* heap/ */
        bool has_had_pieces;    /* for an outline: its objects have differed, so it is wider than some */
        bool has_lost_object;   /* memory ran out as one was noted, so it gets no outlines */
        bool has_unseen_object; /* its pool has handed some of it out by a route that gives no piece */
        bool replayed;          /* graph replays reuse its memory without calling the pool, so it gets no pieces */
        bool framework_owned;   /* frameworks keep memory until the process ends, so it is never a leak */
        bool is_temporary;      /* graphs may go on using its memory after its free, as the pool sets that aside */
        bool peers_write;       /* other processes write to it, as in NVSHMEM's symmetric heap */
        bool is_packed;         /* a packed piece, or a segment that has had one; see heap/pieces.h */
        bool refuses_packed;    /* its objects have overlapped, or a graph may use them, so it gets no packed pieces */
    } pool;
    union { /* heap/; `kind` says which applies */
        struct {
            bool has_note; /* its front guard zone starts with a note for importers */
        } shared;
        struct {
            uint64_t pages; /* the handle of the physical memory */
            bool unmapped;  /* it was freed, and keeps only its addresses */
        } fence;
        const void *global_module;
        uint32_t import_opens;
        int32_t graph_unfreed; /* the allocation nodes that have run at this address, less the free nodes */
    };
};

/* Exactly these bytes, with no guard zones. */
struct cg_placement cg_placement_exact(uint64_t start, uint64_t size);
/* `context` may be NULL. Returns NULL when out of memory. */
struct cg_block *cg_block_new(enum cg_block_kind kind, struct cg_placement placement, struct cg_context *context,
                              cg_stack_id stack);
/* A block for the same object, in no registry or backlog. NULL when out of memory. */
struct cg_block *cg_block_copy(const struct cg_block *block);
void cg_block_destroy(struct cg_block *block);
struct cg_placement cg_block_placement(const struct cg_block *block);
/* A registered block may only shrink, and keeps its `start` and `low`. */
void cg_block_place(struct cg_block *block, struct cg_placement placement);
/* Its context is gone, and the canaries with it. */
void cg_block_forget_context(struct cg_block *block);
/* The block as a finding shows it. For NULL, the buffer is unknown. */
struct cg_buffer cg_block_buffer(const struct cg_block *block);

static inline void cg_block_set_blame(struct cg_block *block, bool damaged, bool explained)
{
    block->blame.damaged = damaged;
    block->blame.explained = explained;
}

/* A bad write into its guard zones or its freed bytes has been reported, so a sweep need not report that again. */
static inline void cg_block_explain_damage(struct cg_block *block)
{
    block->blame.explained = true;
}

static inline uint64_t cg_block_end(const struct cg_block *block)
{
    return block->start + block->size;
}

/* Where the buffer starts for kernels, and in reports. */
static inline uint64_t cg_block_data(const struct cg_block *block)
{
    return block->start + block->header;
}

/* Whether the segment's memory is in use only where it has a live piece. */
static inline bool cg_block_shows_all_objects(const struct cg_block *segment)
{
    return segment->pool.framework_owned && segment->pool.has_had_pieces && !segment->pool.has_unseen_object &&
           !segment->pool.replayed && !segment->died;
}

static inline bool cg_block_free_is_reached(const struct cg_block *block)
{
    return block->stream->progress.done >= cg_max(block->died, block->canaries.stream_set_at);
}

static inline bool cg_block_awaits_foreign_free(const struct cg_block *block)
{
    struct cg_mark free = block->held.foreign_free;
    return free.stream && free.stream->progress.done < free.tick;
}

static inline struct cg_block *cg_freed_block(struct cg_link *link)
{
    return CG_ITEM_OF(link, struct cg_block, held.link);
}

/* After its free, such a block is poisoned and held back, so nothing else can have its address. */
static inline bool cg_kind_is_quarantined(enum cg_block_kind kind)
{
    return kind == CG_BLOCK_DEVICE || kind == CG_BLOCK_MANAGED || kind == CG_BLOCK_POOL;
}

/* We made the allocation for the program, so we may have padded it. The other kinds we only saw. */
static inline bool cg_kind_is_ours(enum cg_block_kind kind)
{
    return cg_kind_is_quarantined(kind) || kind == CG_BLOCK_FENCE;
}

static inline bool cg_range_holds(uint64_t start, uint64_t size, uint64_t address, uint64_t length)
{
    return address - start <= size && length <= size - (address - start);
}
