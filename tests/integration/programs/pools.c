/* Objects from the mocks of RMM, ggml and Kokkos. Each scenario's first argument is the path of the mock. */
#include "tests/mocks/pools.h"
#include "tests/integration/programs/program.h"

#include <dlfcn.h>
#include <string.h>

enum { POOL_SIZE = 1 << 20, HEADER = 128 };

static mock_rmm_create *create;
static mock_rmm_destroy *destroy;
static mock_ggml_place *place;
static mock_kokkos_adopt *adopt;
static CUfunction store;
static CUdeviceptr pool;

static void set_up(void)
{
    use_device(0);
    allocate(1);
    void *library = dlopen(scenario_argument(0), RTLD_LAZY | RTLD_LOCAL);
    REQUIRE(library);
    create = (mock_rmm_create *)dlsym(library, "create");
    destroy = (mock_rmm_destroy *)dlsym(library, "destroy");
    place = (mock_ggml_place *)dlsym(library, "place");
    adopt = (mock_kokkos_adopt *)dlsym(library, "adopt");
    store = word_kernel("store_words");
    pool = allocate(POOL_SIZE);
}

static int64_t signed_argument(int index)
{
    return strtoll(scenario_argument(index), NULL, 10);
}

static void fill(CUdeviceptr address, unsigned words, CUstream stream)
{
    LAUNCH(store, 1, words, stream, &address, &(int64_t){0}, &(uint32_t){7});
}

static void store_and_wait(CUdeviceptr address, int64_t index, CUstream stream)
{
    store_word(store, stream, address, index, 7);
    CUDA_OK(cuCtxSynchronize());
}

/* The arguments are a buffer's offset in the pool, its size, and an index. Buffers of 100 bytes lie at 256 and 1024. */
static void rmm_store(void)
{
    set_up();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr address = pool + scenario_number(1);
    create(pool + 256, 100, stream);
    create(pool + 1024, 100, stream);
    create(address, scenario_number(2), stream);
    store_and_wait(address, signed_argument(3), stream);
}

static void rmm_overrun_and_free_behind_a_long_kernel(void)
{
    set_up();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    store_and_wait(pool, 0, stream);
    hold_stream(stream);
    void *buffer = create(pool, 400, stream);
    fill(pool, 101, stream);
    destroy(buffer);
    create(pool, 800, stream);
    fill(pool, 200, stream);
    release_stream(stream);
    CUDA_OK(cuCtxSynchronize());
}

static void rmm_copy_past_the_end(void)
{
    set_up();
    create(pool, 400, NULL);
    CUDA_OK(cuMemsetD8(pool, 0, 401));
}

/* The pool serves Thrust's scratch space, which we don't see, from a buffer that was freed on another stream. */
static void rmm_unseen_object_follows_a_buffer(void)
{
    set_up();
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    void *buffer = create(pool, 100, first);
    store_and_wait(pool, 0, first);
    destroy(buffer);
    fill(pool, 256, second);
    CUDA_OK(cuStreamSynchronize(second));
}

/* The second stream writes the page's bounds while the first still has work on the memory's last owner. */
static void rmm_buffer_follows_an_unseen_object(void)
{
    set_up();
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    store_and_wait(pool, 0, first);
    hold_stream(first);
    fill(pool, 256, first);
    create(pool, 100, first);
    create(pool + 4096, 100, second);
    fill(pool + 4096, 25, second);
    CUDA_OK(cuStreamSynchronize(second));
    release_stream(first);
    CUDA_OK(cuCtxSynchronize());
}

static void rmm_pointers_at_the_edges_of_unseen_objects(void)
{
    set_up();
    create(pool + 1024, 256, NULL);
    store_and_wait(pool + 1024, -1, NULL);
    store_and_wait(pool + 1280 - 4, 1, NULL);
}

static void rmm_buffer_made_in_a_capture(void)
{
    set_up();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    void *buffer = create(pool, 1024, stream);
    fill(pool, 256, stream);
    destroy(buffer);
    CUgraphExec graph = end_capture(stream);
    create(pool, 100, stream);
    CUDA_OK(cuGraphLaunch(graph, stream));
    CUDA_OK(cuCtxSynchronize());
}

static void rmm_pool_inside_a_buffer(void)
{
    set_up();
    create(pool, 4096, NULL);
    create(pool + 256, 100, NULL);
    fill(pool + 256, 256, NULL);
    CUDA_OK(cuCtxSynchronize());
}

static void rmm_objects_are_not_aligned(void)
{
    set_up();
    create(pool, 100, NULL);
    create(pool + 4100, 100, NULL);
    store_and_wait(pool + 100, 0, NULL);
}

static void rmm_never_writes_to_the_pool(void)
{
    set_up();
    CUDA_OK(cuMemsetD32(pool, 5, POOL_SIZE / 4));
    void *buffer = create(pool, 100, NULL);
    store_and_wait(pool, 24, NULL);
    destroy(buffer);
    destroy(create(0, 0, NULL));
    REQUIRE(read_word(pool) == 5 && read_word(pool + 100) == 5);
    CUDA_OK(cuMemFree(pool));
}

enum { STREAMS = 3, UNITS = 24, UNIT = 256 };

struct object {
    unsigned words, stream;
    void *buffer; /* NULL if we don't see the object */
};

static unsigned units_of(unsigned words)
{
    return (words * 4 + UNIT - 1) / UNIT;
}

static void follow(CUstream later, CUstream earlier)
{
    CUevent event;
    CUDA_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CUDA_OK(cuEventRecord(event, earlier));
    CUDA_OK(cuStreamWaitEvent(later, event, 0));
    CUDA_OK(cuEventDestroy(event));
}

/* A correct program on a stream-ordered pool. The arguments are a seed and the number of streams. */
static void rmm_random(void)
{
    set_up();
    unsigned seed = scenario_number(1), stream_count = scenario_number(2), freed_on[UNITS] = {0};
    CUstream streams[STREAMS] = {new_stream(CU_STREAM_NON_BLOCKING), new_stream(CU_STREAM_NON_BLOCKING), NULL};
    struct object objects[UNITS] = {{0}};
    bool is_taken[UNITS] = {false};
    for (int step = 0; step < 1500; step++) {
        unsigned at = rand_r(&seed) % (UNITS - 3), stream = rand_r(&seed) % stream_count, choice = rand_r(&seed) % 64;
        struct object *object = &objects[at];
        CUdeviceptr address = pool + at * UNIT;
        unsigned words = choice % 2 ? 64 * (1 + rand_r(&seed) % 3) : 1 + rand_r(&seed) % 192;
        if (choice == 0) {
            CUDA_OK(cuStreamSynchronize(streams[stream]));
        } else if (!object->words && !memchr(&is_taken[at], true, units_of(words))) {
            for (unsigned unit = at; unit < at + units_of(words); unit++) {
                is_taken[unit] = true;
                if (freed_on[unit] != stream)
                    follow(streams[stream], streams[freed_on[unit]]);
            }
            *object = (struct object){words, stream, choice % 3 ? create(address, words * 4, streams[stream]) : NULL};
        } else if (object->words) {
            if (stream != object->stream)
                follow(streams[stream], streams[object->stream]);
            object->stream = stream;
            store_word(store, streams[stream], address, object->words - 1, 7);
            store_word(store, streams[stream], address + object->words * 4, -(int64_t)object->words, 7);
            store_word(store, streams[stream], address - 4, object->words, 7);
            for (unsigned unit = at; choice > 24 && unit < at + units_of(object->words); unit++)
                is_taken[unit] = false, freed_on[unit] = stream;
            if (choice > 24 && object->buffer)
                destroy(object->buffer);
            object->words = choice > 24 ? 0 : object->words;
        }
    }
    CUDA_OK(cuCtxSynchronize());
}

/* The arguments are 1 for a compute buffer, and an index into the first tensor, which has 32 words. */
static void ggml_store(void)
{
    set_up();
    place(pool, 128, "weights", scenario_number(1));
    place(pool + 128, 20, "", scenario_number(1));
    CUDA_OK(cuMemsetD8(pool, 0, POOL_SIZE));
    store_and_wait(pool, signed_argument(2), NULL);
}

static void ggml_tensors_overlap(void)
{
    set_up();
    place(pool, 1024, "large", false);
    place(pool, 100, "small", false);
    store_and_wait(pool, 255, NULL);
}

static CUdeviceptr new_view(size_t size, CUstream stream, bool is_another_programs)
{
    CUdeviceptr allocation;
    CUDA_OK(stream ? cuMemAllocAsync(&allocation, HEADER + size, stream) : cuMemAlloc(&allocation, HEADER + size));
    CUDA_OK(cuStreamSynchronize(stream));
    store_and_wait(pool, 0, NULL);
    adopt(allocation, HEADER + size, "temperature", is_another_programs);
    return allocation + HEADER;
}

/* The arguments are 1 for a stream-ordered allocation, and an index into a view of five words. */
static void kokkos_store(void)
{
    set_up();
    CUdeviceptr view = new_view(20, scenario_number(1) ? new_stream(CU_STREAM_NON_BLOCKING) : NULL, false), base;
    store_and_wait(view, signed_argument(2), NULL);
    size_t size;
    CUDA_OK(cuMemGetAddressRange(&base, &size, view));
    REQUIRE(base == view - HEADER && size == HEADER + 20);
    char header[HEADER];
    CUDA_OK(cuMemcpyDtoH(header, base, HEADER));
    CUDA_OK(cuMemFree(base));
}

/* As Kokkos does under KOKKOS_TOOLS_LIBS=libcudaguard.so. The arguments are the header's size, and an index. */
static void kokkos_managed_store(void)
{
    set_up();
    struct space {
        char name[64];
    };
    void *tool = dlopen("libcudaguard.so", RTLD_NOW | RTLD_GLOBAL);
    void (*report)(struct space, const char *, CUdeviceptr, uint64_t) =
        tool ? dlsym(tool, "kokkosp_allocate_data") : NULL;
    REQUIRE(report);
    CUdeviceptr allocation;
    CUDA_OK(cuMemAllocManaged(&allocation, scenario_number(1) + 20, CU_MEM_ATTACH_GLOBAL));
    report((struct space){"CudaUVM"}, "temperature", allocation, 20);
    store_and_wait(allocation + scenario_number(1), signed_argument(2), NULL);
}

static void kokkos_use_after_free(void)
{
    set_up();
    CUdeviceptr view = new_view(20, NULL, false);
    CUDA_OK(cuMemFree(view - HEADER));
    store_and_wait(view, 0, NULL);
}

static void kokkos_empty_view(void)
{
    set_up();
    store_and_wait(new_view(0, NULL, false), 0, NULL);
}

static void kokkos_lookalikes(void)
{
    set_up();
    store_and_wait(new_view(20, NULL, true), -1, NULL);
    uint64_t words[][HEADER / 8] = {{0}, {8}, {UINT64_MAX}, {pool}};
    for (size_t i = 0; i < CG_COUNT(words); i++)
        CUDA_OK(cuMemcpyHtoD(pool, words[i], HEADER));
    store_and_wait(pool, 0, NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(rmm_store),
        SCENARIO(rmm_overrun_and_free_behind_a_long_kernel),
        SCENARIO(rmm_copy_past_the_end),
        SCENARIO(rmm_unseen_object_follows_a_buffer),
        SCENARIO(rmm_buffer_follows_an_unseen_object),
        SCENARIO(rmm_pointers_at_the_edges_of_unseen_objects),
        SCENARIO(rmm_buffer_made_in_a_capture),
        SCENARIO(rmm_pool_inside_a_buffer),
        SCENARIO(rmm_objects_are_not_aligned),
        SCENARIO(rmm_never_writes_to_the_pool),
        SCENARIO(rmm_random),
        SCENARIO(ggml_store),
        SCENARIO(ggml_tensors_overlap),
        SCENARIO(kokkos_store),
        SCENARIO(kokkos_managed_store),
        SCENARIO(kokkos_use_after_free),
        SCENARIO(kokkos_empty_view),
        SCENARIO(kokkos_lookalikes),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
