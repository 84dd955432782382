#include "libguard/core/calls/launch.h"
#include "shim/hook.h"

#define SHAPE_PARAMETERS                                                                                     \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, \
        unsigned shared
#define SHAPE grid_x, grid_y, grid_z, block_x, block_y, block_z, shared

CG_STREAM_HOOK(cuLaunchKernel, , 4000, _ptsz,
               (CUfunction function, SHAPE_PARAMETERS, CUstream stream, void **parameters, void **extra),
               (function, SHAPE, stream, parameters, extra))
{
    struct cg_launch *launch = cg_launch_begin(function, CG_STREAM(stream), parameters, extra);
    return cg_launch_end(launch, real(function, SHAPE, stream, parameters, extra));
}

CG_STREAM_HOOK(cuLaunchCooperativeKernel, , 9000, _ptsz,
               (CUfunction function, SHAPE_PARAMETERS, CUstream stream, void **parameters),
               (function, SHAPE, stream, parameters))
{
    struct cg_launch *launch = cg_launch_begin(function, CG_STREAM(stream), parameters, NULL);
    return cg_launch_end(launch, real(function, SHAPE, stream, parameters));
}

CG_STREAM_HOOK(cuLaunchKernelEx, , 11060, _ptsz,
               (const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra),
               (config, function, parameters, extra))
{
    struct cg_launch *launch = config ? cg_launch_begin(function, CG_STREAM(config->hStream), parameters, extra) : NULL;
    return cg_launch_end(launch, real(config, function, parameters, extra));
}
