/* Runs the program as a child process, so that whoever started the launcher sees the program's signals and status. */
#pragma once

#include "libguard/support/basics.h"

#include <sys/types.h>

struct cg_child {
    pid_t pid;
    bool started;
    int status; /* the status to exit with; 125, 126 or 127 if the program never started, as with env(1) */
    int signal; /* the signal that ended the program, or 0 */
};

/* Passes signals on to the program until it ends. Later ones are ignored, so that the launcher always finishes. */
struct cg_child cg_child_run(char **command);

/* Ends this process by the signal. It returns only where a signal can't do that, as in a container's process 1. */
void cg_die_by_signal(int number);
