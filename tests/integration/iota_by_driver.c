/* examples/testing/iota.cu through the driver API, since the CUDA runtime can't run on the stand-in driver. */
#include "examples/testing/iota.h"
#include "tests/integration/programs/program.h"

#define THREADS 256

int last_of_iota(int count)
{
    use_device(0);
    CUdeviceptr values = allocate(count * sizeof(int));
    int64_t first = 0;
    int last = count - 1;
    LAUNCH(word_kernel("store_words"), (count + THREADS - 1) / THREADS, THREADS, NULL, &values, &first, &last);
    int found = (int)read_word(values + last * sizeof(int));
    CUDA_OK(cuMemFree(values));
    return found;
}
