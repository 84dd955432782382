/*
 * Stands in for the CUDA runtime, which can't run on the stand-in driver, under programs that nvcc compiled. It serves
 * one module. Linked statically, its functions have the order and the kind of names that the real one's have.
 */
#include <cuda.h>
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming,misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct dim3 {
    unsigned x, y, z;
};

static const void *image;
static const char *kernel_name;
static struct dim3 pushed_grid, pushed_block;
static int last_error;

static int libcudart_static_launch(struct dim3 grid, struct dim3 block, void **arguments);

int cudaGetExportTable(void)
{
    return 1;
}

void **__cudaRegisterFatBinary(const void *wrapper)
{
    image = wrapper;
    return (void **)&image;
}

void __cudaRegisterFatBinaryEnd(void **module)
{
}

void __cudaUnregisterFatBinary(void **module)
{
}

char __cudaInitModule(void **module)
{
    return 0;
}

void __cudaRegisterFunction(void **module, const char *stub, char *name)
{
    kernel_name = name;
}

unsigned __cudaPushCallConfiguration(struct dim3 grid, struct dim3 block)
{
    pushed_grid = grid;
    pushed_block = block;
    return 0;
}

int __cudaPopCallConfiguration(struct dim3 *grid, struct dim3 *block)
{
    *grid = pushed_grid;
    *block = pushed_block;
    return 0;
}

int __cudaGetKernel(void **kernel, void *stub)
{
    *kernel = stub;
    return 0;
}

int __cudaLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments)
{
    return libcudart_static_launch(grid, block, arguments);
}

int cudaLaunchKernel(void *stub, struct dim3 grid, struct dim3 block, void **arguments)
{
    return libcudart_static_launch(grid, block, arguments);
}

int cudaPeekAtLastError(void)
{
    return last_error;
}

int cudaGetLastError(void)
{
    int error = cudaPeekAtLastError();
    last_error = 0;
    return error;
}

static int libcudart_static_launch(struct dim3 grid, struct dim3 block, void **arguments)
{
    static CUfunction kernel;
    CUcontext context;
    CUmodule module;
    if (!kernel && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
                    cuModuleLoadData(&module, image) || cuModuleGetFunction(&kernel, module, kernel_name)))
        __builtin_trap();
    int error =
        (int)cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, NULL, arguments, NULL);
    last_error = error ? error : last_error;
    return error;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming,misc-unused-parameters)
