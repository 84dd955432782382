/* A recipe lists the PTX, cubins and ptxas options from which to build what the driver would run on one GPU. */
#pragma once

#include "libguard/image/choice.h"
#include "libguard/image/image.h"
#include "libguard/image/ptxas_options.h"

/* libcudadevrt works on the driver's own memory, where checks would only slow it. */
#define CG_DEVICE_RUNTIME_SYMBOL "__cudaCDP2LaunchDeviceV2"

struct cg_input {
    struct cg_bytes bytes; /* text need not end in NUL */
    bool is_ptx;           /* otherwise a relocatable cubin, to be linked as it is */
    struct cg_ptxas_options options;
};

typedef CG_VECTOR(struct cg_input) cg_inputs;

/* Points into the image, which must outlast it. */
struct cg_recipe {
    struct cg_target target;
    struct cg_bytes machine_code; /* the cubin that the driver would load; none if it would assemble the PTX itself */
    bool linked;                  /* the inputs are relocatable; otherwise there is one, a whole program */
    cg_inputs inputs;             /* none if the machine code is to be patched */
    CG_VECTOR(void *) blocks;     /* the decompressed entries, which the recipe owns */
    uint64_t expanded_size;
};

/* The caller frees the recipe, whatever the outcome. After a failure it has no inputs, but may have machine code. */
enum cg_skip_reason cg_recipe_make(struct cg_recipe *recipe, const struct cg_image *image, const struct cg_gpu *gpu);
void cg_recipe_free(struct cg_recipe *recipe);
