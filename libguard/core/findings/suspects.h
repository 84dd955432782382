/* The launches that a finding lists as possible culprits, with the buffers that each was given. */
#pragma once

#include "libguard/core/state/launch_log.h"
#include "libguard/report/finding.h"

#define CG_MAX_SUSPECTS 16U

struct cg_suspect_list {
    struct cg_suspect suspects[CG_MAX_SUSPECTS];
    struct cg_pointer_argument arguments[CG_MAX_SUSPECTS][CG_MAX_POINTERS];
    const struct cg_kernel *kernels[CG_MAX_SUSPECTS];
    bool checked[CG_MAX_SUSPECTS];
    size_t count;
    bool overflowed;
};

/* Returns an empty list. There is only one, as it is too large for the stack of the program's thread. */
struct cg_suspect_list *cg_suspects_begin(void);
/* Leaves out a repeat of the same kernel from the same place. */
void cg_suspects_add(struct cg_suspect_list *list, const struct cg_launch *launch, const struct cg_kernel_args *args);
/* Puts first the launches that were given the buffer through a pointer that isn't to const, and among equals those
 * without access checks, and then the newest. Nothing may be added afterwards. */
void cg_suspects_rank_as_writers(struct cg_suspect_list *list, uint64_t start, uint64_t size);
/* Puts the list into the finding, and names the kernel and its stack where there is no doubt. */
void cg_suspects_show(const struct cg_suspect_list *list, struct cg_finding *finding);
