/* One numbering for all of a thread's registers, and sets of them. */
#pragma once

#include "libguard/support/basics.h"

enum {
    SASS_STACK_POINTER = 1,
    SASS_RZ = 255,  /* reads as 0 */
    SASS_UR0 = 256, /* uniform registers hold one value for the whole warp */
    SASS_URZ = SASS_UR0 + 63,
    SASS_P0 = 320,
    SASS_PT = SASS_P0 + 7, /* always true */
    SASS_REGISTERS,
};

/* A predicate as instructions name it: its number, plus SASS_NOT for its opposite. */
enum { SASS_TRUE = 7, SASS_NOT = 8, SASS_FALSE = SASS_TRUE | SASS_NOT };

/* The hardware keeps the last two registers of a kernel's count for itself. */
#define SASS_HIDDEN_REGISTERS 2U

/* It never holds RZ, URZ or PT. */
struct sass_set {
    uint64_t words[6];
};

#define SASS_EVERY_REGISTER \
    ((struct sass_set){{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX >> 1, UINT64_MAX >> 1, 0x7f}})

static inline unsigned sass_predicate_register(unsigned predicate)
{
    return SASS_P0 + (predicate & ~SASS_NOT);
}

static inline bool sass_has(const struct sass_set *set, unsigned reg)
{
    return set->words[reg / 64] >> reg % 64 & 1;
}

/* Adds `count` registers from `first` on, as far as their kind goes. */
static inline void sass_add(struct sass_set *set, unsigned first, unsigned count)
{
    unsigned end = first < SASS_UR0 ? SASS_RZ : first < SASS_P0 ? SASS_URZ : SASS_PT;
    for (unsigned reg = first; reg < first + count && reg < end; reg++)
        set->words[reg / 64] |= UINT64_C(1) << reg % 64;
}

/* Returns whether `set` grew. */
static inline bool sass_unite(struct sass_set *set, const struct sass_set *other)
{
    uint64_t added = 0;
    for (size_t i = 0; i < CG_COUNT(set->words); i++) {
        added |= other->words[i] & ~set->words[i];
        set->words[i] |= other->words[i];
    }
    return added;
}

static inline void sass_remove(struct sass_set *set, const struct sass_set *other)
{
    for (size_t i = 0; i < CG_COUNT(set->words); i++)
        set->words[i] &= ~other->words[i];
}

static inline bool sass_overlap(const struct sass_set *set, const struct sass_set *other)
{
    uint64_t common = 0;
    for (size_t i = 0; i < CG_COUNT(set->words); i++)
        common |= set->words[i] & other->words[i];
    return common;
}

/* The set's first register from `reg` on, or SASS_REGISTERS. */
static inline unsigned sass_next(const struct sass_set *set, unsigned reg)
{
    for (; reg < SASS_REGISTERS; reg = (reg | 63) + 1)
        if (set->words[reg / 64] >> reg % 64)
            return reg + (unsigned)__builtin_ctzll(set->words[reg / 64] >> reg % 64);
    return SASS_REGISTERS;
}

#define SASS_EACH(reg, set) for (unsigned reg = 0; (reg = sass_next(set, reg)) < SASS_REGISTERS; reg++)
