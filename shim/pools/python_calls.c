/* Offers pools.h, views and annotations to the adapters in shim/python, whose library.py repeats this struct. It is not
 * a public interface. */
#include "libguard/core/calls/passed_bounds.h"
#include "libguard/core/calls/runtime.h"
#include "libguard/stack/annotations.h"
#include "shim/pools/pools.h"

struct python_calls {
    bool framework_pools, access_checks, views;
    uint64_t (*padded_size)(uint64_t size);
    void (*set_growing)(bool growing);
    void (*hand_out)(uint64_t address, uint64_t size, uint64_t block_size, CUstream stream);
    void (*take_back)(uint64_t address);
    bool (*wants_fences)(void);
    uint64_t (*fenced_alloc)(uint64_t size, CUstream stream);
    void (*fenced_free)(uint64_t address);
    void (*set_views)(const struct cg_view_span *views, size_t count);
    uint32_t (*keep_annotation)(const char *text);
    uint32_t (*annotate_launch)(uint32_t annotation);
    uint32_t (*annotate_node)(uint32_t annotation);
    void (*end_nodes)(void);
};

CG_EXPORT void cudaguard_python_calls(struct python_calls *calls);

void cudaguard_python_calls(struct python_calls *calls)
{
    const struct cg_options *options = cg_runtime_options();
    *calls = (struct python_calls){
        .framework_pools = options->framework_pools,
        .access_checks = options->access_checks,
        .views = options->access_checks && options->launch_bounds && options->view_bounds != CG_VIEWS_OFF,
        .padded_size = cg_pool_padded_size,
        .set_growing = cg_pool_set_growing,
        .hand_out = cg_pool_hand_out,
        .take_back = cg_pool_take_back,
        .wants_fences = cg_pool_wants_fences,
        .fenced_alloc = cg_pool_fenced_alloc,
        .fenced_free = cg_pool_fenced_free,
        .set_views = cg_views_set,
        .keep_annotation = cg_annotation_keep,
        .annotate_launch = cg_annotate_launch,
        .annotate_node = cg_annotate_node,
        .end_nodes = cg_annotations_end_nodes,
    };
}
