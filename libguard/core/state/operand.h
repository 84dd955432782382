/* One buffer that a call into one of NVIDIA's libraries is given. */
#pragma once

#include "libguard/core/state/span.h"
#include "libguard/support/text.h"

/* What the buffer holds, if that must be checked too. Only the device can read it. */
enum cg_contents { CG_ANY_CONTENTS, CG_INDICES, CG_POINTERS };

struct cg_operand {
    const char *name; /* the parameter's */
    struct cg_span span;
    enum cg_contents contents;
    uint32_t width;               /* of each index or pointer: 4 or 8 */
    uint64_t first;               /* where the span starts in the parameter's array, in pointers */
    int64_t lowest, highest;      /* the indices that are allowed */
    uint64_t target_size;         /* the bytes that the call touches at each pointer */
    enum cg_access target_access; /* and how */
    struct cg_text sizes;         /* those that made the extent, such as "lda=64, n=100" */
};
