/*
 * How the launcher learns what its descendants found. It sets this variable to an existing file, and each process
 * appends lines of the form "<word> <pid>\n" as they become true, each in one write.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#define CG_STATUS_FILE_VARIABLE "CUDAGUARD_STATUS_FILE"

#define CG_STATUS_CUDA "cuda"   /* at the first use of CUDA */
#define CG_STATUS_ERROR "error" /* at the first counted error, so that _exit and crashes are covered */
#define CG_STATUS_FAIL "fail"   /* the run fails for another reason: require=access, or an unmet expectation */
#define CG_STATUS_SEEKS "seeks" /* at the start, if require=access wants a launch that kernel_name selects */
#define CG_STATUS_MATCH "match" /* at the first such launch */
#define CG_STATUS_DONE "done"   /* after the summary */
/* These say who sums up a process that has a job's log (see job_log.h). */
#define CG_STATUS_PRINTED "printed" /* it has printed its own summary */
#define CG_STATUS_SILENT "silent"   /* it printed none, being a member, or having run no kernel and found nothing */
#define CG_STATUS_MEMBER "member"   /* it is a rank or runs tests, and will leave its summary to the launcher */

/* A process that can't append its line, for want of a descriptor or of disk space, sets one of these bits in the file's
 * mode instead. That needs neither. */
enum { CG_STATUS_LOST_ERROR = S_IXUSR, CG_STATUS_LOST_FAIL = S_IXGRP, CG_STATUS_LOST_OTHER = S_IXOTH };

/* Finds the launcher's file in the environment, which the program may change later. */
void cg_status_configure(void);
bool cg_status_has_launcher(void);
/* Tells the launcher, if there is one, that `word` is true of this process. */
void cg_status_tell(const char *word);
/* These pass what a descendant told this process, itself a launcher, on to the launcher that it runs under. */
void cg_status_tell_of(const char *word, pid_t process);
void cg_status_mark_lost(mode_t bits);
