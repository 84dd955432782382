/* One function's machine code, with what its cubin says about it. An "index" counts instructions from its start. */
#pragma once

#include "libguard/sass/family.h"
#include "libguard/support/bytes.h"
#include "libguard/support/vector.h"

#define SASS_PARAMETER_BANK 0U
#define SASS_USER_BANK 3U    /* holds the __constant__ variables, and our cg_module_state after them */
#define SASS_ADDRESS_BANK 4U /* holds the addresses of global variables */

struct sass_note {
    uint16_t used_bytes;  /* of a load that the compiler widened, a bit for each; 0 means all */
    bool is_relocated;    /* the driver fills in a part of it, so it can't move */
    bool is_small_atomic; /* it is part of an atomic on 1 or 2 bytes, which works on the enclosing word */
    bool is_spill;        /* it stores a register in the stack frame, or loads it again; CUDA 13 says so */
    bool is_entry;        /* an indirect branch or call may lead here */
};

/* A parameter, or a variable's address, at this offset in its bank. */
struct sass_constant {
    uint32_t offset;
    uint64_t size; /* of the parameter, or of the variable */
};

typedef CG_VECTOR(struct sass_constant) sass_constants;

struct sass_source {
    const struct sass_family *family;
    struct cg_bytes code;
    const struct sass_note *notes; /* by index */
    bool is_kernel;
    bool calls_linked_code; /* the module has functions of its own that are called by the ABI */
    bool may_assert;        /* the module can call __assertfail */
    bool calls_system_code; /* it can call others of the system, such as vprintf */
    unsigned registers;     /* its count, and the most that it may be raised to */
    unsigned register_limit;
    const sass_constants *parameters, *variables;
    uint32_t parameters_end, user_bank_size;
    uint32_t shared_size; /* of its static arrays, with what the system keeps */
    uint32_t state;       /* the offset of our cg_module_state in the user's bank */
    bool provenance;      /* if false, an address in any live buffer is accepted */
    bool plain;           /* call the exact check at every access, with no filters */
    bool init_check;
};
