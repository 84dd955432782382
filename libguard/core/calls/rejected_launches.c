#include "libguard/core/calls/rejected_launches.h"

#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/modules/modules.h"
#include "libguard/modules/unread_errors.h"

#include <stdio.h>

/* Other errors come from earlier work, and the program's next call gets them too. */
static bool is_about_launch(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
           result == CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

void cg_launch_rejected(CUfunction function, struct cg_launch_shape shape, unsigned shared_bytes, CUresult result)
{
    /* A kernel with no blocks has no work that could be lost, and programs launch such kernels for empty inputs. */
    bool has_work =
        shape.grid[0] && shape.grid[1] && shape.grid[2] && shape.block[0] && shape.block[1] && shape.block[2];
    const struct cg_kernel *kernel =
        has_work && is_about_launch(result) && cg_launch_error_is_unread() ? cg_kernel_of(function) : NULL;
    if (!kernel)
        return;
    const char *name = "an error";
    cg_core.driver->cuGetErrorName(result, &name);
    char note[384];
    (void)snprintf(note, sizeof note,
                   "The kernel didn't run: the driver gave %s for a grid of (%u,%u,%u), blocks of (%u,%u,%u) and %u "
                   "bytes of dynamic shared memory. The program never calls cudaGetLastError, so it can't know.",
                   name, shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0], shape.block[1], shape.block[2],
                   shared_bytes);
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    const struct cg_context *context = cg_context_current();
    cg_submit(&(struct cg_finding){.severity = CG_SEVERITY_WARNING,
                                   .kind = CG_KIND_REJECTED_LAUNCH,
                                   .detector = CG_DETECTOR_API,
                                   .device = context ? context->device : -1,
                                   .mangled = kernel->mangled,
                                   .stack = stack,
                                   .note = note});
}
