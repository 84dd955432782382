/* Expands the % patterns in log_file and json_file, and finds the facts about this process that they stand for. */
#pragma once

#include "libguard/support/text.h"

/* Appends `pattern` to `path` with %p, %h, %r, %q{VAR} and %% filled in. False if any other % is in it. With a NULL
 * `path` it only checks. */
bool cg_path_expand(const char *pattern, struct cg_text *path);

/* Returns the rank that torchrun, an MPI launcher or Slurm gave this process, or -1. */
long cg_process_rank(void);

#define CG_HOST_NAME_SIZE 256
void cg_host_name(char name[CG_HOST_NAME_SIZE]);
