// What the two programs for cuBLAS share.
#pragma once

#include "proof.h"

#include <cublas_v2.h>

static cublasHandle_t handle;
constexpr int m = 5, n = 7, k = 3, lda = 11, ldb = 13, ldc = 9, incx = 2, incy = 3, batch = 3;
constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T;
constexpr auto UPPER = CUBLAS_FILL_MODE_UPPER, LOWER = CUBLAS_FILL_MODE_LOWER;
constexpr auto PLAIN = CUBLAS_DIAG_NON_UNIT, UNIT = CUBLAS_DIAG_UNIT;
constexpr auto F16 = CUDA_R_16F, F32 = CUDA_R_32F, C32 = CUDA_C_32F;

#define NARROW(name, ...) PROVE(cublas##name, handle, __VA_ARGS__)
#define BOTH(name, ...) NARROW(name, __VA_ARGS__), NARROW(name##_64, __VA_ARGS__)
#define SD(forms, name, ...) forms(S##name, __VA_ARGS__), forms(D##name, __VA_ARGS__)
#define CZ(forms, name, ...) forms(C##name, __VA_ARGS__), forms(Z##name, __VA_ARGS__)
#define SDCZ(forms, name, ...) SD(forms, name, __VA_ARGS__), CZ(forms, name, __VA_ARGS__)
