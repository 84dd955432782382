/* What an instrumenter tells the rest of the library about a piece of device code to which it has added checks. */
#pragma once

#include "libguard/instrument/skip_reason.h"
#include "libguard/instrument/twin.h"
#include "libguard/support/access.h"
#include "libguard/support/basics.h"
#include "libguard/support/text.h"

/* One checked memory access in the code. A record from the device names it by its index. */
struct cg_site {
    uint32_t function;               /* index into the unit's functions */
    uint32_t file;                   /* index into the unit's files; meaningless when `line` is 0 */
    uint32_t line;                   /* the user's own line, where the access was inlined from a header; 0 if unknown */
    uint32_t layer_file, layer_line; /* its place in a header of Kokkos or RAJA, if that line isn't 0 */
    uint32_t position;               /* where the instruction is in the original code; for PTX, its line */
    enum cg_access access;
    uint32_t pc; /* in machine code, its offset in the function; `position` is then that of the first one like it */
    bool is_for_unwritten; /* its records are of unwritten memory that was used, and not of bounds */
};

struct cg_function {
    char *name; /* mangled */
    bool is_kernel, has_call;
    bool has_trap;                   /* its own body has a trap, a breakpoint or an assertion */
    bool excluded;                   /* a kernel without checks, because the caller left it out or for `skip_reason` */
    enum cg_skip_reason skip_reason; /* why the instrumenter itself gave up on this kernel, if it did */
    uint32_t checked_accesses;       /* with a check, or proved to need none */
    uint32_t unchecked_accesses;     /* instructions that touch memory in a way that we don't know */
    uint32_t parameter_count;
    bool has_parameter_count;
    bool checks_values; /* it has the checks of init_check */
    bool has_twin;
    struct cg_twin *twin; /* NULL if it has none, or that must not be launched */
};

/* One translation unit. A module has one, or several if it was linked. */
struct cg_unit {
    struct cg_text text; /* the code with its checks, until it has been assembled */
    char state_name[48]; /* the variable that holds the unit's struct cg_module_state; empty if it has no sites */
    struct cg_site *sites;
    struct cg_function *functions; /* those defined here */
    char **files;
    char **variables; /* global ones that may be reached through a pointer, whose bounds the table then needs */
    size_t site_count, function_count, file_count, variable_count;
    /* It would be assembled much sooner, and run as fast, if its kernels shared one copy of each device function. */
    bool wants_shared_functions;
    bool is_machine_code;
};

/* The format of a unit's `state_name`, which takes the unit's number. */
#define CG_STATE_NAME "__cudaguard_state_%u"

/* Whether a variable of this name holds a string constant. */
bool cg_is_compilers_string(const char *name);
void cg_function_drop_twin(struct cg_function *function);
void cg_unit_free(struct cg_unit *unit);
