/* The code under test. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Numbers `count` elements on the GPU, and returns the last number, or -1 on a CUDA error.
 * The bug: unless `count` is a multiple of 256, the last block writes past the end. */
int last_of_iota(int count);

#ifdef __cplusplus
}
#endif
