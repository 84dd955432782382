/* Finds the kernels whose checks make the assembler fail, so that the other kernels of their module can keep theirs. */
#pragma once

#include "libguard/instrument/skip_reason.h"
#include "libguard/support/basics.h"

/* One serves all the searches of a module, so that their cost together is bounded. */
struct cg_fault_search {
    void *user;
    /* Assembles the code with checks in just these kernels. */
    enum cg_skip_reason (*try_kernels)(void *user, const char *const *names, size_t count);
    void (*leave_out)(void *user, const char *name, enum cg_skip_reason reason);
    unsigned trials, slow_trials; /* so far; the slow ones ran into the assembler's limits */
};

/* Whether the assembler failed because of its input, and would do so again. */
bool cg_is_fault_of_code(enum cg_skip_reason reason);

/* The kernels have failed together, for `reason`. Leaves out at least one of them: those at fault, and those that
 * couldn't be cleared within the bounds. Returns the reason of a trial that failed through no fault of the code. */
enum cg_skip_reason cg_fault_search_run(struct cg_fault_search *search, const char *const *names, size_t count,
                                        enum cg_skip_reason reason);
