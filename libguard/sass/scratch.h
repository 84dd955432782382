/*
 * Finds registers for a stub. Best are those that hold nothing that the program needs, among which are any that the
 * kernel can gain without losing occupancy. Failing that, the stub "borrows" some: it saves them below the stack
 * pointer, and loads them again at its end.
 */
#pragma once

#include "libguard/sass/assembler.h"
#include "libguard/sass/plan.h"

/* The exact check works in the registers below this, which even a warp that has given up its others still has. */
#define SASS_WINDOW 22U
#define SASS_WINDOW_AT (-4 * (int32_t)SASS_WINDOW)
/* The bytes below the stack pointer that hold those, and then the borrowed ones. */
#define SASS_STACK_BYTES 128U

/* What holds for a whole function. */
struct sass_room {
    struct sass_set usable;    /* for a stub, if it keeps their values */
    unsigned uniform_pairs[2]; /* that the function never touches; 0 where there is none */
    unsigned counted_boards;
    unsigned registers; /* the count that the function needs, with the stubs so far */
};

/* What one stub needs, and then has. */
struct sass_scratch {
    unsigned work_count;      /* 1, 2 or 4 registers from `work` on, or 0 */
    bool needs_address;       /* a pair */
    unsigned predicate_count; /* up to 3 */
    unsigned work, address, predicates[3];
    unsigned saved_predicates; /* the register that holds them, if any was borrowed; else SASS_RZ */
    struct sass_set borrowed;
};

/* False if the function leaves the exact check no registers. */
bool sass_find_room(struct sass_room *room, const struct sass_function *function);
/* Fills in `scratch` and the code's scoreboard, and writes the code that borrows. False if even that finds too few. */
bool sass_take_scratch(struct sass_scratch *scratch, struct sass_code *code, struct sass_room *room,
                       const struct sass_set *live, const struct sass_checkpoint *checkpoint);
void sass_return_scratch(const struct sass_scratch *scratch, struct sass_code *code);
