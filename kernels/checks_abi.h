/* What rewritten kernels share with the host: the bounds table that they read and the records that they write. A
 * site is a checked instruction, a root is the pointer that its address derives from, and a unit is one PTX text. */
#pragma once

#include <assert.h>
#include <stdint.h>

/*
 * The table maps an address to the bounds of the buffer that owns it, guard zones included.
 *
 *   entry = pages[(address >> CG_PAGE_SHIFT) % CG_PAGE_SLOTS]
 *   if (entry.end has CG_LEAF_FLAG)
 *       entry = ((struct cg_bounds *)entry.start)[(address % CG_PAGE_SIZE) >> (uint32_t)entry.end]
 *
 * That is all that a quick check needs: the bounds of a colliding page only make it fail. An exact lookup takes the
 * first of the CG_PAGE_WAYS slots (page + way * CG_WAY_STRIDE) % CG_PAGE_SLOTS whose tag is page + 1. Without one,
 * the memory is unknown. An entry is written in one 16-byte store, perhaps while a kernel runs.
 */
#define CG_PAGE_SHIFT 21
#define CG_PAGE_SIZE (1ULL << CG_PAGE_SHIFT)
#define CG_PAGE_SLOTS (1U << 18)
#define CG_PAGE_WAYS 4U
#define CG_WAY_STRIDE (CG_PAGE_SLOTS / CG_PAGE_WAYS)
#define CG_LEAF_FLAG (1ULL << 63)
#define CG_NULL_PAGE_END 4096U
#define CG_OPEN_END (1ULL << 62)
#define CG_ROOT_SLACK 16U /* a root may lie this far before the buffer that it is for */

/*
 *   {0, 0}                           unknown memory
 *   {start, end}                     a live buffer; an address outside them is in its guard zone
 *   {start, start}                   a freed or empty buffer
 *   {CG_NULL_PAGE_END, CG_OPEN_END}  open: valid memory with no single owner. As a root it has no buffer, and
 *                                    allows every address outside the null page. As an address it is unknown memory
 *                                    that is never suspect.
 */
struct cg_bounds {
    uint64_t start, end;
};

/* Whose bounds a launch was given. All but the first are ones that the table may not have. */
enum cg_passed_kind {
    CG_PASSED_BUFFER, /* only a filter trusts them; the exact check goes by the table */
    CG_PASSED_VIEW,   /* leaving them is a warning, unless the table shows worse */
    CG_PASSED_PIECE,  /* a pool's live object; they alone give the verdict, as the table may be out of date */
    /* The rest are a pool's object as it was when the launch was captured. Leaving them is an error. */
    CG_PASSED_TEMPORARY, /* the graph may use its memory, whatever becomes of it */
    CG_PASSED_OBJECT,    /* it must outlive the graph's launches */
    CG_PASSED_FREED,     /* it didn't, so its bounds are empty */
};

struct cg_passed_label {
    uint32_t kind;
    uint32_t number; /* tells the host which object it is, or for CG_PASSED_PIECE which launch */
};

/* The bounds of one pointer among a launch's parameters. The exact check copies the label to its record. */
struct cg_passed_root {
    struct cg_bounds bounds;
    struct cg_passed_label label;
};

/* An index is good if (uint32_t)(index - first) < count. */
struct cg_passed_limit {
    uint32_t first, count;
};

struct cg_page_label {
    uint32_t tag;     /* page + 1, or 0 */
    uint32_t version; /* of the update that wrote the slot */
};

/* One for each site, in device memory, zero at first. The thread that raises a count from 0 writes a record. */
struct cg_site_counters {
    uint32_t errors, warnings;
    uint32_t suspect_page; /* the page of the site's last suspect record, so that it is written once a page */
    uint32_t progress;     /* bit 0: the site's error has been written; the other bits count its suspects */
};

enum cg_record_type {
    CG_RECORD_ERROR = 1,  /* outside its bounds, or in the null page; counted in `errors` */
    CG_RECORD_WARNING,    /* from inside one live buffer into another; counted in `warnings` */
    CG_RECORD_MISALIGNED, /* counted in `errors` */
    CG_RECORD_SUSPECT,    /* unknown memory through a root with no buffer: to blame only if the device faults */
    CG_RECORD_CANARY,     /* these two come from our own kernels: see own_kernels_abi.h */
    CG_RECORD_COUNT,
    CG_RECORD_DEAD_TEXTURE, /* `address` is a texture object whose buffer may be freed; counted in `errors` */
    CG_RECORD_CONTENTS,     /* from our own kernels too */
    CG_RECORD_UNWRITTEN,    /* from machine code, where init_check has no sites of its own; counted in `warnings` */
};

struct cg_device_record {
    uint32_t ticket; /* the writer's ticket + 1; stored last, after a system-wide fence */
    uint32_t type;
    uint32_t site; /* cg_module_state.first_site + the site's index in its unit */
    uint32_t size; /* bytes accessed; for a strided access, its whole span */
    uint64_t address;
    uint64_t root;           /* 0 if the address was checked alone */
    struct cg_bounds bounds; /* of the buffer or array to blame, in the address's terms; {0, 0} if there is none */
    uint32_t block[3];
    uint16_t thread[3];
    uint16_t space;                /* enum cg_space; for a generic access, the space that it fell in */
    struct cg_passed_label passed; /* if its kind isn't 0, `bounds` are those that the launch was given */
    uint32_t unused;
};

/*
 * What init_check fills new memory with. Like a canary, it is a NaN in every format and wild as an index. Its halves
 * differ, so that no fill of the program's with bytes or 16-bit values makes it.
 */
#define CG_UNWRITTEN 0x7FF4FFB7U

#define CG_RECORD_SLOTS 8192U
#define CG_SUSPECT_SLOTS 64U
/* After those two rings comes a word. A twin may write its first root's label there just before an assertion fails. */
#define CG_ASSERTING_LAUNCH_AT ((CG_RECORD_SLOTS + CG_SUSPECT_SLOTS) * sizeof(struct cg_device_record))
#define CG_TEXTURE_SLOTS 65536U

/*
 * Each rewritten unit has one, in a variable that the host fills before the unit's first launch in a context. Until
 * then the unit must run harmlessly, and report nothing.
 *
 * To write a record: ticket = atomic_add(&tickets[0], 1), then records[ticket % CG_RECORD_SLOTS].
 * To write a suspect: ticket = atomic_add(&tickets[1], 1), then records[CG_RECORD_SLOTS + ticket % CG_SUSPECT_SLOTS].
 */
struct cg_module_state {
    uint64_t pages;     /* struct cg_bounds[CG_PAGE_SLOTS] */
    uint32_t page_mask; /* CG_PAGE_SLOTS - 1 */
    uint32_t first_site;
    uint64_t labels;   /* struct cg_page_label[CG_PAGE_SLOTS] */
    uint64_t counters; /* struct cg_site_counters[the unit's sites] */
    uint64_t tickets;  /* uint32_t[2] */
    uint64_t records;  /* struct cg_device_record[CG_RECORD_SLOTS + CG_SUSPECT_SLOTS], in mapped host memory */
    uint64_t
        dead_textures; /* uint8_t[CG_TEXTURE_SLOTS], by handle % CG_TEXTURE_SLOTS; not 0 once its buffer is freed */
    uint64_t unused;
};

static_assert(sizeof(struct cg_bounds) == 16, "an entry is one vector load");
static_assert(sizeof(struct cg_site_counters) == 16, "rewritten code indexes counters with this size");
static_assert(sizeof(struct cg_device_record) == 80, "rewritten code indexes records with this size");
static_assert(sizeof(struct cg_module_state) == 64, "the program's variables that follow it must keep their alignment");
