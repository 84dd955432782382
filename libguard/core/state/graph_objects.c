#include "libguard/core/state/graph_objects.h"

#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/tree.h"

static struct cg_tree objects;
static CG_VECTOR(struct cg_buffer) lost_buffers;

void cg_graph_object_add(struct cg_block *object)
{
    cg_tree_insert(&objects, object);
}

struct cg_block *cg_graph_object_at(uint64_t address)
{
    struct cg_block *object = cg_tree_from(&objects, address);
    return object && object->low <= address ? object : NULL;
}

void cg_graph_objects_retire(uint64_t start, uint64_t end)
{
    for (struct cg_block *object; objects.root && (object = cg_tree_from(&objects, start)) && object->low < end;) {
        cg_tree_remove(&objects, object);
        if (object->is_in_graph) {
            cg_history_add(object);
            cg_core.last_free = cg_core.tick;
        }
        cg_block_destroy(object);
    }
}

const struct cg_block *cg_block_by_serial(uint64_t address, uint32_t serial)
{
    const struct cg_block *layers[] = {cg_piece_at(address), cg_graph_object_at(address), cg_allocation_at(address)};
    for (size_t index = 0; index < CG_COUNT(layers); index++)
        if (layers[index] && layers[index]->serial == serial && !layers[index]->died)
            return layers[index];
    return NULL;
}

uint32_t cg_lost_buffer_add(struct cg_buffer buffer)
{
    return cg_vector_push(&lost_buffers, buffer) ? (uint32_t)lost_buffers.count : 0;
}

struct cg_buffer cg_lost_buffer(uint32_t number)
{
    return number - 1 < lost_buffers.count ? lost_buffers.items[number - 1] : (struct cg_buffer){0};
}
