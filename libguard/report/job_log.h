/*
 * Lets the launcher sum up a run of many processes, a job. It names an existing file in the environment, and each
 * process appends its JSON records there, whatever json_file says. A finding's record also has its report, as `text`,
 * for the pytest plugin. The caller holds the report's lock.
 */
#pragma once

#include "libguard/support/text.h"

#define CG_JOB_LOG_VARIABLE "CUDAGUARD_JOB_LOG"
/* Holds the launcher's own cg_job_place, in decimal. */
#define CG_JOB_PLACE_VARIABLE "CUDAGUARD_JOB_PLACE"

/* Finds the launcher's file in the environment. Call it after cg_status_configure. */
void cg_job_configure(void);
bool cg_job_has_log(void);
/* Returns a hash of the variables by which MPI, Slurm and torchrun tell their processes apart. */
uint64_t cg_job_place(void);
/* Whether this process was made a rank below the launcher. A rank that the launcher had too doesn't count: everything
 * in a Slurm script inherits one, and a test runner there still needs the exit status of each of its programs. */
bool cg_job_has_own_rank(void);

/* Appends whole lines. */
void cg_job_append(const char *lines, size_t length);
/* Appends a record, given as an object that hasn't been closed. `report` may be NULL. */
void cg_job_add_record(const struct cg_text *open_record, const char *report);
/* Whether there is a log, and it took all that this process appended. It doesn't once the launcher has ended. */
bool cg_job_log_is_whole(void);
