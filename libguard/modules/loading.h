/*
 * One load of a module or library by the program. A hook fills in the first part, and then:
 *
 *     return cg_load_rewritten(&load) ? CUDA_SUCCESS : cg_load_original(&load, real(...));
 *
 * So any error that the program sees is the driver's, about the program's own image.
 */
#pragma once

#include "libguard/modules/jit_options.h"
#include "libguard/support/text.h"

struct cg_library_options {
    unsigned count;
    CUlibraryOption *names;
    void **values;
};

struct cg_load {
    CUmodule *module; /* where the handle goes: one of these two */
    CUlibrary *library;
    const void *image; /* and one of these two */
    const char *path;
    struct cg_jit_options jit;
    struct cg_library_options library_options;

    struct cg_module *loaded;
    struct cg_text what, log;
};

/* True if the image was loaded with checks. Otherwise nothing was loaded, and cg_load_original must follow. */
bool cg_load_rewritten(struct cg_load *load);
/* Takes note of the outcome of the program's own call, and returns it. */
CUresult cg_load_original(struct cg_load *load, CUresult result);
