/* Fetches from textures whose buffers may be freed. Each scenario takes the PTX of textures.cu, a kernel, and its `n`.
 */
#include "tests/integration/programs/program.h"

#include <stdlib.h>

enum { TEXELS = 256, VALUE = 7 };

struct table {
    CUdeviceptr texels;
    CUtexObject texture;
};

static CUfunction kernel;
static CUdeviceptr out;

static struct table new_table(void)
{
    struct table table = {.texels = allocate(TEXELS * sizeof(uint32_t))};
    CUDA_OK(cuMemsetD32(table.texels, VALUE, TEXELS));
    CUDA_RESOURCE_DESC source = {
        .resType = CU_RESOURCE_TYPE_LINEAR,
        .res.linear = {table.texels, CU_AD_FORMAT_UNSIGNED_INT32, 1, TEXELS * sizeof(uint32_t)}};
    CUDA_OK(cuTexObjectCreate(&table.texture, &source, &(CUDA_TEXTURE_DESC){.flags = CU_TRSF_READ_AS_INTEGER}, NULL));
    return table;
}

static struct table start(void)
{
    use_device(0);
    char *ptx = read_file(scenario_argument(0));
    kernel = load_kernel(ptx, scenario_argument(1));
    free(ptx);
    out = allocate(sizeof(uint32_t));
    return new_table();
}

static void launch(CUtexObject texture)
{
    int n = (int)scenario_number(2);
    LAUNCH(kernel, 1, 1, NULL, &out, &texture, &n);
}

static bool sums_up(CUtexObject texture)
{
    launch(texture);
    return read_word(out) == VALUE * scenario_number(2);
}

static void free_after_fetching(void)
{
    struct table table = start();
    REQUIRE(sums_up(table.texture));
    launch(table.texture);
    CUDA_OK(cuMemFree(table.texels));
    CUDA_OK(cuCtxSynchronize());
}

static void free_before_fetching(void)
{
    struct table table = start();
    CUDA_OK(cuMemFree(table.texels));
    sums_up(table.texture);
}

static void free_second_table(void)
{
    struct table first = start(), second = new_table();
    REQUIRE(second.texture == first.texture + 1);
    CUDA_OK(cuMemFree(second.texels));
    sums_up(first.texture);
}

static void reuse_handle(void)
{
    struct table old = start();
    CUDA_OK(cuTexObjectDestroy(old.texture));
    CUDA_OK(cuMemFree(old.texels));
    struct table table = new_table();
    REQUIRE(table.texture == old.texture);
    REQUIRE(sums_up(table.texture));
}

static const struct scenario scenarios[] = {SCENARIO(free_after_fetching), SCENARIO(free_before_fetching),
                                            SCENARIO(free_second_table), SCENARIO(reuse_handle)};

int main(int argc, char **argv)
{
    return RUN_SCENARIO(scenarios, argc, argv);
}
