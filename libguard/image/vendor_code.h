/*
 * Tells which device code in a host file belongs to NVIDIA's own libraries, such as cuBLAS. Their licence doesn't let
 * us decode or change that code, so this looks only at the host file's name, symbols and strings, never into an image.
 * Header libraries that a program compiles, such as Thrust or curand_kernel.h, are that program's code.
 */
#pragma once

#include "libguard/image/elf_file.h"
#include "libguard/image/image.h"
#include "libguard/support/map.h"

enum cg_vendor_share {
    CG_VENDOR_NONE,
    CG_VENDOR_PART, /* a library is linked in statically, beside the program's own code */
    CG_VENDOR_ALL,  /* the file is such a library, or holds one and lacks the symbols to tell it from the rest */
};

/* The members after `share` are for CG_VENDOR_PART. They hold the file's own addresses, before any load bias. */
struct cg_vendor_code {
    enum cg_vendor_share share;
    uint64_t first_function, last_function; /* the lowest and highest of the libraries' public host functions */
    uint64_t fatbins_start, fatbins_size;   /* the section in which nvcc puts every module that it registers */
    struct cg_map own_fatbins;              /* the set of fat binaries that are known to be the program's */
};

/* Whether this is the file name of one of the libraries, shared or static. */
bool cg_is_vendor_file_name(const char *path);
/* Whether the bytes hold a string that only one of the libraries has. */
bool cg_has_vendor_text(struct cg_bytes bytes);
/* The caller frees `code->own_fatbins`. Running out of memory leaves more code in doubt, and so the vendor's. */
void cg_vendor_code_find(struct cg_vendor_code *code, const struct cg_elf *file);
/* For an image that lies in the file, whose addresses `bias` turns into pointers. In doubt, the answer is yes. */
bool cg_vendor_code_has(const struct cg_vendor_code *code, const struct cg_image *image, uintptr_t bias);
