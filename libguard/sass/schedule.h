/* Appends instructions to a function's code, and gives each the stalls and scoreboards that it needs. */
#pragma once

#include "libguard/sass/scoreboards.h"

struct sass_code {
    const struct sass_family *family;
    CG_VECTOR(sass_word) words;
    bool failed;    /* memory ran out */
    unsigned guard; /* the predicate under which the next instructions run */
    unsigned board; /* the scoreboard that our own loads and stores raise */
    bool is_board_raised;
    struct sass_pending pending;
    int32_t now;                   /* the cycle in which the next instruction would start */
    int32_t ready[SASS_REGISTERS]; /* the cycle from which arithmetic may use each */
    int32_t settled;               /* and from which anything may use all that we have written */
};

void sass_emit(struct sass_code *code, sass_word word);
/* Appends an instruction of the program's, as it is. */
void sass_emit_moved(struct sass_code *code, sass_word word);
/* Makes the next instruction `cycles` later. */
void sass_delay(struct sass_code *code, int32_t cycles);
/* Waits for our own instructions, and for these scoreboards. */
void sass_settle(struct sass_code *code, unsigned boards);

/* Starts a stub that stands for the instruction at `index`, and returns the branch to put there. */
sass_word sass_start_stub(struct sass_code *code, const struct sass_function *function, uint32_t index,
                          const struct sass_pending *pending);
/* Starts code that is reached only when nothing is in flight. */
void sass_start_settled(struct sass_code *code);
/* The most cycles that any of the function's instructions takes without a scoreboard. */
int32_t sass_longest_latency(const struct sass_function *function);

/* A branch's target is an index. The first returns its own, for sass_aim. */
size_t sass_branch(struct sass_code *code, unsigned predicate, size_t target);
void sass_aim(struct sass_code *code, size_t branch, size_t target);

/* Two alternatives, of which a whole warp runs one. The second runs if `predicate` holds. */
struct sass_fork {
    size_t branch;
    struct sass_pending pending;
    int32_t now, ready[SASS_REGISTERS];
};

void sass_fork(struct sass_code *code, struct sass_fork *fork, unsigned predicate);
void sass_fork_else(struct sass_code *code, struct sass_fork *fork);
void sass_fork_end(struct sass_code *code, const struct sass_fork *fork);

/* The return address is in `link` and the register after it, of which the callee must clear the second. */
void sass_call(struct sass_code *code, unsigned link, size_t target);
void sass_return(struct sass_code *code, unsigned link, unsigned predicate);
