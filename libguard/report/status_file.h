/*
 * How the launcher learns what its descendants found. It sets this variable to an existing file, and each process
 * appends lines of the form "<word> <pid>\n" as they become true, each in one write.
 */
#pragma once

#define CG_STATUS_FILE_VARIABLE "CUDAGUARD_STATUS_FILE"

#define CG_STATUS_CUDA "cuda"   /* at the first use of CUDA */
#define CG_STATUS_ERROR "error" /* at the first counted error, so that _exit and crashes are covered */
#define CG_STATUS_FAIL "fail"   /* the summary fails the run for another reason: require, or an unmet expectation */
#define CG_STATUS_DONE "done"   /* after the summary */
