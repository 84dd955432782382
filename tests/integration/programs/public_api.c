/* Uses cudaguard.h. Each scenario checks what the functions return. */
#define CUDAGUARD_OPTIONAL
#include "libguard/include/cudaguard.h"
#include "tests/integration/programs/program.h"

#include <string.h>

#define POINTER(address) ((const void *)(uintptr_t)(address))

static CUfunction store;
static CUdeviceptr five_words;

static void set_up(void)
{
    use_device(0);
    store = strcmp(scenario_argument(0), "unchecked") == 0 ? unchecked_word_kernel("store_words")
                                                           : word_kernel("store_words");
    five_words = allocate(20);
}

static void overrun(void)
{
    store_word(store, NULL, five_words, 5, 1);
}

static void before_cuda(void)
{
    if (!cudaguard_version)
        return;
    REQUIRE(strcmp(cudaguard_version(), CUDAGUARD_VERSION_TEXT) == 0);
    REQUIRE(cudaguard_sweep() == 0 && cudaguard_finding_count() == 0 && !cudaguard_get_finding(0));
    REQUIRE(cudaguard_name_buffer(&store, "host") == -1 && cudaguard_name_buffer(NULL, NULL) == -1);
    REQUIRE(cudaguard_register_piece(&store, 8, 0) == -1 && cudaguard_release_piece(&store) == -1);
    REQUIRE(cudaguard_piece_padding(100) > 0 && cudaguard_end_expectations() == 0);
    cudaguard_resume();
    cudaguard_pause();
    cudaguard_resume();
}

static void count_and_read(void)
{
    set_up();
    REQUIRE(cudaguard_name_buffer(POINTER(five_words + 4), "weights") == 0);
    REQUIRE(cudaguard_sweep() == 0);
    overrun();
    REQUIRE(cudaguard_sweep() == 1);
    const struct cudaguard_finding *finding = cudaguard_get_finding(0);
    REQUIRE(strcmp(finding->kind, "out-of-bounds") == 0 && strcmp(finding->access, "write") == 0);
    REQUIRE(finding->buffer_address == five_words && finding->buffer_size == 20 && finding->offset == 20);
    REQUIRE(strcmp(finding->buffer_name, "weights") == 0 && strstr(finding->text, "20-byte buffer 'weights'"));

    store_word(store, NULL, five_words, 4, 1);
    REQUIRE(cudaguard_sweep() == 1);
    overrun();
    REQUIRE(cudaguard_sweep() == 2 && cudaguard_get_finding(1)->id == finding->id);
    REQUIRE(cudaguard_sweep() == 2);
}

static void expect_twice(void)
{
    set_up();
    for (int test = 0; test < 2; test++) {
        REQUIRE(cudaguard_expect("out-of-bounds") == 0);
        overrun();
        REQUIRE(cudaguard_end_expectations() == 0);
    }
    REQUIRE(cudaguard_sweep() == 0);
}

static void expect_until_exit(void)
{
    REQUIRE(cudaguard_expect(NULL) == 0);
    set_up();
    overrun();
}

static void expect_too_late(void)
{
    set_up();
    overrun();
    REQUIRE(cudaguard_expect("out-of-bounds") == 0);
    REQUIRE(cudaguard_end_expectations() == 1 && cudaguard_error_count() == 1);
}

static void expect_without_cuda(void)
{
    REQUIRE(cudaguard_expect("leak") == 0);
}

static void pause_and_resume(void)
{
    set_up();
    cudaguard_pause();
    cudaguard_pause();
    cudaguard_resume();
    overrun();
    cudaguard_resume();
    REQUIRE(cudaguard_sweep() == 0);
    overrun();
    REQUIRE(cudaguard_sweep() == 1);
}

static void pool_pieces(void)
{
    set_up();
    CUdeviceptr pool = allocate(4096);
    REQUIRE(cudaguard_register_piece(POINTER(pool), SIZE_MAX, 0) == -1);
    REQUIRE(cudaguard_register_piece(POINTER(pool), 100, 412) == 0);
    REQUIRE(cudaguard_register_piece_async(POINTER(pool + 512), 100, 412, NULL) == 0);
    store_word(store, NULL, pool, 24, 1);
    REQUIRE(cudaguard_sweep() == 0);
    store_word(store, NULL, pool + 512, 25, 1);
    REQUIRE(cudaguard_sweep() == 1);
    REQUIRE(cudaguard_get_finding(0)->buffer_address == pool + 512 && cudaguard_get_finding(0)->buffer_size == 100);
    REQUIRE(cudaguard_release_piece(POINTER(pool + 4)) == -1 && cudaguard_release_piece(POINTER(pool)) == 0);
    cuMemsetD8(pool, 0, 4);
    REQUIRE(cudaguard_sweep() == 2 && strcmp(cudaguard_get_finding(1)->kind, "use-after-free") == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(before_cuda),      SCENARIO(count_and_read),
                                                SCENARIO(expect_twice),     SCENARIO(expect_until_exit),
                                                SCENARIO(expect_too_late),  SCENARIO(expect_without_cuda),
                                                SCENARIO(pause_and_resume), SCENARIO(pool_pieces)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
