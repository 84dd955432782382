/* The image, with checks, that is loaded in place of the program's: one build for each kind of GPU that may run it. */
#pragma once

#include "libguard/modules/jit_options.h"
#include "libguard/modules/rewriting.h"

struct cg_load_request {
    const struct cg_image *image;
    const struct cg_jit_list *jit;
    bool for_every_device;           /* true for a CUlibrary; a CUmodule needs only the current context's device */
    uint64_t file_size;              /* of the shared library or executable that holds the image; 0 if none does */
    const char *what;                /* for messages */
    struct cg_text *for_proxies;     /* gets the cubin if its kernels are to be patched one by one; see proxies.h */
    struct cg_map *parameter_counts; /* gets those of the original cubin's kernels, whatever the outcome */
};

struct cg_replacement {
    struct cg_text image;
    cg_units units;
    unsigned stack_growth;
    bool driver_would_compile; /* the original has no cubin for the GPU, so the driver would compile its PTX */
};

/* After a failure the replacement is empty. `log` says why, or why some kernels were left without checks. */
enum cg_skip_reason cg_replacement_make(struct cg_replacement *replacement, const struct cg_load_request *request,
                                        struct cg_text *log);
void cg_replacement_free(struct cg_replacement *replacement);
