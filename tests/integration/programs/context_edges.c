/* Contexts of the program's own making. */
#define CUDA_ENABLE_DEPRECATED
#include "tests/integration/programs/program.h"

/* These come from detach.so. */
#pragma weak cuCtxAttach
#pragma weak cuCtxDetach

/* The first detach only undoes the attach. The second ends the context, with an overrun that nothing has swept. */
static void detach(void)
{
    CUcontext context = new_context(0);
    CUdeviceptr buffer = allocate(100);
    CUDA_OK(cuCtxAttach(&context, 0));
    CUDA_OK(cuCtxDetach(context));
    store_word(unchecked_word_kernel("store_words"), NULL, buffer, 25, 7);
    CUDA_OK(cuCtxDetach(context));
}

/* The quarantine is full of the blocks of a context that can't finish. A free of those would hang. */
static void free_beside_held_context(void)
{
    CUcontext held = new_context(0);
    for (int count = 0; count < 8; count++)
        CUDA_OK(cuMemFree(allocate(100)));
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUfunction store = word_kernel("store_words");
    hold_stream(stream);
    store_word(store, stream, allocate(100), 0, 7);
    new_context(0);
    for (int count = 0; count < 8; count++)
        CUDA_OK(cuMemFree(allocate(100)));
    CUDA_OK(cuCtxSetCurrent(held));
    release_stream(stream);
    CUDA_OK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(detach), SCENARIO(free_beside_held_context)};
    return RUN_SCENARIO(scenarios, argc, argv);
}
