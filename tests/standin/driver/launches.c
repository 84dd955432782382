#include "kernels/own_kernels.h"
#include "tests/standin/driver/modules.h"

#include <string.h>

#define MAX_BLOCKS_ACROSS 65535U

static CUresult check_shape(const struct launch *launch)
{
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    if (threads == 0 ||
        threads > (uint64_t)function_attribute(launch->function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK))
        return CUDA_ERROR_INVALID_VALUE;
    for (int axis = 0; axis < 3; axis++)
        if (launch->grid[axis] == 0 || launch->grid[axis] > (axis == 0 ? INT32_MAX : MAX_BLOCKS_ACROSS))
            return CUDA_ERROR_INVALID_VALUE;
    if (launch->shared_size > 0 &&
        launch->shared_size >
            (unsigned)function_attribute(launch->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES))
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static void *extra_value(void **extra, const void *key)
{
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == key)
            return extra[1];
    return NULL;
}

CUresult kernel_work(struct work *work, CUcontext context, struct launch launch, void **arguments, void **extra)
{
    TRY(function_resolve(&launch.function, context));
    TRY(check_shape(&launch));
    const struct function *code = launch.function->code;
    const void *packed = extra_value(extra, CU_LAUNCH_PARAM_BUFFER_POINTER);
    const size_t *packed_size = extra_value(extra, CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (arguments ? extra != NULL : code->argument_size > 0 && !(packed && packed_size))
        return CUDA_ERROR_INVALID_VALUE;
    char *bytes = new_bytes(code->argument_size);
    if (packed && packed_size)
        memcpy(bytes, packed, cg_min(*packed_size, code->argument_size));
    for (size_t i = 0; arguments && i < code->parameters.count; i++)
        memcpy(bytes + code->parameters.items[i]->place, arguments[i], code->parameters.items[i]->size);
    *work = (struct work){WORK_KERNEL, bytes, code->argument_size, .launch = launch};
    return CUDA_SUCCESS;
}

void **argument_pointers(const struct work *work)
{
    const struct function *code = work->launch.function->code;
    void **pointers = new_bytes(code->parameters.count * sizeof *pointers);
    for (size_t i = 0; i < code->parameters.count; i++)
        pointers[i] = (char *)work->bytes + code->parameters.items[i]->place;
    return pointers;
}

static bool must_follow(const struct cg_op *op, const struct cg_op *earlier)
{
    if (op->type == CG_OP_FILL && earlier->type == CG_OP_VERIFY)
        return op->zone.address < earlier->zone.address + earlier->zone.size &&
               earlier->zone.address < op->zone.address + op->zone.size;
    return op->type == CG_OP_PAGES && op->bounds.end & CG_LEAF_FLAG && earlier->type == CG_OP_CELLS &&
           earlier->target - op->bounds.start < (CG_PAGE_SIZE >> (uint32_t)op->bounds.end) * sizeof(struct cg_bounds);
}

/* On a GPU the blocks run side by side, which no order of them here can show. */
static void check_share(const struct cg_batch_header *header, const struct cg_op *ops, uint32_t share)
{
    const struct cg_op *first = ops + header->share_starts[share];
    for (const struct cg_op *op = first; op < ops + header->count; op++)
        for (const struct cg_op *earlier = ops; earlier < first; earlier++)
            if (must_follow(op, earlier))
                give_up("an op of an update depends on one in another block");
}

/* cudaguard's own kernels run as host code, which is far quicker. If one touches unmapped memory, the test crashes. */
static bool run_natively(const char *name, const void *arguments)
{
    if (strncmp(name, "cudaguard_", strlen("cudaguard_")) != 0 || setting("STANDIN_INTERPRET_ALL", 0))
        return false;
    if (strcmp(name, "cudaguard_sweep") == 0) {
        cg_run_sweep(arguments, 0, 1);
        return true;
    }
    if (strcmp(name, "cudaguard_contents") == 0) {
        cg_run_scan(arguments, 0, 1);
        return true;
    }
    if (strcmp(name, "cudaguard_update") != 0 && strcmp(name, "cudaguard_update_large") != 0)
        return false;
    const void *ops = (const char *)arguments + offsetof(struct cg_small_batch, ops);
    /* Blocks run in any order, and the reverse is the likeliest to show a share that depends on another. */
    for (uint32_t share = ((const struct cg_batch_header *)arguments)->last_share + 1U; share--;) {
        check_share(arguments, ops, share);
        cg_run_share(arguments, ops, share, 0, 1);
    }
    return true;
}

CUresult run_kernel(const struct work *work, unsigned devices)
{
    const struct launch *launch = &work->launch;
    if (run_natively(launch->function->code->symbol->name, work->bytes))
        return CUDA_SUCCESS;
    struct grid grid = {launch->function->module->instance, launch->function->code,
                        .dynamic_shared_size = launch->shared_size, .devices = devices, .arguments = work->bytes};
    memcpy(grid.blocks, launch->grid, sizeof grid.blocks);
    memcpy(grid.threads, launch->block, sizeof grid.threads);
    return grid.kernel->routine ? cubin_run(&grid) : grid_run(&grid);
}

STREAM_API(cuLaunchKernel, , 4000, _ptsz, (CUfunction)function, (unsigned)grid_x, (unsigned)grid_y, (unsigned)grid_z,
           (unsigned)block_x, (unsigned)block_y, (unsigned)block_z, (unsigned)shared_size, (CUstream)stream,
           (void **)arguments, (void **)extra)
{
    struct launch launch = {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_size};
    struct work work;
    TRY(stream_resolve(&stream));
    TRY(kernel_work(&work, stream->context, launch, arguments, extra));
    return stream_submit(stream, work);
}

STREAM_API(cuLaunchCooperativeKernel, , 9000, _ptsz, (CUfunction)function, (unsigned)grid_x, (unsigned)grid_y,
           (unsigned)grid_z, (unsigned)block_x, (unsigned)block_y, (unsigned)block_z, (unsigned)shared_size,
           (CUstream)stream, (void **)arguments)
{
    return on_cuLaunchKernel_4000(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_size, stream,
                                  arguments, NULL);
}

STREAM_API(cuLaunchKernelEx, , 11060, _ptsz, (const CUlaunchConfig *)config, (CUfunction)function, (void **)arguments,
           (void **)extra)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    return on_cuLaunchKernel_4000(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                                  config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream,
                                  arguments, extra);
}
