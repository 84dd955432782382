/*
 * The process in which the driver's ptxas runs. It is libcudaguard.so itself, run by the dynamic loader, so that no
 * other file has to be installed. It talks to ptxas.c over descriptor 0, in the forms of support/bytes.h.
 *
 * The request:  a struct cg_ptxas_limits; the path of the assembler's library; ptxas's arguments, each a string, and
 *               an empty one; the PTX.
 * The reply:    a heartbeat every so often while ptxas runs; an enum cg_skip_reason, in one byte; the size of the
 * cubin, in eight; the cubin; ptxas's errors or its report, as a string.
 */
#pragma once

#include <stdint.h>

#define CG_PTXAS_HEARTBEAT 0xff

struct cg_ptxas_limits {
    uint64_t processor_seconds, resident_bytes; /* 0 is no limit */
    uint64_t threads;
};

/* The library's ELF entry point. The library's constructors don't run in that process. */
_Noreturn void cg_ptxas_process_main(void);
