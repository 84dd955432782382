/* For the driver-API programs that the integration tests run. A failed CUDA call exits with 3, a wrong result with 4.
 */
#pragma once

#include "libguard/support/basics.h"
#include "tests/standin/control.h"

#include <cuda.h>

#define CUDA_RETURNS(expected, call) require_result(call, expected, #call, __FILE__, __LINE__)
#define CUDA_OK(call) require_result(call, CUDA_SUCCESS, #call, __FILE__, __LINE__)
#define REQUIRE(condition) ((condition) ? (void)0 : wrong_result(#condition, __FILE__, __LINE__))

void require_result(CUresult result, CUresult expected, const char *call, const char *file, int line);
_Noreturn void wrong_result(const char *condition, const char *file, int line);

/* Exits with 0 by a way that cudaguard doesn't see, so any finding must have come from an earlier call. */
_Noreturn void end_without_last_sweep(void);

/* One of the things that a program can do, chosen by its first argument. */
struct scenario {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define SCENARIO(function) {#function, function}
// clang-format on
#define RUN_SCENARIO(scenarios, argc, argv) run_scenario(scenarios, CG_COUNT(scenarios), argc, argv)

int run_scenario(const struct scenario *scenarios, size_t count, int argc, char **argv);
/* The arguments after the scenario's name, counted from 0. */
const char *scenario_argument(int index);
uint64_t scenario_number(int index);

/* Initialises the driver, and makes the device's primary context current. */
CUcontext use_device(int ordinal);
/* Not the primary one. It becomes current. */
CUcontext new_context(CUdevice device);
CUdeviceptr allocate(size_t size);
CUstream new_stream(unsigned flags);
CUgraphExec end_capture(CUstream stream);
uint32_t read_word(CUdeviceptr address);
/* The whole file and a NUL. The caller frees it. */
char *read_file(const char *path);

CUfunction load_kernel(const void *image, const char *name);
/* The last arguments are pointers to the kernel's. */
#define LAUNCH(kernel, blocks, threads, stream, ...) \
    CUDA_OK(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, (void *[]){__VA_ARGS__}, NULL))

/*
 * Two kernels, with lines in "words.cu". `i` is the thread's index in the grid.
 *   store_words(uint32_t *to, int64_t first, uint32_t value)      to[first + i] = value, at line 3
 *   load_words(uint32_t *to, const uint32_t *from, int64_t first) to[i] = from[first + i]; the read is at line 8, the
 *                                                                 write at line 9
 */
extern const char word_kernels[];
/* One of them, in a new module. An unchecked one has no PTX that cudaguard can find. */
CUfunction word_kernel(const char *name);
CUfunction unchecked_word_kernel(const char *name);
/* Launches store_words for one word. */
void store_word(CUfunction kernel, CUstream stream, CUdeviceptr to, int64_t index, uint32_t value);

/* Work that is queued on the stream between these two calls can't start, as if it were behind a long kernel. On a GPU
 * that kernel gives up after five seconds, and then the release fails. One stream can be held at a time. */
void hold_stream(CUstream stream);
void release_stream(CUstream stream);
