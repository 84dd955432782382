/* Symmetric buffers from the mock of NVSHMEM. */
#include "tests/mocks/nvshmem.h"
#include "tests/integration/programs/program.h"

enum { WORDS = 128, BYTES = WORDS * 4 };

static void put_from_kernel(CUfunction kernel)
{
    void *inbox = nvshmem_calloc(WORDS, 4), *other = nvshmem_malloc(BYTES);
    void *target = nvshmem_ptr(inbox, (int)scenario_number(0));
    store_word(kernel, NULL, (uintptr_t)target, (int64_t)scenario_number(1) - 1, 7);
    nvshmem_barrier_all();
    nvshmem_free(other);
    nvshmem_free(inbox);
}

/* The arguments are the PE, and the word counted from 1. */
static void device_put(void)
{
    use_device(0);
    put_from_kernel(word_kernel("store_words"));
}

static void closed_device_put(void)
{
    use_device(0);
    put_from_kernel(unchecked_word_kernel("store_words"));
}

/* The address is computed from another buffer, as nothing here is given the damaged one. */
static void put_from_peer(void)
{
    use_device(0);
    int *inbox = nvshmem_malloc(BYTES), *other = nvshmem_malloc(BYTES);
    store_word(unchecked_word_kernel("store_words"), NULL, (uintptr_t)other, inbox + WORDS - other, 7);
    nvshmem_barrier_all();
}

static void host_put(void)
{
    use_device(0);
    void *source = nvshmem_malloc((size_t)2 * BYTES);
    nvshmem_int_put(nvshmem_malloc(BYTES), source, WORDS + 1, 1);
    nvshmem_barrier_all();
}

static void strided_get(void)
{
    use_device(0);
    void *target = nvshmem_malloc(BYTES);
    nvshmem_int_iget(target, nvshmem_malloc(BYTES), 1, 2, WORDS / 2 + 1, 1);
}

static void correct(void)
{
    use_device(0);
    float *zeros = nvshmem_calloc(WORDS, 4), *aligned = nvshmem_align(8192, BYTES);
    REQUIRE((uintptr_t)zeros % 512 == 0 && (uintptr_t)aligned % 8192 == 0);
    REQUIRE(read_word((uintptr_t)zeros) == 0 && read_word((uintptr_t)&zeros[WORDS - 1]) == 0);
    nvshmem_int_put(aligned, zeros, WORDS, 1);
    nvshmem_int_iget(zeros, aligned, 1, 127, 2, 1);
    nvshmemx_float_p_on_stream(&aligned[WORDS - 1], 2.5F, 1, new_stream(0));
    REQUIRE(nvshmem_float_g(&aligned[WORDS - 1], 1) == 2.5F);
    nvshmem_free(aligned);
    nvshmem_free(zeros);
    nvshmem_free(NULL);
    REQUIRE(!nvshmem_malloc(0) && !nvshmem_malloc(SIZE_MAX));
}

static void fill_the_heap(void)
{
    use_device(0);
    nvshmem_free(nvshmem_malloc(4));
    void *whole = nvshmem_malloc(MOCK_HEAP_SIZE);
    REQUIRE(whole);
    nvshmem_free(whole);
}

static void library_reuses_freed_block(void)
{
    use_device(0);
    nvshmem_free(nvshmem_malloc(4));
    void *own = mock_nvshmem_own_block(4096);
    for (int pe = 0; pe < 2; pe++)
        LAUNCH(word_kernel("store_words"), 4, 256, NULL, &(void *){nvshmem_ptr(own, pe)}, &(int64_t){0}, &(int){7});
    nvshmem_barrier_all();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(device_put),    SCENARIO(closed_device_put),
        SCENARIO(put_from_peer), SCENARIO(host_put),
        SCENARIO(strided_get),   SCENARIO(correct),
        SCENARIO(fill_the_heap), SCENARIO(library_reuses_freed_block),
    };
    return RUN_SCENARIO(scenarios, argc, argv);
}
