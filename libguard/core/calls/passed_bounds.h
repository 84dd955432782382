/* Looks up the bounds that go with a launch, for its kernel's twin (see instrument/twin.h). */
#pragma once

#include "libguard/core/state/launch_log.h"

/* A twin's parameters. */
struct cg_twin_launch {
    bool is_captured;
    bool needs_table; /* to have the latest bounds of pools' objects */
    void *parameters[CG_MAX_TWIN_PARAMETERS];
    struct cg_passed_root roots[CG_MAX_PASSED_ROOTS];
    struct cg_passed_limit limits[CG_MAX_PASSED_LIMITS];
};

/* The part of a larger buffer that a framework means by `pointer`. */
struct cg_view_span {
    uint64_t pointer;
    struct cg_bounds bounds;
};

/* These views hold for the calling thread's launches until its next call. The caller keeps the array. Takes no lock. */
void cg_views_set(const struct cg_view_span *items, size_t count);

/* Lists the program's parameters in the twin's, and then ours. False if the driver should judge them. Takes no lock. */
bool cg_twin_take_parameters(struct cg_twin_launch *twin, const struct cg_kernel *kernel, void *const *parameters,
                             const char *buffer, size_t buffer_size);
/* Fills in the bounds. False if the table serves this launch better. */
bool cg_twin_fill(struct cg_twin_launch *twin, const struct cg_kernel_args *args);
/* A pool gives one address to many objects in turn, so a record about one of them carries its launch's tick. */
void cg_twin_name_launch(struct cg_twin_launch *twin, struct cg_launch *launch);

/* These take the parameters of a twin, with ours. */
uint64_t cg_root_pointer(const struct cg_kernel *kernel, void *const *parameters, size_t root);
struct cg_passed_root *cg_passed_roots(const struct cg_kernel *kernel, void *const *parameters);
void cg_fill_limits(const struct cg_kernel *kernel, void *const *parameters);
/* Whether one of the pointers has only the bounds of a pool's segment. `parameters` is NULL for a kernel's first copy.
 */
bool cg_has_segment(const struct cg_kernel_args *args, void *const *parameters);
