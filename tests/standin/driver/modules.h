/* Loaded code. */
#pragma once

#include "libguard/support/text.h"
#include "tests/standin/driver/streams.h"
#include "tests/standin/sass/cubin.h"

struct CUfunc_st {
    CUmodule module;
    const struct function *code;
    int dynamic_shared_limit;
};

struct CUkern_st {
    CUlibrary library;
    const struct function *code;
};

struct CUmod_st {
    CUcontext context;
    struct instance instance;
    struct program *owned; /* NULL if the program is a library's */
    CUlibrary library;
    CG_VECTOR(CUfunction) functions;
};

/* Appends the PTX that stands for the image's code, each unit with its NUL. */
CUresult image_units(const void *image, struct cg_text *units);
/* A copy of the image's cubin if it is to run as machine code, or NULL. */
void *image_cubin(const void *image, size_t *size);
/* An error goes to the log buffer among the options, if there is one. */
CUresult units_parse(struct program **program, const struct cg_text *units, unsigned option_count,
                     const CUjit_option *options, void **values);
CUresult read_image_file(const char *path, struct cg_text *contents);

/* Turns a CUkernel into the context's CUfunction, and checks that a CUfunction is the context's. */
CUresult function_resolve(CUfunction *function, CUcontext context);
int function_attribute(CUfunction function, CUfunction_attribute attribute);
/* The caller frees the array, which points into the work's bytes. */
void **argument_pointers(const struct work *work);
