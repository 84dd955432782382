/* Which entry of a fat binary the driver would run. A bare cubin or PTX text counts as a fat binary of one entry. */
#pragma once

#include "libguard/image/fatbin.h"

struct cg_gpu {
    unsigned arch;
    bool ignores_cubins; /* the driver skips the cubins in fat binaries, under CUDA_FORCE_PTX_JIT */
    bool ignores_ptx;    /* the driver compiles no PTX, under CUDA_DISABLE_PTX_JIT */
};

/* An entry's kind is CG_ENTRY_NONE where none fits. The driver takes the cubin if there is one. */
struct cg_choice {
    struct cg_fatbin_entry cubin, ptx;
    bool has_lto_ir;
};

enum cg_skip_reason cg_choose(struct cg_bytes code, const struct cg_gpu *gpu, struct cg_choice *choice);
/* The PTX for exactly this target. */
struct cg_fatbin_entry cg_find_ptx(struct cg_bytes code, struct cg_target target);
