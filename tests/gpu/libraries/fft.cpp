#include "proof.h"

#include <cufftXt.h>

static cufftHandle plan;
static size_t work_size = 1024;

int set_up()
{
    return 0;
}

static cufftHandle created()
{
    cufftCreate(&plan);
    return plan;
}

// A plan that can't be made shows as a failure of the call that uses it.
#define WITH(making, function, ...) ((void)(making), PROVE(function, plan, __VA_ARGS__), cufftDestroy(plan))
#define SIDES(input, output) data("idata", input), data("odata", output)

static int in_place()
{
    cufftComplex *both = data("odata", 3 * 9);
    return cufftExecR2C(plan, (cufftReal *)both, both);
}

static int with_work_area()
{
    TRY(cufftSetWorkArea(plan, scratch("workArea", work_size, 1)));
    return cufftExecC2C(plan, SIDES(2 * 1009, 2 * 1009), CUFFT_FORWARD);
}

void cases()
{
    int sizes[] = {4, 6}, in[] = {5, 10}, out[] = {4, 7};
    long long long_sizes[] = {4, 6}, long_in[] = {5, 10}, long_out[] = {4, 7};
    // A real transform's input must be aligned as a complex number.
    alignment = 16;
    WITH(cufftPlan1d(&plan, 16, CUFFT_C2C, 3), cufftExecC2C, SIDES(48, 48), CUFFT_FORWARD);
    WITH(cufftPlan2d(&plan, 4, 6, CUFFT_R2C), cufftExecR2C, SIDES(24, 16));
    WITH(cufftPlan3d(&plan, 2, 4, 6, CUFFT_Z2D), cufftExecZ2D, SIDES(32, 48));
    WITH(cufftMakePlan1d(created(), 16, CUFFT_C2R, 3, &work_size), cufftExecC2R, SIDES(27, 48));
    WITH(cufftMakePlan2d(created(), 4, 6, CUFFT_D2Z, &work_size), cufftExecD2Z, SIDES(24, 16));
    WITH(cufftMakePlan3d(created(), 2, 4, 6, CUFFT_Z2Z, &work_size), cufftExecZ2Z, SIDES(48, 48), CUFFT_INVERSE);
    WITH(cufftPlanMany(&plan, 2, sizes, nullptr, 9, 9, nullptr, 9, 9, CUFFT_R2C, 3), cufftExecR2C, SIDES(72, 48));
    // Element (x, y) of signal b is at b * dist + (x * embed[1] + y) * stride.
    WITH(cufftMakePlanMany(created(), 2, sizes, in, 2, 120, out, 3, 90, CUFFT_C2C, 3, &work_size), cufftExecC2C,
         SIDES(240 + 35 * 2 + 1, 180 + 26 * 3 + 1), CUFFT_FORWARD);
    WITH(cufftMakePlanMany64(created(), 2, long_sizes, long_in, 1, 60, long_out, 1, 30, CUFFT_R2C, 3, &work_size),
         cufftExecR2C, SIDES(120 + 35 + 1, 60 + 24 + 1));
    WITH(cufftXtMakePlanMany(created(), 2, long_sizes, long_in, 1, 60, CUDA_C_64F, long_out, 1, 30, CUDA_C_64F, 2,
                             &work_size, CUDA_C_64F),
         cufftXtExec, data("input", 60 + 35 + 1, 16), data("output", 30 + 26 + 1, 16), CUFFT_FORWARD);
    cufftPlan1d(&plan, 16, CUFFT_R2C, 3);
    prove("cufftExecR2C in place", in_place);
    cufftDestroy(plan);
    cufftSetAutoAllocation(created(), 0);
    cufftMakePlan1d(plan, 1009, CUFFT_C2C, 2, &work_size);
    cufftGetSize(plan, &work_size);
    prove("cufftExecC2C with a work area", with_work_area);
    cufftDestroy(plan);
}
