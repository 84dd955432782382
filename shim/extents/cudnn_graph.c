/*
 * cuDNN's graph interface. A plan can't be asked for its tensors, so we follow them as the program builds it: from a
 * tensor's descriptor to an operation, the graph, an engine or the heuristics, a configuration, and the plan. Each
 * descriptor keeps its own copy, since the program may destroy those that it was made from.
 */
#include "libguard/support/map.h"
#include "libguard/support/vector.h"
#include "shim/extents/cudnn.h"

#include <pthread.h>
#include <string.h>

struct graph_tensor {
    int64_t id;
    struct tensor shape;
    const char *role; /* in the operation that writes it, or else in the first that reads it */
    enum cg_access access;
    bool is_virtual, is_on_host;
};

struct descriptor {
    int type;
    bool is_in_doubt; /* it has an attribute that we don't know, or that lets the extents vary */
    struct graph_tensor own;
    CG_VECTOR(struct graph_tensor) tensors;
    int64_t workspace_size; /* of a plan, once the program has asked */
    ptr workspace;          /* these three are a variant pack's */
    CG_VECTOR(int64_t) ids, pointers;
};

#define READS(attribute)                                             \
    {                                                                \
        CUDNN_ATTR_OPERATION_##attribute, CG_ACCESS_READ, #attribute \
    }
#define WRITES(attribute)                                             \
    {                                                                 \
        CUDNN_ATTR_OPERATION_##attribute, CG_ACCESS_WRITE, #attribute \
    }

/* The attributes by which an operation uses all of a tensor. Others, such as sequence lengths, put the graph in doubt.
 */
static const struct role {
    int attribute;
    enum cg_access access;
    const char *name;
} roles[] = {
    READS(CONVOLUTION_FORWARD_X),
    READS(CONVOLUTION_FORWARD_W),
    WRITES(CONVOLUTION_FORWARD_Y),
    READS(CONVOLUTION_BWD_DATA_DY),
    READS(CONVOLUTION_BWD_DATA_W),
    WRITES(CONVOLUTION_BWD_DATA_DX),
    READS(CONVOLUTION_BWD_FILTER_X),
    READS(CONVOLUTION_BWD_FILTER_DY),
    WRITES(CONVOLUTION_BWD_FILTER_DW),
    READS(POINTWISE_XDESC),
    READS(POINTWISE_BDESC),
    READS(POINTWISE_TDESC),
    WRITES(POINTWISE_YDESC),
    READS(POINTWISE_DYDESC),
    WRITES(POINTWISE_DXDESC),
    READS(MATMUL_ADESC),
    READS(MATMUL_BDESC),
    WRITES(MATMUL_CDESC),
    READS(REDUCTION_XDESC),
    WRITES(REDUCTION_YDESC),
    READS(RESHAPE_XDESC),
    WRITES(RESHAPE_YDESC),
    READS(RNG_SEED),
    READS(RNG_OFFSET_DESC),
    WRITES(RNG_YDESC),
    READS(SDPA_FWD_QDESC),
    READS(SDPA_FWD_KDESC),
    READS(SDPA_FWD_VDESC),
    READS(SDPA_FWD_SCALEDESC),
    WRITES(SDPA_FWD_ODESC),
    WRITES(SDPA_FWD_STATSDESC),
    READS(SDPA_BWD_QDESC),
    READS(SDPA_BWD_KDESC),
    READS(SDPA_BWD_VDESC),
    READS(SDPA_BWD_ODESC),
    READS(SDPA_BWD_STATSDESC),
    READS(SDPA_BWD_SCALEDESC),
    WRITES(SDPA_BWD_DQDESC),
    WRITES(SDPA_BWD_DKDESC),
    WRITES(SDPA_BWD_DVDESC),
    READS(SDPA_BWD_DODDESC),
};

/* Only the core's lock is taken under this one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cg_map descriptors;

static void unlock(const int *unused)
{
    pthread_mutex_unlock(&lock);
}

#define LOCK_BLOCK() __attribute__((cleanup(unlock), unused)) const int locked = pthread_mutex_lock(&lock)

static struct descriptor *find(ptr handle)
{
    return handle ? cg_map_get(&descriptors, handle) : NULL;
}

static void forget(ptr handle)
{
    struct descriptor *descriptor = handle ? cg_map_remove(&descriptors, handle) : NULL;
    if (!descriptor)
        return;
    cg_vector_free(&descriptor->tensors);
    cg_vector_free(&descriptor->ids);
    cg_vector_free(&descriptor->pointers);
    free(descriptor);
}

static struct graph_tensor *tensor_with_id(const struct descriptor *descriptor, int64_t id)
{
    CG_VECTOR_EACH (tensor, &descriptor->tensors)
        if (tensor->id == id)
            return tensor;
    return NULL;
}

static void add_tensor(struct descriptor *to, const struct graph_tensor *tensor)
{
    struct graph_tensor *known = tensor_with_id(to, tensor->id);
    if (!known)
        to->is_in_doubt |= !cg_vector_push(&to->tensors, *tensor);
    else if (tensor_bytes(&known->shape) != tensor_bytes(&tensor->shape))
        to->is_in_doubt = true;
    else if (tensor->access == CG_ACCESS_WRITE)
        *known = *tensor;
}

static void inherit(struct descriptor *to, const struct descriptor *from)
{
    to->is_in_doubt |= !from || from->is_in_doubt;
    for (size_t index = 0; from && from != to && index < from->tensors.count; index++)
        add_tensor(to, &from->tensors.items[index]);
}

static void attach(struct descriptor *to, int attribute, const struct descriptor *from)
{
    if (!from || from->type != CUDNN_BACKEND_TENSOR_DESCRIPTOR) {
        inherit(to, from);
        return;
    }
    if (from->own.is_virtual || from->own.is_on_host)
        return;
    const struct role *role = roles;
    while (role < roles + CG_COUNT(roles) && role->attribute != attribute)
        role++;
    bool is_known = role < roles + CG_COUNT(roles);
    to->is_in_doubt |= from->is_in_doubt || !is_known;
    if (!is_known)
        return;
    struct graph_tensor tensor = from->own;
    tensor.role = role->name;
    tensor.access = role->access;
    add_tensor(to, &tensor);
}

/* Returns whether we know what the attribute does to the tensor's extent. */
static bool set_on_tensor(struct graph_tensor *tensor, int attribute, int64_t length, const void *values)
{
    switch (attribute) {
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
    case CUDNN_ATTR_TENSOR_STRIDES:
        if (length > CUDNN_DIM_MAX || (tensor->shape.rank && tensor->shape.rank != length))
            return false;
        tensor->shape.rank = (int)length;
        memcpy(attribute == CUDNN_ATTR_TENSOR_STRIDES ? tensor->shape.strides : tensor->shape.dimensions, values,
               (size_t)length * sizeof(int64_t));
        return true;
    case CUDNN_ATTR_TENSOR_DATA_TYPE:
        tensor->shape.type = *(const int *)values;
        return true;
    case CUDNN_ATTR_TENSOR_UNIQUE_ID:
        tensor->id = *(const int64_t *)values;
        return true;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL:
        tensor->is_virtual = *(const char *)values;
        return true;
    case CUDNN_ATTR_TENSOR_IS_BY_VALUE:
        tensor->is_on_host = *(const char *)values;
        return true;
    case CUDNN_ATTR_TENSOR_VECTOR_COUNT:
        return *(const int64_t *)values == 1;
    case CUDNN_ATTR_TENSOR_REORDERING_MODE:
        return *(const int *)values == 0;
    default:
        return attribute == CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT || attribute == CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION;
    }
}

static bool set_on_pack(struct descriptor *pack, int attribute, int64_t length, const int64_t *values)
{
    if (attribute == CUDNN_ATTR_VARIANT_PACK_WORKSPACE) {
        pack->workspace = (ptr)*values;
        return true;
    }
    __typeof__(pack->ids) *list = attribute == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS      ? &pack->ids
                                  : attribute == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS ? &pack->pointers
                                                                                       : NULL;
    if (!list || !cg_vector_reserve(list, (size_t)length))
        return false;
    list->count = (size_t)length;
    memcpy(list->items, values, list->count * sizeof *values);
    return true;
}

NOTE_AFTER(create, (int descriptorType, ptr descriptor))
{
    ptr handle = *(const ptr *)descriptor;
    struct descriptor *made = malloc(sizeof *made);
    LOCK_BLOCK();
    forget(handle);
    if (made && handle && cg_map_put(&descriptors, handle, made))
        *made = (struct descriptor){.type = descriptorType, .own.shape.type = CG_DOUBT, .workspace_size = CG_DOUBT};
    else
        free(made);
}
FUNCTION(create, cudnnBackendCreateDescriptor);

NOTE_BEFORE(destroy, (ptr descriptor))
{
    LOCK_BLOCK();
    forget(descriptor);
}
FUNCTION(destroy, cudnnBackendDestroyDescriptor);
FUNCTION(destroy, cudnnBackendInitialize);

NOTE_AFTER(set, (ptr descriptor, int attributeName, int attributeType, wide elementCount, ptr arrayOfElements))
{
    LOCK_BLOCK();
    struct descriptor *known = find(descriptor);
    if (!known || elementCount <= 0 || !arrayOfElements)
        return;
    if (known->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        known->is_in_doubt |= !set_on_tensor(&known->own, attributeName, elementCount, (const void *)arrayOfElements);
    else if (known->type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        known->is_in_doubt |= !set_on_pack(known, attributeName, elementCount, (const int64_t *)arrayOfElements);
    else if (attributeName == CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED)
        known->is_in_doubt |= *(const char *)arrayOfElements;
    else if (attributeName == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)
        known->is_in_doubt = true;
    else
        for (int64_t index = 0; attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR && index < elementCount; index++)
            attach(known, attributeName, find(((const ptr *)arrayOfElements)[index]));
}
FUNCTION(set, cudnnBackendSetAttribute);

/* A descriptor that is asked for is one of the program's, which the library overwrites. */
NOTE_AFTER(get, (ptr descriptor, int attributeName, int attributeType, wide requestedElementCount, ptr elementCount,
                 ptr arrayOfElements))
{
    if (requestedElementCount <= 0 || !arrayOfElements)
        return;
    LOCK_BLOCK();
    struct descriptor *known = find(descriptor);
    if (known && attributeName == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)
        known->workspace_size = *(const int64_t *)arrayOfElements;
    int64_t given = least(requestedElementCount, elementCount ? *(const int64_t *)elementCount : INT64_MAX);
    for (int64_t index = 0; attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR && index < given; index++) {
        struct descriptor *result = find(((const ptr *)arrayOfElements)[index]);
        if (result && result != known) {
            result->tensors.count = 0;
            result->is_in_doubt = result->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR;
            inherit(result, known);
        }
    }
}
FUNCTION(get, cudnnBackendGetAttribute);

static void touch(struct cg_call *call, const struct graph_tensor *tensor, const struct descriptor *pack)
{
    size_t index = 0;
    while (index < pack->ids.count && pack->ids.items[index] != tensor->id)
        index++;
    ONLY_IF(index < pack->ids.count);
    struct cg_operand operand = OPERAND(tensor->role, (ptr)pack->pointers.items[index], tensor->access);
    struct cg_text *sizes = cg_call_judge(call, operand, tensor_bytes(&tensor->shape));
    if (sizes)
        cg_text_printf(sizes, "the tensor with uid %" PRId64 ": ", tensor->id);
    describe_tensor(sizes, &tensor->shape);
}

ROW(execute, (ptr handle, ptr executionPlan, ptr variantPack))
{
    LOCK_BLOCK();
    const struct descriptor *plan = find(executionPlan), *pack = find(variantPack);
    ONLY_IF(plan && pack && !plan->is_in_doubt && !pack->is_in_doubt && plan->tensors.count &&
            pack->ids.count == pack->pointers.count);
    CG_VECTOR_EACH (tensor, &plan->tensors)
        touch(call, tensor, pack);
    if (pack->workspace)
        DESCRIBED(OPERAND("workspace", pack->workspace, CG_ACCESS_WRITE), plan->workspace_size,
                  "the plan: workspace size=%" PRId64, plan->workspace_size);
}
FUNCTION(execute, cudnnBackendExecute);
