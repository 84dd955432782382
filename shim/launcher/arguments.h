/* Reads the launcher's command line: flags from the option table, then the program. */
#pragma once

#include "shim/launcher/checker_flags.h"

struct cg_arguments {
    void (*page)(void);      /* prints what --help or --version asked for; the rest is then unset */
    char **command;          /* ends with NULL */
    struct cg_text settings; /* the program's CUDAGUARD_OPTIONS: the inherited value, then the flags */
    struct cg_options options;
    struct cg_checker_flags checker_flags;
};

/* `words` ends with NULL. On a usage error, says why and returns false, leaving nothing to free. */
bool cg_arguments_read(struct cg_arguments *arguments, char **words);
void cg_arguments_free(struct cg_arguments *arguments);
