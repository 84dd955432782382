/*
 * Finds how marks (see instrument/uses.h) go from register to register in one function, and which can reach a use. The
 * marks themselves are computed at run time.
 */
#pragma once

#include "libguard/instrument/uses.h"
#include "libguard/ptx/ir/function.h"

/* How an instruction's results get their marks. The operands of the flows from FLOW_COMPUTE on are computed with. */
enum ptx_flow {
    FLOW_NONE,
    FLOW_LOAD,
    FLOW_COPY,
    FLOW_SHUFFLE,
    FLOW_SELECT,  /* from the chosen operand, and from the condition if the operands differ */
    FLOW_EXTREME, /* from the operand that an integer min or max gives, so a clamped index has none */
    FLOW_PACK,    /* only if all parts are marked, since the rest may be padding */
    FLOW_COMPUTE,
    FLOW_PRODUCT, /* not from an integer that is multiplied by 0 */
    FLOW_AND,     /* not from a predicate if the other one settles the result */
    FLOW_OR,
    FLOW_CONVERT_PAIR, /* as FLOW_PACK */
};

struct ptx_uses {
    const struct ptx_function *function;
    uint8_t *flows;   /* for each instruction: an enum ptx_flow */
    bool *decides;    /* for each instruction: its guard chooses whether memory is written, or a loop goes on */
    uint8_t *sources; /* for each value: whether it may be a copy, and whether a result, of unwritten memory */
    uint8_t *wanted;  /* for each value: a bit for each of its marks that can reach a use */
};

void ptx_find_uses(struct ptx_uses *uses, const struct ptx_function *function);
/* The mark that stands for `mark` in this value. It is MARK_NONE if that can never be set. */
enum cg_value_mark ptx_possible_mark(const struct ptx_uses *uses, uint32_t value, enum cg_value_mark mark);
/* Which mark of an operand goes into `mark` of its instruction's results. */
enum cg_value_mark ptx_source_mark(const struct ptx_uses *uses, uint32_t instruction, const struct ptx_operand *operand,
                                   enum cg_value_mark mark);
/* Which mark of an operand, or of the guard, is reported when the instruction runs. */
enum cg_value_mark ptx_used_mark(const struct ptx_uses *uses, uint32_t instruction, const struct ptx_operand *operand);
/* Whether it is an atomic that computes with what memory holds, which is a use of that. */
bool ptx_is_counting_atomic(const struct ptx_instruction *instruction);

static inline bool ptx_is_wanted(const struct ptx_uses *uses, uint32_t value, enum cg_value_mark mark)
{
    return uses->wanted[value] >> mark & 1U;
}
