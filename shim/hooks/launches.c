/* Every way to launch a kernel from the host, but for graphs. */
#include "libguard/core/calls/launch.h"
#include "libguard/core/calls/ordering.h"
#include "libguard/core/calls/rejected_launches.h"
#include "shim/hook.h"

#define MAX_COOPERATING 64U /* devices */

#define SHAPE_PARAMETERS                                                                                     \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, \
        unsigned shared
#define SHAPE grid_x, grid_y, grid_z, block_x, block_y, block_z, shared

CG_STREAM_HOOK(cuLaunchKernel, , 4000, _ptsz,
               (CUfunction function, SHAPE_PARAMETERS, CUstream stream, void **parameters, void **extra),
               (function, SHAPE, stream, parameters, extra))
{
    struct cg_substitute other;
    other.allows_twin = true;
    other.shape = (struct cg_launch_shape){{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}};
    struct cg_launch *launch = cg_launch_begin(function, CG_STREAM(stream), parameters, extra, &other);
    CUresult result =
        other.function ? real(other.function, SHAPE, stream, other.parameters, other.extra) : CUDA_SUCCESS;
    if (cg_launch_falls_back(launch, function, &other, result))
        result = real(function, SHAPE, stream, parameters, extra);
    if (result != CUDA_SUCCESS)
        cg_launch_rejected(function, other.shape, shared, result);
    return cg_launch_end(launch, result);
}

CG_STREAM_HOOK(cuLaunchCooperativeKernel, , 9000, _ptsz,
               (CUfunction function, SHAPE_PARAMETERS, CUstream stream, void **parameters),
               (function, SHAPE, stream, parameters))
{
    struct cg_substitute other;
    other.allows_twin = true;
    other.shape = (struct cg_launch_shape){{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}};
    struct cg_launch *launch = cg_launch_begin(function, CG_STREAM(stream), parameters, NULL, &other);
    CUresult result = other.function ? real(other.function, SHAPE, stream, other.parameters) : CUDA_SUCCESS;
    if (cg_launch_falls_back(launch, function, &other, result))
        result = real(function, SHAPE, stream, parameters);
    return cg_launch_end(launch, result);
}

/* These attributes record an event at some moment while the kernel runs, which we can't place. */
static void note_events(const CUlaunchConfig *config, CUstream stream)
{
    enum { LAUNCH_COMPLETION_EVENT = 12 }; /* older headers don't name it; its event lies where the other's does */
    for (unsigned index = 0; index < config->numAttrs; index++) {
        const CUlaunchAttribute *attribute = &config->attrs[index];
        if (attribute->id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT && (int)attribute->id != LAUNCH_COMPLETION_EVENT)
            continue;
        cg_event_destroyed(attribute->value.programmaticEvent.event);
        cg_stream_gets_opaque_work(stream, CG_WORK_SIGNALS);
    }
}

/* Whether kernels may change the parameters of the node that captures this launch, which would outdate any bounds. */
static bool is_updatable(const CUlaunchConfig *config)
{
    for (unsigned index = 0; config->attrs && index < config->numAttrs; index++)
        if ((int)config->attrs[index].id == CG_DEVICE_UPDATABLE_KERNEL_NODE)
            return true;
    return false;
}

CG_STREAM_HOOK(cuLaunchKernelEx, , 11060, _ptsz,
               (const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra),
               (config, function, parameters, extra))
{
    if (!config)
        return real(config, function, parameters, extra);
    struct cg_substitute other;
    other.allows_twin = !is_updatable(config);
    other.shape = (struct cg_launch_shape){{config->gridDimX, config->gridDimY, config->gridDimZ},
                                           {config->blockDimX, config->blockDimY, config->blockDimZ}};
    struct cg_launch *launch = cg_launch_begin(function, CG_STREAM(config->hStream), parameters, extra, &other);
    CUresult result = other.function ? real(config, other.function, other.parameters, other.extra) : CUDA_SUCCESS;
    if (cg_launch_falls_back(launch, function, &other, result))
        result = real(config, function, parameters, extra);
    result = cg_launch_end(launch, result);
    if (result == CUDA_SUCCESS)
        note_events(config, CG_STREAM(config->hStream));
    else
        cg_launch_rejected(function, other.shape, config->sharedMemBytes, result);
    return result;
}

CG_HOOK(cuLaunchCooperativeKernelMultiDevice, , 9000, (CUDA_LAUNCH_PARAMS * list, unsigned count, unsigned flags),
        (list, count, flags))
{
    struct cg_launch *launches[MAX_COOPERATING];
    size_t begun = list && count <= MAX_COOPERATING ? count : 0;
    for (size_t index = 0; index < begun; index++)
        launches[index] =
            cg_launch_begin(list[index].function, list[index].hStream, list[index].kernelParams, NULL, NULL);
    CUresult result = real(list, count, flags);
    /* The streams wait for each other before and after the kernels. */
    for (size_t index = 0; index < begun; index++)
        if (cg_launch_end(launches[index], result) == CUDA_SUCCESS)
            cg_stream_gets_opaque_work(list[index].hStream, CG_WORK_SIGNALS | CG_WORK_WAITS);
    return result;
}

/* The oldest launches take their arguments from earlier calls. They get checks, but their pointers aren't known. */

CG_HOOK(cuLaunch, , 2000, (CUfunction function), (function))
{
    struct cg_launch *launch = cg_launch_begin(function, default_stream, NULL, NULL, NULL);
    return cg_launch_end(launch, real(function));
}

CG_HOOK(cuLaunchGrid, , 2000, (CUfunction function, int width, int height), (function, width, height))
{
    struct cg_launch *launch = cg_launch_begin(function, default_stream, NULL, NULL, NULL);
    return cg_launch_end(launch, real(function, width, height));
}

CG_HOOK(cuLaunchGridAsync, , 2000, (CUfunction function, int width, int height, CUstream stream),
        (function, width, height, stream))
{
    struct cg_launch *launch = cg_launch_begin(function, CG_STREAM(stream), NULL, NULL, NULL);
    return cg_launch_end(launch, real(function, width, height, stream));
}
