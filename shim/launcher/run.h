/* Runs a program with the library preloaded, and decides the launcher's exit status. */
#pragma once

#include "libguard/options/options.h"
#include "shim/launcher/child.h"
#include "shim/launcher/run_status.h"

struct cg_run_result {
    struct cg_child program;
    struct cg_run_status reported;
};

/* Runs `command` guarded. `settings` are for its CUDAGUARD_OPTIONS, and `options` is their parsed form. */
struct cg_run_result cg_run_guarded(char **command, const char *settings, const struct cg_options *options);

/* Does the same, then prints why the run fails, if it does, and returns the status to exit with. If a signal ended the
 * program, the same signal ends the launcher. */
int cg_run(char **command, const char *settings, const struct cg_options *options);
