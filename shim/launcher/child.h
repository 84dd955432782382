/* Runs the program so that, to whoever started us, we behave as it would have. */
#pragma once

#include "libguard/support/basics.h"

#include <sys/types.h>

struct cg_child {
    pid_t pid;
    bool started;
    int status; /* to exit with; if it never started, 125, 126 or 127, as env has them */
    int signal; /* that ended it, or 0 */
};

/* Passes signals on until the program ends. Later ones are dropped, so that the run is always summed up. */
struct cg_child cg_child_run(char **command);

/* Returns only where the signal can't end us, as in a container's first process. */
void cg_die_by_signal(int number);
