#include "libguard/core/calls/captured_twins.h"

#include "libguard/core/calls/passed_bounds.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/graph_objects.h"
#include "libguard/core/state/registry.h"
#include "libguard/modules/twins.h"

#include <string.h>

static size_t parameter_size(const struct cg_kernel *kernel, size_t index)
{
    if (index < kernel->parameter_count)
        return kernel->parameters[index].size;
    return index == kernel->parameter_count ? cg_twin_roots_size(kernel->twin)
                                            : cg_max(kernel->twin->limit_count, 1) * sizeof(struct cg_passed_limit);
}

struct cg_captured_twin *cg_captured_twin_copy(const CUDA_KERNEL_NODE_PARAMS *node, const struct cg_kernel *kernel,
                                               size_t given)
{
    size_t count = kernel->parameter_count + 2, size = sizeof(struct cg_captured_twin) + count * sizeof(void *);
    for (size_t index = 0; index < count; index++)
        size += cg_round_up(parameter_size(kernel, index), sizeof(uint64_t));
    struct cg_captured_twin *twin = calloc(1, size);
    if (!twin)
        return NULL;
    twin->node = *node;
    twin->node.kernelParams = twin->parameters;
    twin->node.extra = NULL;
    char *bytes = (char *)&twin->parameters[count];
    for (size_t index = 0; index < count; index++) {
        twin->parameters[index] = bytes;
        if (index < given)
            memcpy(bytes, node->kernelParams[index], parameter_size(kernel, index));
        bytes += cg_round_up(parameter_size(kernel, index), sizeof(uint64_t));
    }
    return twin;
}

struct cg_captured_twin *cg_captured_twin_read(const CUDA_KERNEL_NODE_PARAMS *node, const struct cg_kernel *kernel)
{
    if (!cg_core.has_captured_twin || !kernel || !kernel->twin || !node->kernelParams ||
        !cg_is_twin(node->func ? node->func : (CUfunction)node->kern))
        return NULL;
    return cg_captured_twin_copy(node, kernel, kernel->parameter_count + 2);
}

/* For these kinds, a label's number is the serial of the block. */
static bool is_mortal(struct cg_passed_label label)
{
    return label.number && label.kind != CG_PASSED_TEMPORARY && label.kind != CG_PASSED_FREED;
}

bool cg_captured_twin_is_mortal(const struct cg_captured_twin *twin, const struct cg_kernel *kernel)
{
    for (size_t root = 0; root < kernel->twin->root_count; root++)
        if (is_mortal(cg_passed_roots(kernel, twin->parameters)[root].label))
            return true;
    return false;
}

/* torch.compile replays a graph only if its inputs are at the addresses of the capture, so they may be new tensors.
 * Where Python's frames can't be read, any replay by PyTorch may be one of those. */
static bool has_compared_addresses(cg_stack_id stack)
{
    struct cg_frames frames = cg_stack_frames(stack);
    bool has_python = false, has_torch = false;
    for (const struct cg_frame *frame = frames.items; frame < frames.items + frames.count; frame++) {
        if (frame->python && frame->file && strstr(frame->file, "/_inductor/"))
            return true;
        has_python |= frame->python;
        has_torch |= frame->module && strstr(frame->module, "libtorch_python");
    }
    return has_torch && !has_python;
}

static struct cg_buffer freed_buffer(const struct cg_passed_root *root)
{
    const struct cg_block *held = cg_block_at(root->bounds.start);
    struct cg_buffer buffer = held && held->serial == root->label.number
                                  ? cg_block_buffer(held)
                                  : cg_past_buffer(cg_history_of_serial(root->label.number));
    buffer.name = NULL;
    return buffer.known ? buffer
                        : (struct cg_buffer){.known = true,
                                             .freed = true,
                                             .address = root->bounds.start,
                                             .size = root->bounds.end - root->bounds.start};
}

/* An object outlives its piece when its pages are unmapped and mapped again, or when a program's own arena lays out the
 * same pieces for each step. In a framework's pool, the same bounds say nothing, since any new tensor may get them. */
static bool has_returned(const struct cg_passed_root *root)
{
    const struct cg_block *pool = cg_allocation_at(root->bounds.start), *piece = cg_piece_at(root->bounds.start);
    if (!pool || pool->died)
        return false;
    /* A program may allocate a buffer anew, and capture again only if its address has changed. */
    if (root->label.kind == CG_PASSED_BUFFER)
        return pool->start == root->bounds.start;
    if (pool->kind == CG_BLOCK_MAPPING)
        return !freed_buffer(root).freed_stack;
    return !pool->pool.framework_owned && piece && !piece->died && piece->start == root->bounds.start &&
           cg_block_end(piece) == root->bounds.end;
}

static void warn(const struct cg_kernel_args *args, const struct cg_launch *launch, struct cg_buffer buffer)
{
    cg_submit(&(struct cg_finding){
        .severity = CG_SEVERITY_WARNING,
        .kind = CG_KIND_USE_AFTER_FREE,
        .detector = CG_DETECTOR_API,
        .space = CG_SPACE_GLOBAL,
        .device = launch->stream->context->device,
        .mangled = args->kernel->mangled,
        .library = args->kernel->library,
        .stack = launch->args.stack,
        .capture_stack = args->stack,
        .allocation = buffer,
        .note = "The graph gives the kernel a pointer into a buffer that was freed after the capture. We can't change "
                "this node, so whether the kernel uses the pointer isn't known."});
}

void cg_captured_twin_renew(struct cg_captured_twin *twin, const struct cg_kernel_args *args,
                            const struct cg_launch *launch, CUgraphExec executable, CUgraphNode node)
{
    const struct cg_kernel *kernel = args->kernel;
    struct cg_passed_root *roots = cg_passed_roots(kernel, twin->parameters);
    struct cg_buffer lost = {0};
    for (struct cg_passed_root *root = roots; root < roots + kernel->twin->root_count; root++) {
        if (!is_mortal(root->label) || cg_block_by_serial(root->bounds.start, root->label.number))
            continue;
        if (has_returned(root) || has_compared_addresses(launch->args.stack)) {
            root->label.number = 0;
            continue;
        }
        lost = freed_buffer(root);
        *root = (struct cg_passed_root){{lost.address, lost.address}, {CG_PASSED_FREED, cg_lost_buffer_add(lost)}};
    }
    if (!lost.known)
        return;
    cg_fill_limits(kernel, twin->parameters);
    if (!node || cg_core.driver->cuGraphExecKernelNodeSetParams(executable, node, &twin->node) != CUDA_SUCCESS)
        warn(args, launch, lost);
}
