/* Nearly every CUDA tensor is made by one of two functions, which libtorch_cuda imports. We read only their arguments,
 * whose types are in the symbols, so a PyTorch that has changed them is left alone. */
#include "shim/pools/torch_shapes.h"

#include "libguard/stack/annotations.h"
#include "shim/import_slots.h"

#include <string.h>

#ifndef __EXCEPTIONS
#error "PyTorch's exceptions pass through this file, so it must be compiled with -fexceptions"
#endif

#ifdef __x86_64__

#define EMPTY_SYMBOL                                                                                           \
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeESt8" \
    "optionalINS1_12MemoryFormatEE"
#define EMPTY_STRIDED_SYMBOL \
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE"

/* By the values of c10::ScalarType, which saved models hold, so they can't change. Rare ones are left out. */
static const struct dtype {
    const char *name;
    uint32_t size;
} dtypes[] = {
    [0] = {"uint8", 1},     [1] = {"int8", 1},         [2] = {"int16", 2},          [3] = {"int32", 4},
    [4] = {"int64", 8},     [5] = {"float16", 2},      [6] = {"float32", 4},        [7] = {"float64", 8},
    [8] = {"complex32", 4}, [9] = {"complex64", 8},    [10] = {"complex128", 16},   [11] = {"bool", 1},
    [15] = {"bfloat16", 2}, [23] = {"float8_e5m2", 1}, [24] = {"float8_e4m3fn", 1},
};

enum memory_format { CONTIGUOUS = 0, CHANNELS_LAST = 2, CHANNELS_LAST_3D = 3 };

/* The first parameter is where the tensor is returned. Enums and optionals are passed on as whole words. */
typedef void *empty_function(void *result, const int64_t *shape, size_t rank, void *allocator, uint64_t keys,
                             uint64_t type, uint64_t optional_format);
typedef void *empty_strided_function(void *result, const int64_t *shape, size_t rank, const int64_t *strides,
                                     size_t stride_count, void *allocator, uint64_t keys, uint64_t type);

static void *real_empty, *real_empty_strided;

static bool set_type(struct cg_tensor_form *tensor, uint8_t type)
{
    struct dtype dtype = type < CG_COUNT(dtypes) ? dtypes[type] : (struct dtype){0};
    tensor->dtype = dtype.name;
    tensor->element_size = dtype.size;
    return dtype.name != NULL;
}

static bool set_strides(int64_t *strides, const int64_t *shape, size_t rank, uint64_t optional_format)
{
    uint8_t format = (uint8_t)(optional_format >> 8) ? (uint8_t)optional_format : CONTIGUOUS;
    bool is_channels_last = (format == CHANNELS_LAST && rank == 4) || (format == CHANNELS_LAST_3D && rank == 5);
    if (rank > CG_MAX_RANK || (format != CONTIGUOUS && !is_channels_last))
        return false;
    uint64_t step = is_channels_last ? (uint64_t)shape[1] : 1;
    for (size_t i = rank; i--;) {
        bool is_channel = is_channels_last && i == 1;
        strides[i] = is_channel ? 1 : (int64_t)step;
        step *= is_channel ? 1 : (uint64_t)shape[i];
    }
    return true;
}

static void restore(const struct cg_tensor_form *const *outer)
{
    cg_annotate_allocation(*outer);
}

static void *empty(void *result, const int64_t *shape, size_t rank, void *allocator, uint64_t keys, uint64_t type,
                   uint64_t optional_format)
{
    int64_t strides[CG_MAX_RANK];
    struct cg_tensor_form tensor = {.rank = (uint32_t)rank, .shape = shape, .strides = strides};
    bool is_known = set_type(&tensor, (uint8_t)type) && set_strides(strides, shape, rank, optional_format);
    const struct cg_tensor_form *outer __attribute__((cleanup(restore), unused)) =
        cg_annotate_allocation(is_known ? &tensor : NULL);
    return ((empty_function *)real_empty)(result, shape, rank, allocator, keys, type, optional_format);
}

static void *empty_strided(void *result, const int64_t *shape, size_t rank, const int64_t *strides, size_t stride_count,
                           void *allocator, uint64_t keys, uint64_t type)
{
    struct cg_tensor_form tensor = {.rank = (uint32_t)rank, .shape = shape, .strides = strides};
    bool is_known = set_type(&tensor, (uint8_t)type) && rank <= CG_MAX_RANK && rank == stride_count;
    const struct cg_tensor_form *outer __attribute__((cleanup(restore), unused)) =
        cg_annotate_allocation(is_known ? &tensor : NULL);
    return ((empty_strided_function *)real_empty_strided)(result, shape, rank, strides, stride_count, allocator, keys,
                                                          type);
}

static bool uses_allocator(const struct cg_linked_file *file)
{
    return cg_linked_file_needs(file, "libc10_cuda");
}

/* `saved` holds the function that ours calls. A slot that leads to another definition is left alone. */
static void redirect_slot(const struct cg_linked_file *file, const struct cg_import_slot *slot, void *ours,
                          void **saved)
{
    void *target = cg_import_slot_target(file, slot);
    if (!*saved)
        *saved = target;
    if (target && target == *saved)
        cg_import_slot_write(file, slot, ours);
}

static void redirect(const struct cg_linked_file *file)
{
    for (struct cg_import_slot slot = {0}; cg_import_slot_next(file, &slot);) {
        if (!slot.is_defined_here && strcmp(slot.symbol, EMPTY_SYMBOL) == 0)
            redirect_slot(file, &slot, (void *)empty, &real_empty);
        else if (!slot.is_defined_here && strcmp(slot.symbol, EMPTY_STRIDED_SYMBOL) == 0)
            redirect_slot(file, &slot, (void *)empty_strided, &real_empty_strided);
    }
}

void cg_torch_watch_shapes(void)
{
    cg_linked_files_visit(uses_allocator, redirect);
}

#else

/* AArch64 passes the place for the result in a register that C can't name. */
void cg_torch_watch_shapes(void)
{
}

#endif
