/*
 * Runs a command without the program noticing. The program gets no SIGCHLD, its wait() finds no child, its atfork
 * handlers don't run, and its address space isn't copied. The command has none of the program's descriptors, and dies
 * with it.
 */
#pragma once

#include "libguard/support/bytes.h"

struct cg_child {
    const char *const *arguments; /* the first is the file to execute; the environment is empty */
    /* Descriptor 0 is a socket, from which the command reads this and to which it replies. Its output is discarded. */
    struct cg_bytes request;
    uint64_t timeout_seconds; /* the command is killed if it neither reads nor replies for this long */

    /* The outcome. */
    struct cg_bytes reply;
    size_t reply_capacity;
    int error;  /* an errno if the command couldn't be started or the reply stored; ETIMEDOUT after the timeout */
    int status; /* as from waitpid */
};

/* Returns once the command has closed the socket or timed out, and is dead. */
void cg_hidden_child_run(struct cg_child *child);
void cg_child_free_reply(struct cg_child *child);
