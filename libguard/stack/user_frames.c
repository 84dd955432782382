/* Each frame has a relevance, and those less relevant than the best on the stack are marked as runtime. So a launch by
 * PyTorch is blamed on the user's Python line, and on PyTorch's own function only if the stack has nothing better. */
#include "libguard/stack/user_frames.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum relevance { RUNTIME, NATIVE_LIBRARY, PYTHON_LIBRARY, USER };

static const char *const runtime_modules[] = {
    "libcuda.so*",     "libcudart[.-]*", "libnvidia-*",        "libc.so*",  "libc-2*",
    "libpthread[.-]*", "ld-linux*",      "libstdc++*",         "libgcc_s*", "libgomp*",
    "libpython3*",     "python3*",       "libToolsInjection*", "libcupti*", "python",
    "libffi*",         "_ctypes.*",      "libasan*",           "libtsan*",  NULL};

static const char *const library_modules[] = {
    "libcublas*", "libcudnn*",   "libcufft*", "libcurand*", "libcusolver*", "libcusparse*", "libcutensor*",  "libnccl*",
    "libnpp*",    "libnvshmem*", "libtorch*", "libc10*",    "libkokkos*",   "librmm*",      "libggml-base*", NULL};

/* The statically linked runtime has no source lines, which tells it from a user's function with such a name. */
static const char *const static_runtime_functions[] = {"cuda[A-Z]*", "cudart::*", "libcudart_static_*", NULL};

static const char *const runtime_functions[] = {
    "__cuda*", "* cudaLaunchKernel<*", "* cudaMalloc*<*", "_start", "__libc_*", "__sti____cudaRegisterAll*", NULL};

static const char *const library_functions[] = {"thrust::*", "cub::*",  "std::*", "nvshmem*",
                                                "Kokkos::*", "RAJA::*", "rmm::*", NULL};

static const char *const runtime_files[] = {"*.cudafe1.stub.c", "*/cuda_runtime.h", "*/include/crt/*", NULL};

static const char *const library_files[] = {"/usr/include/*",
                                            "*/include/c++/*",
                                            "*/targets/*-linux/include/*",
                                            "*/cuda/include/*",
                                            "*/cuda-[0-9]*/include/*",
                                            "*/bin/../*include/*",
                                            "*/cccl/*",
                                            "*/include/thrust/*",
                                            "*/include/cub/*",
                                            "*-packages/*/include/*",
                                            "*/pybind11/*",
                                            "*torch/include/*",
                                            "*/core/src/*Kokkos_*.cpp",
                                            "*/include/RAJA/*",
                                            "*/include/camp/*",
                                            "*/include/rmm/*",
                                            NULL};

static const char *const library_file_names[] = {"Kokkos*_*.hpp", NULL};

static const char *const python_library_files[] = {"*-packages/torch/*",
                                                   "*-packages/triton/*",
                                                   "*-packages/cupy*/*",
                                                   "*-packages/jax*/*",
                                                   "*-packages/numba*/*",
                                                   "*-packages/cuda/*",
                                                   "*/torchinductor_*/*",
                                                   "*/cudaguard-python/*",
                                                   "<frozen *",
                                                   "<eval_with_key>*",
                                                   NULL};

static const char *const test_runner_files[] = {"*/_pytest/*", "*-packages/pluggy/*", "*-packages/xdist/*",
                                                "*/pytest_cudaguard/*", NULL};

static bool matches(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

bool cg_is_runtime_module(const char *path)
{
    return path && matches(basename(path), runtime_modules);
}

/* Its cache may be anywhere, but a module there is named after a hash, in a folder that has two letters of that. */
bool cg_is_inductor_file(const char *path)
{
    enum { HASH_LETTERS = 52 };
    const char *name = basename(path);
    return name - path >= 3 && name[0] == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == HASH_LETTERS &&
           strcmp(name + HASH_LETTERS, ".py") == 0 && strncmp(name - 3, name + 1, 2) == 0;
}

static bool is_device_stub(const struct cg_frame *frame)
{
    return frame->function && strstr(frame->function, "__device_stub_");
}

/* For each kernel nvcc makes a host function of the same name, which calls a stub that is named after it. Either may
 * have been optimised away, so a stub's caller is that function only if the names agree. */
static bool is_kernel_wrapper(const struct cg_frame *frame, const struct cg_frame *callee)
{
    if (!frame->function || !is_device_stub(callee))
        return false;
    const char *end = frame->function + strcspn(frame->function, "<(");
    while (strncmp(end, "(anonymous namespace)", strlen("(anonymous namespace)")) == 0)
        end += 1 + strcspn(end + 1, "<(");
    const char *start = end;
    while (start > frame->function && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    int length = (int)(end - start);

    char mangled[256], wrapped[256];
    snprintf(mangled, sizeof mangled, "%d%.*s", length, length, start);
    snprintf(wrapped, sizeof wrapped, "__wrapper__device_stub_%.*s<", length, start);
    return length > 0 && (strstr(callee->function, mangled) || strstr(callee->function, wrapped));
}

/* A template's demangled name starts with its return type, which may be a library's when the function isn't. */
static const char *after_return_type(const char *function)
{
    const char *name = function;
    int depth = 0;
    for (const char *at = function; *at && (depth || *at != '('); at++) {
        depth += (*at == '<') - (*at == '>');
        if (*at == ' ' && !depth)
            name = at + 1;
    }
    return name;
}

/* What has called the test runner, such as its script or a worker's bootstrap, is no more the user's than it is. */
static bool is_test_runner(struct cg_frames frames, size_t index)
{
    for (size_t i = frames.count; i--;)
        if (frames.items[i].python && matches(frames.items[i].file, test_runner_files))
            return i <= index || matches(frames.items[index].file, test_runner_files);
    return false;
}

static enum relevance python_relevance(struct cg_frames frames, size_t index)
{
    const struct cg_frame *frame = &frames.items[index];
    const char *file = frame->file;
    bool is_inductors =
        cg_is_inductor_file(file) || (!strcmp(file, "<string>") && !strcmp(frame->function, "launcher"));
    bool standard_library = strstr(file, "/lib/python3.") && !strstr(file, "-packages/");
    return standard_library || is_inductors || matches(file, python_library_files) || is_test_runner(frames, index)
               ? PYTHON_LIBRARY
               : USER;
}

static enum relevance relevance_of(struct cg_frames frames, size_t index)
{
    const struct cg_frame *frame = &frames.items[index];
    if (frame->python)
        return python_relevance(frames, index);
    if (cg_is_runtime_module(frame->module) || matches(frame->function, runtime_functions) ||
        matches(frame->file, runtime_files) || (!frame->file && matches(frame->function, static_runtime_functions)) ||
        is_device_stub(frame) || (index > 0 && is_kernel_wrapper(frame, frame - 1)))
        return RUNTIME;
    bool under_python = frames.items[frames.count - 1].python;
    if ((frame->module && matches(basename(frame->module), library_modules)) || matches(frame->file, library_files) ||
        (frame->file && matches(basename(frame->file), library_file_names)) ||
        (under_python && (!frame->file || (frame->module && strstr(frame->module, "-packages/")))) ||
        (!frame->file && frame->function && matches(after_return_type(frame->function), library_functions)))
        return NATIVE_LIBRARY;
    return USER;
}

void cg_mark_runtime_frames(struct cg_frames frames)
{
    enum relevance best = NATIVE_LIBRARY;
    for (size_t i = 0; i < frames.count; i++)
        best = (enum relevance)cg_max(best, relevance_of(frames, i));
    for (size_t i = 0; i < frames.count; i++)
        frames.items[i].runtime = relevance_of(frames, i) < best;
}
