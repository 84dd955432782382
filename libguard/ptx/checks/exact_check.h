/*
 * Adds the "exact check" to a module: a device function, written in exact_check.ptx, that decides whether an access is
 * bad and writes a record for the host. It reads a table with a "member" for each access. One call checks a run of
 * members, and finds their addresses in "slots" on the caller's stack. Other terms are in state.h.
 */
#pragma once

#include "libguard/instrument/unit.h"
#include "libguard/ptx/ir/module.h"

/* An extent is an array's size in bytes, or one of these markers. */
#define PTX_EXTENT_LOOKUP (-1)  /* the bounds are those of the root's buffer in the table */
#define PTX_EXTENT_NO_ROOT (-2) /* there is no root, so the address is checked alone */

/* A shared address keeps the block's rank in its cluster in its top bits. */
#define PTX_RANK_BITS 8
#define PTX_SHARED_OFFSET_MASK (INT32_MAX >> (PTX_RANK_BITS - 1))
/* More than any GPU reserves of a block's shared memory for the system. */
#define PTX_RESERVED_SHARED 2048

/* The numbers that unwritten.ptx shares with its callers. */
enum {
    UNWRITTEN_SITE_SHIFT = 4,
    UNWRITTEN_SIZE_MASK = (1 << UNWRITTEN_SITE_SHIFT) - 1,
    UNWRITTEN_LINE = 128, /* the aligned bytes in which a second word must match */
    UNWRITTEN_RING = 2048,
    UNWRITTEN_ENTRY_BYTES = 48,
    UNWRITTEN_RING_BYTES = UNWRITTEN_RING * UNWRITTEN_ENTRY_BYTES,
};

/* Which of the caller's 8-byte slots holds each run-time value. Slots count from 1, and 0 means none. */
struct ptx_slots {
    uint8_t base, root, extent;
    uint8_t size; /* that slot holds 0 if the access doesn't happen */
};

enum ptx_member_flags {
    MEMBER_ALIGNMENT_MASK = 0xff, /* the alignment - 1 */
    MEMBER_UNUSED_SHIFT = 8,      /* these bits hold ptx_access.unused_bytes */
    MEMBER_SPACE_SHIFT = 16,      /* these hold an enum cg_space; CG_SPACE_NONE if it is known only at run time */
    MEMBER_MAY_OVERHANG = 1 << 24,
    MEMBER_CHECKS_WINDOW = 1 << 25,
    MEMBER_IS_LAST = 1 << 26,   /* the call ends with this member */
    MEMBER_IS_NARROW = 1 << 27, /* the address has 32 bits: it is shared, local or constant */
    MEMBER_IS_FETCH = 1 << 28,  /* the address is a texture's handle */
    MEMBER_IS_PASSED = 1 << 29, /* the root's slot is followed by its cg_passed_root */
};

/* What is known of one access before the kernel runs. exact_check.ptx reads these fields by their offsets. */
struct ptx_member {
    uint32_t flags;
    struct ptx_slots slots;
    uint32_t size;  /* in bytes; 0 means the size in the slot */
    int32_t extent; /* of the root, unless that has a slot */
    int32_t offset; /* of the first byte used, from the base */
    uint32_t site;
};

struct ptx_call {
    uint32_t caller, callee; /* indices into the module's definitions */
    struct ptx_source_line source;
};

/*
 * By default ptxas 13.0 allocates a function's registers jointly with its kernel's. If they run short it borrows one of
 * the kernel's and may recompute its value afterwards, using what was right for only one of the calls. A call by the
 * ABI rules that bug out, but causes many spills in a kernel that has many registers. Where ptxas can't take a call
 * at all, the whole check is written out in its place.
 */
enum ptx_calling { CALLING_JOINT, CALLING_ABI, CALLING_INLINE };

struct ptx_exact_check {
    struct ptx_job *job;
    struct cg_unit *unit;
    PTX_LIST(struct cg_site) sites;
    PTX_LIST(struct ptx_member) members;
    PTX_LIST(struct ptx_call) calls;
    uint32_t function; /* the index of the function being rewritten */
    /* A copy of the function for each way of calling it. */
    struct {
        char name[48];
        bool is_called;
        bool tests_values; /* the functions of unwritten.h are called in this way */
    } copies[CALLING_INLINE];
    bool has_state_in_global_memory; /* or else in constant memory */
};

void ptx_exact_check_start(struct ptx_exact_check *exact_check, const struct ptx_module *module, struct cg_unit *unit);
/*
 * Writes code that checks the members from `member` on. `slots` names a register with the address of the slots. The
 * register `stop` is set to 1 if an access is likely to fault, and otherwise to 0.
 */
void ptx_call_exact_check(struct ptx_exact_check *exact_check, enum ptx_calling calling, const char *stop,
                          const char *slots, uint32_t member, struct cg_text *output);
/* Copies one of our PTX sources up to `end`, without its comments and with a value for each name in backquotes. */
void ptx_expand_source(const struct ptx_exact_check *exact_check, const char *text, const char *end,
                       struct cg_text *output);
/* These write the text that must precede the module's functions, and the text that follows them. */
void ptx_declare_exact_check(const struct ptx_exact_check *exact_check, struct cg_text *output);
void ptx_define_exact_check(const struct ptx_exact_check *exact_check, struct cg_text *output);
