// A tensor map of 64 x 64 floats is pointed at a buffer of half that size, and a tile is loaded from past its end.
// With `./case bug freed` the map keeps its buffer, which is freed before the launch.
// expect: kind=out-of-bounds allocation=8192
// flags: -lcuda
#include "driver_case.h"
#include <cuda/barrier>
#include <cuda/ptx>

__global__ void load_tile(const __grid_constant__ CUtensorMap map, int row, float *out)
{
    __shared__ alignas(128) float tile[64];
    __shared__ alignas(8) uint64_t barrier;
    namespace ptx = cuda::ptx;
    ptx::mbarrier_init(&barrier, 1);
    ptx::fence_proxy_async();
    int at[2] = {0, row};
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, at, &barrier);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, sizeof tile);
    while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
    }
    *out = tile[0];
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv), freed = argc > 2;
    float *first = filled(64 * 64, 1.f), *second = filled(bug ? 32 * 64 : 64 * 64, 2.f), *out = filled(1, 0.f);
    CUtensorMap map;
    cuuint64_t sizes[] = {64, 64}, strides[] = {256};
    cuuint32_t box[] = {64, 1}, steps[] = {1, 1};
    CU_OK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, first, sizes, strides, box, steps,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                 CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    if (bug && freed)
        CUDA_OK(cudaFree(first));
    else
        CU_OK(cuTensorMapReplaceAddress(&map, second));
    load_tile<<<1, 1>>>(map, 32, out);
    finish_kernels();
    printf("read %g\n", to_host(out, 1)[0]);
    if (!bug)
        REQUIRE(to_host(out, 1)[0] == 2.f);
}
