/* Creates the status file, and reads what the program and its descendants reported in it (see status_file.h). */
#pragma once

#include "shim/launcher/places.h"

#include <sys/types.h>

struct cg_run_status {
    bool used_cuda;
    bool program_failed;    /* the process that we started had an error, or missed a requirement */
    size_t failed_children; /* other processes that did */
    pid_t failed_child;     /* one of them */
    bool program_missed_requirement, child_missed_requirement;
    pid_t running_child; /* a process that uses CUDA and has yet to write its summary, or 0 */
};

struct cg_status_file {
    struct cg_shared_file file;
    char *outer_path; /* the status file of a launcher that we run under, or NULL */
};

/* Creates the file, and names it in the environment. False, with errno set, on failure. */
bool cg_status_file_open(struct cg_status_file *source);
/* Reads the file, passes its lines on to an outer launcher, and removes it. False if lines may have been lost. */
bool cg_status_file_close(struct cg_status_file *source, pid_t program, struct cg_run_status *reported);
