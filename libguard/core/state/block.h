/* One buffer that we know of. */
#pragma once

#include "libguard/report/finding.h"
#include "libguard/support/list.h"
#include "libguard/support/vector.h"

/* The driver spaces small allocations this far apart, and textures need this alignment. */
#define CG_GRANULE 512U

enum cg_block_kind {
    /* We made these allocations, so we may have padded them. */
    CG_BLOCK_DEVICE,
    CG_BLOCK_MANAGED,
    CG_BLOCK_POOL,
    CG_BLOCK_FENCE,
    /* These we only saw. */
    CG_BLOCK_PINNED,
    CG_BLOCK_REGISTERED,
    CG_BLOCK_MAPPING,
    CG_BLOCK_IMPORT,
    CG_BLOCK_MODULE,
    CG_BLOCK_GRAPH,
    /* Part of another block. */
    CG_BLOCK_PIECE,
};

enum cg_canaries { CG_NO_CANARIES, CG_IN_GUARDS, CG_THROUGHOUT };

struct cg_kernel;

/* The latest work on one stream that was given a buffer. */
struct cg_use {
    struct cg_stream *stream;
    uint64_t tick;
    const struct cg_kernel *kernel; /* NULL for a copy or a fill */
    cg_stack_id stack;
    bool certain; /* false for a word inside a larger argument, which may be leftover padding */
};

/* Freed blocks that still have their memory, oldest first. */
struct cg_freed_list {
    struct cg_list blocks;
    uint64_t bytes, count;
};

struct cg_block {
    struct cg_block *left, *right; /* in the registry */
    uint64_t low, high;            /* all that belongs to it: guard zones, slack and fence pages too */
    uint32_t serial;
    enum cg_block_kind kind;
    struct cg_block **link; /* the registry's pointer to it */
    uint64_t start, size;   /* what the program asked for */
    uint64_t raw, raw_size; /* what the driver gave */
    uint32_t before, after; /* canary bytes on each side */

    struct cg_context *context; /* NULL once that is gone, and for memory that belongs to none */
    struct cg_stream *stream;   /* that its changes follow: the context's own unless it is stream-ordered */
    uint64_t born, died;        /* ticks; `died` is 0 while it lives */
    uint64_t written_at;        /* when its canaries last changed */
    uint64_t overhead;          /* device memory that padding costs */
    int device;
    cg_stack_id stack, freed_stack;
    char *name;

    enum cg_canaries wanted, written;
    struct cg_link backlog;     /* in its stream's, while `queued` */
    uint32_t *zone_slots;       /* while its guards are written */
    struct cg_freed_list *list; /* that holds it after its free, or NULL */
    struct cg_link shelved;

    CG_VECTOR(struct cg_use) uses;
    uint64_t handle;  /* a fence's physical memory, or a global's module */
    uint32_t imports; /* how often an imported block is open */
    int32_t unfreed;  /* while a graph's launch is gone through: its allocations here, less its frees */

    bool queued, registered;
    bool freeing;       /* a free of it is waiting for the device */
    bool damaged;       /* its canaries are known to be spoilt */
    bool explained;     /* a reported write accounts for any damage */
    bool may_be_in_use; /* its free may overtake work on another stream */
    bool has_had_pieces;
    bool exported;        /* its front guard starts with a note for importers */
    bool framework_owned; /* frameworks keep memory until the process ends, so it is never a leak */
    bool replayed;        /* graphs reuse its memory behind the pool's back, so it has no pieces */
    bool peers_write;     /* as in a symmetric heap */
    bool unmapped;        /* a freed fence that keeps only its addresses */
};

static inline uint64_t cg_block_end(const struct cg_block *block)
{
    return block->start + block->size;
}

static inline bool cg_block_is_ours(const struct cg_block *block)
{
    return block->kind <= CG_BLOCK_FENCE;
}

static inline bool cg_range_holds(uint64_t start, uint64_t size, uint64_t address, uint64_t length)
{
    return address - start <= size && length <= size - (address - start);
}

static inline struct cg_buffer cg_block_buffer(const struct cg_block *block)
{
    if (!block)
        return (struct cg_buffer){0};
    return (struct cg_buffer){true,        block->died != 0, block->start,      block->size,
                              block->name, block->stack,     block->freed_stack};
}

static inline struct cg_block *cg_freed_block(struct cg_link *link)
{
    return CG_ITEM_OF(link, struct cg_block, shelved);
}

static inline void cg_freed_list_add(struct cg_freed_list *list, struct cg_block *block)
{
    cg_list_append(&list->blocks, &block->shelved);
    list->bytes += block->raw_size;
    list->count++;
    block->list = list;
}

static inline void cg_freed_list_remove(struct cg_block *block)
{
    struct cg_freed_list *list = block->list;
    if (!list)
        return;
    cg_list_remove(&list->blocks, &block->shelved);
    list->bytes -= block->raw_size;
    list->count--;
    block->list = NULL;
}
