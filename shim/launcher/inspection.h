/* What would become of the kernels in an image, found with no GPU. */
#pragma once

#include "libguard/modules/rewriting.h"

struct cg_kernel_row {
    char *mangled;
    enum cg_skip_reason skip_reason;
    uint32_t checked_accesses, unchecked_accesses;
    bool is_patched; /* its checks are in machine code */
};

struct cg_inspection {
    enum cg_skip_reason skip_reason; /* of the image as a whole */
    CG_VECTOR(struct cg_kernel_row) kernels;
    struct cg_kernel_row device_functions; /* the sum of those that aren't kernels */
    cg_units units;
    bool is_patched;
    struct cg_text log;
};

/* The newest architecture that the image has code for, or 0. */
unsigned cg_newest_arch(const struct cg_image *image);

/* False when out of memory. The caller frees the inspection either way. */
bool cg_inspect_image(struct cg_inspection *inspection, const struct cg_image *image, unsigned arch,
                      const struct cg_options *options);
void cg_inspection_free(struct cg_inspection *inspection);
