/* The calls that give a graph's node a kernel, or ask which it has. */
#include "libguard/core/calls/graph.h"
#include "libguard/core/calls/node_kernels.h"
#include "shim/hook.h"
#include "shim/hooks/new_abis.h"
#include "shim/hooks/old_abis.h"

/* Each returns what to give the driver, which may be `copy`. */

static const CUDA_KERNEL_NODE_PARAMS_v1 *with_proxy(const CUDA_KERNEL_NODE_PARAMS_v1 *kernel,
                                                    CUDA_KERNEL_NODE_PARAMS_v1 *copy)
{
    if (!kernel)
        return NULL;
    *copy = *kernel;
    cg_node_use_proxy(&copy->func, NULL, NULL);
    return copy;
}

static const CUDA_KERNEL_NODE_PARAMS *with_proxy_v2(const CUDA_KERNEL_NODE_PARAMS *kernel,
                                                    CUDA_KERNEL_NODE_PARAMS *copy)
{
    if (!kernel)
        return NULL;
    *copy = *kernel;
    cg_node_use_proxy(&copy->func, &copy->kern, copy->ctx);
    return copy;
}

#define SETTER_HOOKS(suffix, version, type)                                                                      \
    CG_HOOK(cuGraphAddKernelNode, suffix, version,                                                               \
            (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, size_t count, const type *kernel),     \
            (node, graph, after, count, kernel))                                                                 \
    {                                                                                                            \
        return real(node, graph, after, count, with_proxy##suffix(kernel, &(type){0}));                          \
    }                                                                                                            \
    CG_HOOK(cuGraphKernelNodeSetParams, suffix, version, (CUgraphNode node, const type *kernel), (node, kernel)) \
    {                                                                                                            \
        return real(node, with_proxy##suffix(kernel, &(type){0}));                                               \
    }

SETTER_HOOKS(, 10000, CUDA_KERNEL_NODE_PARAMS_v1)
SETTER_HOOKS(_v2, 12000, CUDA_KERNEL_NODE_PARAMS)

CG_HOOK(cuGraphExecKernelNodeSetParams, , 10010,
        (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel),
        (executable, node, kernel))
{
    CUDA_KERNEL_NODE_PARAMS_v1 copy = {0};
    CUresult result = real(executable, node, with_proxy(kernel, &copy));
    if (result == CUDA_SUCCESS)
        cg_graph_set_kernel(
            executable, node,
            &(CUDA_KERNEL_NODE_PARAMS){.func = copy.func, .kernelParams = copy.kernelParams, .extra = copy.extra});
    return result;
}

CG_HOOK(cuGraphExecKernelNodeSetParams, _v2, 12000,
        (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel), (executable, node, kernel))
{
    CUDA_KERNEL_NODE_PARAMS copy;
    CUresult result = real(executable, node, with_proxy_v2(kernel, &copy));
    if (result == CUDA_SUCCESS)
        cg_graph_set_kernel(executable, node, &copy);
    return result;
}

/* A twin's two last parameters stay in `kernelParams`, where a program has no cause to look. */

CG_HOOK(cuGraphKernelNodeGetParams, , 10000, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *kernel), (node, kernel))
{
    CUresult result = real(node, kernel);
    if (result == CUDA_SUCCESS)
        cg_node_hide_substitute(&kernel->func, NULL);
    return result;
}

CG_HOOK(cuGraphKernelNodeGetParams, _v2, 12000, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *kernel), (node, kernel))
{
    CUresult result = real(node, kernel);
    if (result == CUDA_SUCCESS)
        cg_node_hide_substitute(&kernel->func, &kernel->kern);
    return result;
}

#if CUDA_VERSION >= 12030
CG_HOOK(cuGraphNodeGetParams, , 13020, (CUgraphNode node, CUgraphNodeParams *work), (node, work))
{
    CUresult result = real(node, work);
    if (result == CUDA_SUCCESS && work->type == CU_GRAPH_NODE_TYPE_KERNEL)
        cg_node_hide_substitute(&work->kernel.func, &work->kernel.kern);
    return result;
}
#endif
