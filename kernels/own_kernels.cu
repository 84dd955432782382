// Our kernels. They are small, so that they find room beside whatever the program is running.
#include "kernels/own_kernels.h"

// A programmatic dependent launch may start before the previous kernel's writes are visible, so each kernel starts
// here.
static __device__ void wait_for_previous_kernel()
{
#if __CUDA_ARCH__ >= CG_FIRST_WAITING_TARGET * 10
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

extern "C" __global__ void cudaguard_sweep(const __grid_constant__ cg_sweep sweep)
{
    wait_for_previous_kernel();
    constexpr unsigned warps = CG_SWEEP_THREADS / CG_LANES;
    cg_run_sweep(&sweep, blockIdx.x * warps + threadIdx.x / CG_LANES, gridDim.x * warps);
}

// No block waits for another, so the kernel needs room for only one at a time.
static __device__ void update(const cg_batch_header &header, const cg_op *ops)
{
    wait_for_previous_kernel();
    cg_run_share(&header, ops, blockIdx.x, threadIdx.x / CG_LANES, CG_UPDATE_THREADS / CG_LANES);
}

extern "C" __global__ void cudaguard_update(const __grid_constant__ cg_small_batch batch)
{
    update(batch.header, batch.ops);
}

extern "C" __global__ void cudaguard_update_large(const __grid_constant__ cg_large_batch batch)
{
    update(batch.header, batch.ops);
}

extern "C" __global__ void cudaguard_contents(const __grid_constant__ cg_contents_scan scan)
{
    wait_for_previous_kernel();
    cg_run_scan(&scan, blockIdx.x * CG_CONTENTS_THREADS + threadIdx.x, gridDim.x * CG_CONTENTS_THREADS);
}
