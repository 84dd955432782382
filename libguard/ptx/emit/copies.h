/*
 * Writes a second copy of a loop, with the loops inside it, for threads that need none of its checks. The copy follows
 * the original in the text and uses the same registers, so it leaves by the same exits with the same results.
 */
#pragma once

#include "libguard/ptx/emit/code.h"

struct ptx_copy {
    uint32_t first, last; /* the blocks that are copied, which are neighbours in the text */
    uint32_t labels;      /* the label of the first block's copy; those of the others follow */
};

/* False if the loop is too long, or if it could tell that other threads are running the original. */
bool ptx_can_copy_loop(const struct ptx_function *function, uint32_t loop, struct ptx_copy *copy);
/* Emits a branch to the copy of the loop's header. A warp takes it only if `failed` is false in all active threads. */
void ptx_enter_copy_unless(struct ptx_code *code, const struct ptx_copy *copy, uint32_t header, struct ptx_term failed);
/* Appends the copy's text. `end` is the place in the sorted insertions after those for the loop. */
void ptx_append_copy(const struct ptx_code *code, const struct ptx_copy *copy, uint32_t end, struct cg_text *output);
