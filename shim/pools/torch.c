/* We hook PyTorch in two places. The allocator's virtual method `allocate` tells us each tensor's size, and lets us ask
 * for more. reportMemoryUsageToProfiler, which the allocator calls under its own lock, tells us of every block that it
 * hands out or takes back by any route. Both are private to PyTorch, so a tensor gets bounds only if the two agree. */
#include "shim/pools/torch.h"

#include "libguard/core/calls/controls.h"
#include "libguard/core/calls/runtime.h"
#include "libguard/report/report.h"
#include "libguard/stack/annotations.h"
#include "libguard/support/loader.h"
#include "shim/lookup.h"
#include "shim/pools/pools.h"
#include "shim/pools/torch_shapes.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef __EXCEPTIONS
#error "PyTorch's exceptions pass through this file, so it must be compiled with -fexceptions"
#endif

#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
enum { DEVICE_TYPE_CUDA = 1, ALLOCATE_SLOT = 2, MAX_SLOTS = 96 };

/* These mirror the layouts of c10::Device, c10::cuda::CUDAStream and c10::DataPtr. */
struct device {
    int8_t type, index;
};

struct stream {
    struct device device;
    int64_t id;
};

struct data_pointer {
    void *data;
    void (*deleter)(void *context);
    void *context;
    struct device device;
};

typedef void report_function(void *block, int64_t size, size_t allocated, size_t reserved, struct device device);
/* This type can forward any method whose arguments and result are passed in integer registers. */
typedef void *any_method(void *, void *, void *, void *, void *, void *);

static struct {
    void **const *_Atomic *allocator; /* PyTorch's variable, which points to the object and its vtable */
    int8_t (*current_device)(void);
    struct stream (*current_stream)(int8_t device);
    CUstream (*driver_stream)(const struct stream *stream);
    struct data_pointer (*allocate)(void *allocator, size_t size);
    any_method *begin_private_pool, *end_private_pool, *share;
} torch;

static atomic_bool attached;
static atomic_bool pool_is_silent; /* the last block came with no report, as when caching is off */
static atomic_bool sees_private_pools;

/* One call of the real `allocate`, and what was reported during it. */
struct request {
    struct request *outer;
    const struct cg_tensor_form *tensor;
    void *block;
    uint64_t block_size;
    bool reached_driver;
};

static CG_THREAD_LOCAL struct request *current_request;

static CUstream stream_on(int8_t device)
{
    struct stream stream = torch.current_stream(device);
    return torch.driver_stream(&stream);
}

CG_EXPORT report_function report_memory __asm__(REPORT_SYMBOL);
static struct cg_library_hook report_hook = {REPORT_SYMBOL, (void *)report_memory, NULL};
static struct cg_library_hook *const report_row __attribute__((used, section("cg_library_hooks"))) = &report_hook;

void report_memory(void *block, int64_t size, size_t allocated, size_t reserved, struct device device)
{
    if (attached && device.type == DEVICE_TYPE_CUDA) {
        if (size < 0) {
            cg_pool_take_back((uintptr_t)block);
        } else if (current_request) {
            current_request->block = block;
            current_request->block_size = (uint64_t)size;
        } else {
            cg_pool_hand_out((uintptr_t)block, 0, (uint64_t)size, stream_on(device.index));
        }
    }
    report_function *real = (report_function *)cg_library_hook_real(&report_hook);
    if (real)
        real(block, size, allocated, reserved, device);
}

static void end_request(struct request *request)
{
    current_request = request->outer;
    cg_annotate_allocation(request->tensor);
    cg_pool_set_growing(false);
}

static void note_silent_pool(void)
{
    static atomic_bool noted;
    if (!atomic_exchange(&noted, true))
        cg_runtime_note_opaque_pool(CG_TORCH_POOL_DESCRIPTION);
}

/* Calls the real `allocate`. `*block_size` gets the size that was reported to the profiler, or 0 if none was. */
static struct data_pointer request_block(void *allocator, size_t size, bool padded, uint64_t *block_size)
{
    struct request request __attribute__((cleanup(end_request))) = {.outer = current_request};
    current_request = &request;
    /* What the pool takes from the driver is a segment, and not the tensor, unless caching is off. */
    request.tensor = cg_annotate_allocation(NULL);
    if (!padded)
        cg_annotate_allocation(request.tensor);
    cg_pool_set_growing(padded);
    struct data_pointer result = torch.allocate(allocator, padded ? cg_pool_padded_size(size) : size);
    *block_size = result.data == request.block ? request.block_size : 0;
    if (!*block_size && !padded && !request.reached_driver)
        note_silent_pool();
    return result;
}

static bool has_expected_layout(const struct data_pointer *pointer)
{
    return pointer->data && pointer->context == pointer->data && pointer->device.type == DEVICE_TYPE_CUDA;
}

static struct data_pointer allocate_from_pool(void *allocator, size_t size)
{
    bool padded = !pool_is_silent;
    uint64_t block_size;
    struct data_pointer result = request_block(allocator, size, padded, &block_size);
    pool_is_silent = block_size == 0;
    if (block_size && has_expected_layout(&result)) {
        cg_pool_hand_out((uintptr_t)result.data, size, block_size, stream_on(result.device.index));
    } else if (block_size) {
        cg_pool_hand_out((uintptr_t)result.data, 0, block_size, stream_on(torch.current_device()));
    } else if (padded && has_expected_layout(&result)) {
        /* Caching is off, so the block came from the driver. Ask again without padding, to get exact bounds. */
        result.deleter(result.context);
        result = allocate_from_pool(allocator, size);
    }
    return result;
}

static void delete_fenced(void *address)
{
    cg_pool_fenced_free((uintptr_t)address);
}

/* Before a thread's first fenced tensor, one byte is allocated from the pool. That makes PyTorch create the CUDA
 * context, and lets us check the layout of a data_pointer before we build one ourselves. */
static bool ready_to_fence(void *allocator)
{
    static CG_THREAD_LOCAL bool tried, ready;
    if (!tried) {
        struct data_pointer trial = allocate_from_pool(allocator, 1);
        tried = true;
        ready = has_expected_layout(&trial);
        if (ready)
            trial.deleter(trial.context);
    }
    return ready;
}

static struct data_pointer allocate(void *allocator, size_t size)
{
    if (size == 0 || !cg_runtime_active())
        return torch.allocate(allocator, size);
    /* Tensors aren't fenced while a private pool is open, because PyTorch verifies that they are in that pool. */
    if (cg_pool_wants_fences() && !(sees_private_pools && cg_pool_may_be_private()) && ready_to_fence(allocator)) {
        int8_t device = torch.current_device();
        void *address = (void *)(uintptr_t)cg_pool_fenced_alloc(size, stream_on(device));
        if (address)
            return (struct data_pointer){address, delete_fenced, address, {DEVICE_TYPE_CUDA, device}};
    }
    return allocate_from_pool(allocator, size);
}

static void *begin_private_pool(void *a, void *b, void *c, void *d, void *e, void *f)
{
    void *result = torch.begin_private_pool(a, b, c, d, e, f);
    cg_pool_count_private(1);
    return result;
}

static void *end_private_pool(void *a, void *b, void *c, void *d, void *e, void *f)
{
    void *result = torch.end_private_pool(a, b, c, d, e, f);
    cg_pool_count_private(-1);
    return result;
}

static void *share(void *a, void *b, void *c, void *d, void *e, void *f)
{
    static atomic_bool warned;
    if (!atomic_exchange(&warned, true))
        cg_notice(1, "PyTorch can't share a fenced tensor with another process; run with fence=off");
    return torch.share(a, b, c, d, e, f);
}

/* Puts `ours` in a vtable slot, and the old method in `*saved`. The page stays writable, as it may have been before. */
static bool replace_method(void **slot, void *ours, void *saved)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    if (mprotect((void *)cg_round_down((uintptr_t)slot, page_size), page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    memcpy(saved, slot, sizeof *slot);
    atomic_store((void *_Atomic *)slot, ours);
    return true;
}

/* Most methods move in the vtable between versions, so they are found by their symbols, unless the library is stripped.
 * The search ends at the allocator's method name(), which is the last in the table. */
static void **find_method(void **table, const char *name)
{
    for (size_t i = 0; i < MAX_SLOTS; i++) {
        const char *symbol = cg_symbol_at(table[i]);
        if (!symbol && i == 0)
            break;
        if (symbol && strstr(symbol, name))
            return &table[i];
        if (symbol && strstr(symbol, "Allocator4name"))
            break;
    }
    return NULL;
}

static void attach_to_other_methods(void **table)
{
    void **begin = find_method(table, "19beginAllocateToPool"), **end = find_method(table, "17endAllocateToPool");
    sees_private_pools = begin && end && replace_method(end, (void *)end_private_pool, &torch.end_private_pool) &&
                         replace_method(begin, (void *)begin_private_pool, &torch.begin_private_pool);
    if (!sees_private_pools)
        cg_pool_count_private(1);
    void **share_slot = cg_pool_wants_fences() ? find_method(table, "14shareIpcHandle") : NULL;
    if (share_slot)
        replace_method(share_slot, (void *)share, &torch.share);
}

static bool attach_to_stock(void **table)
{
    torch.current_device = (int8_t(*)(void))cg_find_loaded_symbol("_ZN3c104cuda14current_deviceEv");
    torch.current_stream = (struct stream(*)(int8_t))cg_find_loaded_symbol("_ZN3c104cuda20getCurrentCUDAStreamEa");
    torch.driver_stream =
        (CUstream(*)(const struct stream *))cg_find_loaded_symbol("_ZNK3c104cuda10CUDAStream6streamEv");
    const char *symbol = cg_symbol_at(table[ALLOCATE_SLOT]);
    if (!torch.current_device || !torch.current_stream || !torch.driver_stream || !cg_library_hook_real(&report_hook) ||
        (symbol && !strstr(symbol, "Allocator8allocateEm")))
        return false;
    attached = true;
    attached = replace_method(&table[ALLOCATE_SLOT], (void *)allocate, &torch.allocate);
    if (attached)
        attach_to_other_methods(table);
    return attached;
}

static void examine(void **table)
{
    const char *const *type_info = table[-1];
    const char *type = type_info ? type_info[1] : "";
    bool is_async = strstr(type, "CudaMallocAsyncAllocator"); /* each tensor is an allocation from the driver */
    if (!is_async && !strstr(type, "NativeCachingAllocator"))
        cg_runtime_note_opaque_pool("PyTorch's pluggable allocator, if it keeps a pool");
    else if (is_async || attached || attach_to_stock(table))
        cg_torch_watch_shapes();
    else
        cg_notice(1, "this version of PyTorch's allocator is unknown, so tensors are checked only as whole segments");
}

static int is_allocator_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(library->dlpi_name, "libc10_cuda") != NULL;
}

/* The program may replace the allocator until PyTorch first uses CUDA, so each call reads the variable again. */
static void look_for_allocator(void)
{
    static uint64_t loads_seen;
    static void **table_seen;
    if (!torch.allocator) {
        uint64_t loads = cg_loader_counts().loads;
        /* The symbol lookup takes the loader's lock, so it is done only if a library of that name is loaded. */
        if (loads != loads_seen && dl_iterate_phdr(is_allocator_library, NULL))
            torch.allocator = cg_find_loaded_symbol("_ZN3c104cuda20CUDACachingAllocator9allocatorE");
        loads_seen = loads;
    }
    void **const *allocator = torch.allocator ? *torch.allocator : NULL;
    if (allocator && *allocator != table_seen) {
        table_seen = *allocator;
        examine(table_seen);
    }
}

bool cg_torch_probe(void)
{
    if (current_request)
        current_request->reached_driver = true;
    /* If another thread is looking, we don't wait: it may need the loader's lock, which this thread may hold. */
    static atomic_flag looking = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&looking)) {
        look_for_allocator();
        atomic_flag_clear(&looking);
    }
    return attached;
}
