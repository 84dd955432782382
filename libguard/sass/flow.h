/* A function's decoded instructions, and its basic blocks. */
#pragma once

#include "libguard/instrument/skip_reason.h"
#include "libguard/sass/decode.h"
#include "libguard/sass/source.h"

struct sass_edge {
    uint32_t to;
    bool is_after_call; /* a subroutine runs on the way */
};

/* A "subroutine" is a function that ptxas put after its caller, in the same section, with registers allocated jointly.
 */
struct sass_block {
    uint32_t first, end;
    uint32_t first_edge, end_edge;
    bool has_predecessor;
    bool is_in_subroutine;
};

struct sass_function {
    const struct sass_source *source;
    struct sass_instruction *instructions;
    uint32_t count;
    CG_VECTOR(struct sass_block) blocks; /* in the order of the code */
    CG_VECTOR(struct sass_edge) edges;
    struct sass_set subroutine_reads, subroutine_writes;
};

#define SASS_EACH_EDGE(edge, function, block)                                          \
    for (const struct sass_edge *edge = (function)->edges.items + (block)->first_edge; \
         edge < (function)->edges.items + (block)->end_edge; edge++)

/* The caller frees the function, whatever the outcome. */
enum cg_skip_reason sass_function_read(struct sass_function *function, const struct sass_source *source);
void sass_function_free(struct sass_function *function);
