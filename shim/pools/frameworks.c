#include "shim/pools/frameworks.h"

#include "libguard/core/calls/controls.h"
#include "libguard/core/calls/runtime.h"
#include "libguard/stack/stack.h"
#include "libguard/support/loader.h"
#include "shim/pools/ggml.h"
#include "shim/pools/pools.h"
#include "shim/pools/rmm.h"
#include "shim/pools/torch.h"

#include <stdatomic.h>

/* An opaque pool is one whose objects we can't see. It is recognised by a function that is on the stack when memory is
 * taken from the driver: `module` is a glob for the library's name, and `function` is a part of the symbol. */
struct opaque_pool {
    const char *module, *function, *description;
};

static const struct opaque_pool stock_torch = {"libc10_cuda.so*", "DeviceCachingAllocator", CG_TORCH_POOL_DESCRIPTION};

static const struct opaque_pool other_pools[] = {
    {"memory.*.so", "SingleDeviceMemoryPool",
     "CuPy's memory pool (run under the cudaguard launcher, or call cupy.cuda.set_allocator(None))"},
    {"*@(xla|pjrt)*", "BFCAllocator",
     "XLA's memory pool (XLA_PYTHON_CLIENT_ALLOCATOR=platform gives each array its own buffer)"},
    {"*tensorflow*", "BFCAllocator",
     "TensorFlow's memory pool (TF_GPU_ALLOCATOR=cuda_malloc_async gives each tensor its own buffer)"},
    {"libggml-base*", "ggml_",
     "ggml's buffers (ggml_tensors=1 gives each tensor its own bounds, except in a graph's compute buffer)"},
};

/* RMM was mostly templates, so it can be in any library. We skip those that are slow to search and don't hold it. */
static const struct opaque_pool rmm_pools[] = {
    {"!(libtorch*|libcuda*|libcublas*|libcudnn*|libnccl*|*python3*|*xla*)", "pool_memory_resource",
     "RMM's memory pool (rmm.reinitialize(pool_allocator=False) gives each array its own buffer)"},
    {"*@(rmm|cudf)*", "arena_memory_resource",
     "RMM's arena (its cuda_memory_resource gives each array its own buffer)"},
};

static void note_if_calling(const struct opaque_pool *pool, cg_stack_id stack, atomic_bool *noted)
{
    if (!*noted && cg_stack_calls(stack, pool->module, pool->function) && !atomic_exchange(noted, true))
        cg_runtime_note_opaque_pool(pool->description);
}

static void look_for_opaque_pools(bool torch_is_seen, bool rmm_is_seen)
{
    static _Atomic cg_stack_id examined[1024];
    static atomic_bool torch_noted, noted[CG_COUNT(other_pools)], rmm_noted[CG_COUNT(rmm_pools)];
    cg_stack_id stack = cg_stack_capture();
    _Atomic cg_stack_id *slot = &examined[stack % CG_COUNT(examined)];
    if (*slot == stack)
        return;
    *slot = stack;
    if (!torch_is_seen)
        note_if_calling(&stock_torch, stack, &torch_noted);
    for (size_t i = 0; i < CG_COUNT(other_pools); i++)
        note_if_calling(&other_pools[i], stack, &noted[i]);
    for (size_t i = 0; i < CG_COUNT(rmm_pools); i++) {
        struct opaque_pool pool = rmm_pools[i];
        if (rmm_is_seen)
            pool.description =
                "what RMM's pool hands out other than as a device_buffer, such as Thrust's scratch space";
        note_if_calling(&pool, stack, &rmm_noted[i]);
    }
}

static bool has_adapter(const struct cg_linked_file *file)
{
    return cg_rmm_wants(file) || cg_ggml_wants(file);
}

static void attach(const struct cg_linked_file *file)
{
    if (cg_rmm_wants(file))
        cg_rmm_attach(file);
    else
        cg_ggml_attach(file);
}

/* A pool takes memory from the driver before it hands any out, so this is early enough for its first object. */
static void attach_to_new_libraries(void)
{
    static uint64_t loads_seen;
    /* If another thread is looking, we don't wait: it may need the loader's lock, which this thread may hold. */
    static atomic_flag looking = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&looking))
        return;
    uint64_t loads = cg_loader_counts().loads;
    if (loads != loads_seen)
        cg_linked_files_visit(has_adapter, attach);
    loads_seen = loads;
    atomic_flag_clear(&looking);
}

void cg_frameworks_probe(void)
{
    if (!cg_runtime_active() || cg_pool_is_growing())
        return;
    bool wants_pools = cg_runtime_options()->framework_pools;
    if (wants_pools)
        attach_to_new_libraries();
    look_for_opaque_pools(wants_pools && cg_torch_probe(), cg_rmm_is_attached());
}
