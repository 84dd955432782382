#include "libguard/stack/demangle.h"
#include "libguard/stack/user_frames.h"
#include "libguard/support/text.h"
#include "tests/unit/suite.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

START_TEST(demangles_a_kernel)
{
    char *name = cg_demangle("_Z8add_nextiPKfS0_Pf");
    ck_assert_str_eq(name, "add_next(int, float const*, float const*, float*)");
    free(name);
}

START_TEST(leaves_other_names)
{
    const char *const names[] = {NULL, "", "main", "i", "_Z", "_Z99short", "_GLOBAL__I_main"};
    for (size_t i = 0; i < CG_COUNT(names); i++)
        ck_assert_ptr_null(cg_demangle(names[i]));
}

static void *demangle_in_thread(void *name)
{
    return cg_demangle(name);
}

static char *demangle_on_small_stack(struct cg_text *name)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *result = NULL;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    ck_assert_int_eq(pthread_create(&thread, &attributes, demangle_in_thread, name->data), 0);
    pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);
    cg_text_free(name);
    return result;
}

START_TEST(demangles_a_long_name)
{
    struct cg_text name = {0};
    cg_text_add(&name, "_Z6kernelI");
    for (int i = 100; i < 600; i++)
        cg_text_printf(&name, "15long_typename%d", i / 10);
    cg_text_add(&name, "Evv");
    char *result = demangle_on_small_stack(&name);
    ck_assert_ptr_nonnull(result);
    ck_assert_ptr_nonnull(strstr(result, ", long_typename59>()"));
    free(result);
}

START_TEST(survives_deep_nesting)
{
    struct cg_text name = {0};
    cg_text_add(&name, "_Z1f");
    for (int i = 0; i < (_i ? 100000 : 16000); i++)
        cg_text_add(&name, "P");
    cg_text_add(&name, "i");
    ck_assert_ptr_null(demangle_on_small_stack(&name));
}

START_TEST(gives_up_on_a_name_that_doubles_at_each_step)
{
    struct cg_text name = {0};
    cg_text_add(&name, "_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        cg_text_printf(&name, "S_IS%c_S%c_E", *digit, *digit);
    ck_assert_ptr_null(demangle_on_small_stack(&name));
}

#define NATIVE(name, source, library)                       \
    {                                                       \
        .function = name, .file = source, .module = library \
    }
#define PYTHON(source)                                  \
    {                                                   \
        .function = "f", .file = source, .python = true \
    }
#define DRIVER NATIVE("cuLaunchKernel", NULL, "/usr/lib/libcuda.so.580.1")
#define TORCH NATIVE("at::native::fill()", NULL, "/v/site-packages/torch/lib/libtorch_cuda.so")

static const struct {
    const char *marks; /* r for runtime, U for the user's */
    struct cg_frame frames[8];
} stacks[] = {
    {"rrrrrUr",
     {NATIVE("libcudart_static_4d8b", NULL, "/app"), NATIVE("cudaLaunchKernel", NULL, "/app"),
      NATIVE("__cudaLaunchKernel_helper(void*)", "/opt/tk/include/crt/device_functions.h", "/app"),
      NATIVE("__device_stub__Z8add_nextPf(float*)", "/tmp/tmpxft_1_saxpy.cudafe1.stub.c", "/app"),
      NATIVE("add_next(float*)", "saxpy.cu", "/app"), NATIVE("main", "saxpy.cu", "/app"),
      NATIVE(NULL, NULL, "/lib/libc.so.6")}},
    {"rU", {NATIVE("__device_stub__Z8add_nextPf(float*)", NULL, "/app"), NATIVE("main", NULL, "/app")}},
    {"rrU",
     {NATIVE("void __wrapper__device_stub_scale<float>(float*&)", NULL, "/app"),
      NATIVE("void scale<float>(float*)", NULL, "/app"), NATIVE("run_scale()", NULL, "/app")}},
    {"rrU",
     {NATIVE("__device_stub__ZN12_GLOBAL__N_14fillEv()", NULL, "/app"),
      NATIVE("(anonymous namespace)::fill()", NULL, "/app"), NATIVE("main", NULL, "/app")}},
    {"rU", {NATIVE("cudaMalloc", NULL, "/app"), NATIVE("cudaSetUp()", "/home/me/cuda-demo/include/setup.h", "/app")}},
    {"rrU",
     {NATIVE("cublasSgemm_v2", NULL, "/lib/libcublas.so.13"),
      NATIVE("sort", "/usr/local/cuda/bin/../targets/x86_64-linux/include/cccl/thrust/sort.h", "/app"),
      NATIVE("main", "sort.cu", "/app")}},
    {"rU",
     {NATIVE("thrust::ptr<int, a> thrust::copy<int>(int*)", NULL, "/app"),
      NATIVE("std::vector<int> solve<int>(int, thrust::ptr<int>)", NULL, "/app")}},
    {"rrrU",
     {NATIVE("Kokkos::CudaSpace::allocate(unsigned long)", NULL, "/app"),
      NATIVE("View", "/opt/include/Kokkos_View.hpp", "/app"),
      NATIVE("forall", "/opt/include/RAJA/pattern/forall.hpp", "/app"),
      NATIVE("solve", "/me/Kokkos_course/my_solver.hpp", "/app")}},
    {"rrrrU",
     {DRIVER, TORCH, NATIVE("PyObject_Call", "Objects/call.c", "/v/bin/python3.12"),
      PYTHON("/v/site-packages/torch/nn/modules/module.py"), PYTHON("train.py")}},
    {"rUrU", {DRIVER, NATIVE("my_op()", "/src/op.cu", "/cache/op.so"), TORCH, PYTHON("train.py")}},
    {"rrU", {DRIVER, TORCH, PYTHON("/v/site-packages/torch/nn/parallel/parallel_apply.py")}},
    {"rUr", {DRIVER, TORCH, NATIVE("start_thread", NULL, "/lib/libc.so.6")}},
};

START_TEST(finds_the_users_frames)
{
    struct cg_frame frames[CG_COUNT(stacks[0].frames)];
    char marks[CG_COUNT(frames) + 1] = {0};
    size_t count = strlen(stacks[_i].marks);
    memcpy(frames, stacks[_i].frames, sizeof frames);
    cg_mark_runtime_frames((struct cg_frames){frames, count});
    for (size_t i = 0; i < count; i++)
        marks[i] = frames[i].runtime ? 'r' : 'U';
    ck_assert_str_eq(marks, stacks[_i].marks);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("names");
    tcase_add_test(tests, demangles_a_kernel);
    tcase_add_test(tests, leaves_other_names);
    tcase_add_test(tests, demangles_a_long_name);
    tcase_add_loop_test(tests, survives_deep_nesting, 0, 2);
    tcase_add_test(tests, gives_up_on_a_name_that_doubles_at_each_step);
    tcase_add_loop_test(tests, finds_the_users_frames, 0, CG_COUNT(stacks));
    Suite *suite = suite_create("names");
    suite_add_tcase(suite, tests);
    return suite;
}
