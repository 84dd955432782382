/* Creates the status file, and reads what the program and its descendants reported in it (see status_file.h). */
#pragma once

#include "shim/launcher/places.h"

#include <sys/types.h>

/* Some processes: how many, and one of them. */
struct cg_processes {
    size_t count;
    pid_t example;
};

struct cg_run_status {
    bool used_cuda;
    bool program_failed;                 /* the process that we started had an error, or missed a requirement */
    struct cg_processes failed_children; /* other processes that did */
    bool unknown_process_failed;         /* one did, and couldn't write its line */
    bool program_missed_requirement, child_missed_requirement;
    bool lacks_match;              /* require=access wants a launch that kernel_name selects, and there was none */
    bool owes_summary;             /* no single process's summary covers the run, so the launcher must print one */
    struct cg_processes running;   /* these use CUDA and have yet to write their summaries */
    struct cg_processes cut_short; /* these used CUDA and never will */
};

/* Creates the file, and names it in the environment. False, with errno set, on failure. */
bool cg_status_file_open(struct cg_shared_file *file);
/* Reads the file, passes its lines on to an outer launcher, and removes it. False if lines may have been lost. */
bool cg_status_file_close(struct cg_shared_file *file, pid_t program, struct cg_run_status *reported);
