/*
 * What counts as a use of unwritten memory, for the option init_check. Both instrumenters go by this.
 *
 * A loaded value that was never written is "marked". Copies and arithmetic pass marks on, and a mark is reported only
 * where its value takes effect. Losing a mark only hides a bug, so an instruction that might make the unwritten bits
 * harmless, such as a mask, passes none on.
 */
#pragma once

/* A longer shift to the left is likely to pack a value beside others, or to drop part of it. */
#define CG_LONGEST_SCALING_SHIFT 15

enum cg_value_mark {
    MARK_ANY,      /* the value was copied or computed from unwritten memory */
    MARK_COMPUTED, /* it was computed from it */
    MARK_NONE,
};

enum cg_effect {
    CG_EFFECT_NONE,
    CG_EFFECT_ADDRESS,
    CG_EFFECT_DECISION, /* it chooses whether memory is written, or a loop goes on */
    CG_EFFECT_ATOMIC,   /* an atomic computes with it */
    CG_EFFECT_STORE,    /* all of it is stored */
};

/* A copy that is stored carries the pattern along by itself, so that is no use. */
static inline enum cg_value_mark cg_reported_mark(enum cg_effect effect)
{
    return effect == CG_EFFECT_NONE ? MARK_NONE : effect == CG_EFFECT_STORE ? MARK_COMPUTED : MARK_ANY;
}
