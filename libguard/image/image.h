/* Device code as a program hands it to the driver. Its first bytes decide its format, whichever call loads it. */
#pragma once

#include "libguard/instrument/skip_reason.h"
#include "libguard/support/bytes.h"
#include "libguard/support/vector.h"

#define CG_FATBIN_SECTION ".nv_fatbin" /* in a host file, where nvcc puts the fat binaries that it registers */
#define CG_WRAPPER_MAGIC 0x466243B1
#define CG_WRAPPER_OF_LINKED_CODE 2

/* What nvcc registers with the runtime. */
struct cg_wrapper {
    uint32_t magic, version;
    const void *fatbin;
    const void *const *units; /* of linked code: the fat binaries that went into it, then NULL */
};

/* Each part is a fat binary, a cubin or PTX text. */
struct cg_image {
    struct cg_bytes code;
    CG_VECTOR(struct cg_bytes) units; /* what `code` was compiled or linked from, if that is known */
    bool is_vendor;                   /* it has no bytes, and stands for all the code of NVIDIA's libraries in a file */
};

/* For a wrapper, fat binary, cubin or PTX text, whose size only its own headers tell. As the driver does, it trusts
 * that the memory they describe is there. */
enum cg_skip_reason cg_image_from_memory(struct cg_image *image, const void *memory);
/* Adds each of the fat binaries that lie one after another in `bytes`. False when out of memory. */
bool cg_image_add_units(struct cg_image *image, struct cg_bytes bytes);
void cg_image_free(struct cg_image *image);

/* Finds the next fat binary in a run of them, past any padding. No bytes at the end. */
struct cg_bytes cg_next_fatbin(struct cg_bytes *rest);
