/* Follows the registers that instructions in flight have yet to write or to read. word.h explains scoreboards. */
#pragma once

#include "libguard/sass/flow.h"

struct sass_pending {
    struct sass_set writes[SASS_BOARDS], reads[SASS_BOARDS];
};

/* ptxas gives no scoreboard to an instruction if a later one in the same queue has one. A stub may come between the
 * two, so this gives the first one too. That only makes waits stricter. */
void sass_complete_boards(struct sass_function *function);
/* The scoreboards that count groups of copies. Waiting for one of those to empty would undo a pipeline. */
unsigned sass_counted_boards(const struct sass_function *function);
/* What is pending at the start of each block. NULL when out of memory; the caller frees it. */
struct sass_pending *sass_find_pending(const struct sass_function *function);

void sass_pending_step(struct sass_pending *pending, const struct sass_instruction *instruction);
/* The scoreboards to wait for before reading these registers, and writing those. */
unsigned sass_boards_for(const struct sass_pending *pending, const struct sass_set *reads,
                         const struct sass_set *writes);
