/* Creates the job's log (see job_log.h), and ends a run of several processes with one summary of them all. */
#pragma once

#include "libguard/options/options.h"
#include "shim/launcher/run_status.h"

/* Creates the log, and names it in the environment. Without a log, each process speaks for itself: that is so under
 * child_errors=0, and if the file can't be made. */
struct cg_shared_file cg_job_open(const struct cg_options *options);
/* Appends the summary to `text`, unless a single process has printed all that there is to say. Passes the records on
 * to an outer launcher, and removes the log. */
void cg_job_close(struct cg_shared_file *log, const struct cg_run_status *reported, const struct cg_options *options,
                  struct cg_text *text);
