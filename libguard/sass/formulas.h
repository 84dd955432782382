/*
 * Restates an address in terms of the registers at an earlier instruction of its block. Unrolled loops step one pointer
 * many times, and most other addresses are a root plus an index, and both take fewer tests in those terms.
 */
#pragma once

#include "libguard/sass/roots.h"

/* In place of an index's high word, which then repeats the sign of the low one. */
#define SASS_SIGN SASS_REGISTERS

enum sass_base {
    BASE_UNKNOWN,
    BASE_ROOT,   /* the access's root, unchanged; it takes no registers */
    BASE_LOADED, /* a pointer as it was loaded from memory, which serves as the root */
};

/* base + scale * index. Each is a low and a high register, which may be SASS_RZ. */
struct sass_formula {
    uint16_t base[2], index[2];
    uint32_t scale; /* 0 if there is no index */
    uint32_t kind;  /* enum sass_base */
};

/* An address on its way back through a block. */
struct sass_rewind {
    struct sass_formula formula;
    int64_t offset;
    struct sass_set inputs; /* with the access's guards */
    const struct sass_address *address;
    const struct sass_origin *origin;
    /* The two words of a sum are added by separate instructions, so we may be between them. */
    uint32_t high_scale;
    uint8_t carries[SASS_TRUE]; /* by predicate: 1 + the shift of the addition that must produce it, or 0 */
    uint16_t copies[2];         /* of the base */
};

void sass_rewind_start(struct sass_rewind *rewind, const struct sass_address *address,
                       const struct sass_origin *origin);
/* Steps back over an instruction, whose origin gives what its operands hold. False if no formula holds before it. */
bool sass_rewind_step(struct sass_rewind *rewind, const struct sass_instruction *instruction,
                      const struct sass_origin *operands);
/* Whether the formula gives the address here. */
bool sass_rewind_is_whole(const struct sass_rewind *rewind);

static inline bool sass_has_wide_index(const struct sass_formula *formula)
{
    return formula->index[1] != SASS_RZ && formula->index[1] != SASS_SIGN;
}
