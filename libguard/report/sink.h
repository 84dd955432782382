/*
 * Writes to files and to stderr without disturbing the program: no descriptor is kept, since the program may close or
 * reuse any, and a failed write raises no signal. Each returns 0, or an error number.
 */
#pragma once

#include "libguard/support/basics.h"

struct cg_sink {
    char *path;
    bool create;
    bool torn; /* a write stopped short, so the next must start a new line */
};

/* Appends whole lines, in one write where the file allows that. */
int cg_sink_append(struct cg_sink *sink, const char *lines, size_t length);
/* Notes whether the process started with a stderr. If not, a later descriptor 2 is some other file. */
void cg_stderr_init(void);
int cg_stderr_append(const char *lines, size_t length);
