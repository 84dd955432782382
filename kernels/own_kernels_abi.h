/* The arguments of our own kernels. checks_abi.h describes the bounds table: its pages, labels and a leaf's cells. */
#pragma once

#include "kernels/checks_abi.h"

/* Built for sm_90 or later, each kernel first waits for the one before it in its stream. */
#define CG_FIRST_WAITING_TARGET 90

/* Longer guard zones are cut into several, so that no warp holds up a sweep. */
#define CG_ZONE_LIMIT 4096U

/* Bytes that should hold the canary of the buffer with this serial number. A size of 0 marks an unused entry. */
struct cg_zone {
    uint64_t address;
    uint32_t size, serial;
};

/*
 * Each half is a NaN as half and bfloat16, the word is one as float, and two words make a signalling double, which
 * arithmetic changes. As an index or a pointer it is wild. It differs between buffers, or a kernel that copies from
 * past one buffer to past another would leave no trace.
 */
#define CG_CANARY(serial) (0x7FF17F81U + (((serial) % 7U) << 16) + (serial) % 125U)

/* A batch is cut into "shares", one for each block. Within a share, a phase ends before the next phase starts. */
enum cg_op_type {
    CG_OP_VERIFY,        /* phase 0: check `zone`, then clear the entry at `target` if it still lists that zone */
    CG_OP_READ_COUNTERS, /* phase 0: record and reset the counters at `target`, which are those of site `tag` */
    CG_OP_FILL,          /* phase 1: write the canary over `zone`, then list it in the entry at `target`, if not 0 */
    CG_OP_CELLS,         /* phase 1: set `count` cells from `target` to `bounds`; their versions are at `versions` */
    CG_OP_PAGES, /* phase 2: the same for page slots, whose labels are at `versions`; tags count up from `tag` */
};
#define CG_OP_PHASES 3U
#define CG_OP_PHASE(type) ((type) / 2U)

struct cg_op {
    uint32_t type, count, tag;
    uint32_t erases; /* CG_OP_VERIFY then turns the canaries into zeros */
    uint64_t target, versions;
    union {
        struct cg_bounds bounds;
        struct cg_zone zone;
    };
};

/* tickets[0] and [1] are as in cg_module_state; this one counts canary records. */
#define CG_CANARY_TICKETS 2
/* And this one the blocks of sweeps that are running now. */
#define CG_SWEEPING_BLOCKS 3
/* And this one holds the number of the scan that last wrote a record. */
#define CG_LAST_SCAN 4

/*
 * A CG_RECORD_CANARY spans the damaged bytes in `address` and `size`, and has the serial in `site` and the sweep's
 * `launch` in `root`. A CG_RECORD_COUNT has the errors in `address` and the warnings in `root`.
 */
struct cg_mailbox {
    uint64_t tickets, records;
};

#define CG_MAX_SHARES 12U

/* Batches on different streams run in any order, so a cell keeps the value of the highest version that reached it. */
struct cg_batch_header {
    struct cg_mailbox mailbox;
    uint64_t marker_at;
    uint32_t marker; /* a progress marker, to store at `marker_at` unless that is 0 */
    uint32_t version;
    uint8_t count, last_share;
    uint16_t unlists_zones;              /* whether it has a CG_OP_VERIFY; all are in the first share */
    uint8_t share_starts[CG_MAX_SHARES]; /* the first op of each */
};

/* Ops travel as kernel arguments, so nothing has to outlive the launch. A small argument launches faster. */
#define CG_SMALL_BATCH 12U
#define CG_LARGE_BATCH 84U
#define CG_UPDATE_THREADS 256U

struct cg_small_batch {
    struct cg_batch_header header;
    struct cg_op ops[CG_SMALL_BATCH];
};

struct cg_large_batch {
    struct cg_batch_header header;
    struct cg_op ops[CG_LARGE_BATCH];
};

/* Freed memory of any length, filled with its buffer's canary. */
struct cg_poisoned_range {
    uint64_t address, size;
    uint32_t serial, unused;
};

#define CG_SWEEP_RANGES 4U
#define CG_SWEEP_THREADS 256U

struct cg_sweep {
    struct cg_mailbox mailbox;
    uint64_t zones;  /* struct cg_zone[zone_count]; one that is reported leaves the list */
    uint64_t launch; /* the tick of the launch that this sweep follows, or 0 */
    uint32_t zone_count;
    uint32_t record_limit; /* for the count of canary records: damage beyond it waits for the next sweep */
    uint32_t range_count, unused;
    struct cg_poisoned_range ranges[CG_SWEEP_RANGES];
};

#define CG_CONTENTS_THREADS 256U

/* Reads the indices or pointers that a library call is given. For one that is wrong, a CG_RECORD_CONTENTS has `number`
 * in `site`, the value in `address` and its position in `root`. */
struct cg_contents_scan {
    struct cg_mailbox mailbox;
    uint64_t elements, count;
    int64_t lowest, highest; /* for indices */
    uint64_t pages;          /* the bounds table, if they are pointers; else 0 */
    uint64_t target_size;    /* the bytes that each pointer must have */
    uint32_t width, number;
};

static_assert(sizeof(struct cg_zone) == 16, "an entry is one vector load");
static_assert(sizeof(struct cg_op) == 48, "host and device must agree");
static_assert(sizeof(struct cg_large_batch) <= 4096, "the limit on kernel arguments");
