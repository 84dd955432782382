// cuBLAS levels 1 and 2, and its copies.
#include "blas.h"

#define X(count, ...) data("x", vec(count, incx), ##__VA_ARGS__)
#define Y(count, ...) data("y", vec(count, incy), ##__VA_ARGS__)
#define A(rows, columns) data("A", mat(rows, columns, lda))
#define PACKED data("AP", n *(n + 1) / 2)
#define COPY(name, ...) PROVE(cublas##name, __VA_ARGS__), PROVE(cublas##name##_64, __VA_ARGS__)
#define HALVES(name, ...)                                                                     \
    BOTH(HSH##name, __VA_ARGS__), BOTH(HSS##name, __VA_ARGS__), BOTH(TST##name, __VA_ARGS__), \
        BOTH(TSS##name, __VA_ARGS__)

int set_up()
{
    return cublasCreate(&handle);
}

static void with_scalars_on_the_device()
{
#define RESULT(...) data("result", 1, ##__VA_ARGS__)
    SDCZ(NARROW, rotg_v2, data("a", 1), data("b", 1), data("c", 1), data("s", 1));
    SD(NARROW, rotmg_v2, data("d1", 1), data("d2", 1), data("x1", 1), data("y1", 1), within(5, data("param", 1)));
#define REDUCE(name) BOTH(name##_v2, n, X(n), incx, RESULT())
    REDUCE(Snrm2), REDUCE(Dnrm2), REDUCE(Scnrm2), REDUCE(Dznrm2), REDUCE(Sasum), REDUCE(Dasum), REDUCE(Scasum),
        REDUCE(Dzasum);
    REDUCE(Isamax), REDUCE(Idamax), REDUCE(Icamax), REDUCE(Izamax), REDUCE(Isamin), REDUCE(Idamin), REDUCE(Icamin),
        REDUCE(Izamin);
    BOTH(Nrm2Ex, n, X(n, 2), F16, incx, RESULT(2), F16, F32);
    BOTH(AsumEx, n, X(n, 4), F32, incx, RESULT(4), F32, F32);
    BOTH(IamaxEx, n, X(n, 4), F32, incx, RESULT());
    BOTH(IaminEx, n, X(n, 4), F32, incx, RESULT());
    SD(BOTH, dot_v2, n, X(n), incx, Y(n), incy, RESULT());
    CZ(BOTH, dotu_v2, n, X(n), incx, Y(n), incy, RESULT());
    CZ(BOTH, dotc_v2, n, X(n), incx, Y(n), incy, RESULT());
    BOTH(DotEx, n, X(n, 2), F16, incx, Y(n, 2), F16, incy, RESULT(2), F16, F32);
    BOTH(DotcEx, n, X(n, 8), C32, incx, Y(n, 8), C32, incy, RESULT(8), C32, C32);
    SDCZ(BOTH, scal_v2, n, data("alpha", 1), X(n), incx);
    BOTH(Csscal_v2, n, data("alpha", 1), X(n), incx);
    BOTH(Zdscal_v2, n, data("alpha", 1), X(n), incx);
    BOTH(ScalEx, n, data("alpha", 1, 4), F32, X(n, 2), F16, incx, F32);
}

static void level_1()
{
    SDCZ(BOTH, axpy_v2, n, one, X(n), incx, Y(n), incy);
    BOTH(AxpyEx, n, one, F32, X(n, 2), F16, incx, Y(n, 2), F16, incy, F32);
    SDCZ(BOTH, copy_v2, n, X(n), incx, Y(n), incy);
    BOTH(CopyEx, n, X(n, 4), F32, incx, Y(n, 4), F32, incy);
    SDCZ(BOTH, swap_v2, n, X(n), incx, Y(n), incy);
    BOTH(SwapEx, n, X(n, 4), F32, incx, Y(n, 4), F32, incy);
    SDCZ(BOTH, rot_v2, n, X(n), incx, Y(n), incy, one, one);
    BOTH(Csrot_v2, n, X(n), incx, Y(n), incy, one, one);
    BOTH(Zdrot_v2, n, X(n), incx, Y(n), incy, one, one);
    BOTH(RotEx, n, X(n, 4), F32, incx, Y(n, 4), F32, incy, one, one, F32, F32);
    const float single[] = {-1, 2, 3, 4, 5};
    const double twice[] = {-1, 2, 3, 4, 5};
    BOTH(Srotm_v2, n, X(n), incx, Y(n), incy, single);
    BOTH(Drotm_v2, n, X(n), incx, Y(n), incy, twice);
    COPY(SetVector, n, 4, one, 1, data("devicePtr", vec(n, incy), 4), incy);
    COPY(GetVector, n, 4, X(n, 4), incx, result, 1);
    COPY(SetVectorAsync, n, 4, one, 1, data("devicePtr", vec(n, incy), 4), incy, nullptr);
    COPY(GetVectorAsync, n, 4, data("devicePtr", vec(n, incx), 4), incx, result, 1, nullptr);
    COPY(SetMatrix, m, n, 4, one, lda, data("B", mat(m, n, ldb), 4), ldb);
    COPY(GetMatrix, m, n, 4, data("A", mat(m, n, lda), 4), lda, result, ldb);
    COPY(SetMatrixAsync, m, n, 4, one, lda, data("B", mat(m, n, ldb), 4), ldb, nullptr);
    COPY(GetMatrixAsync, m, n, 4, data("A", mat(m, n, lda), 4), lda, result, ldb, nullptr);
}

static void level_2()
{
    SDCZ(BOTH, gemv_v2, N, m, n, one, A(m, n), lda, X(n), incx, one, Y(m), incy);
    NARROW(Sgemv_v2, T, m, n, one, A(m, n), lda, X(m), incx, one, Y(n), incy);
#define ARRAYS                                                                                                       \
    N, m, n, one, each(data("Aarray", mat(m, n, lda)), batch), lda, each(data("xarray", vec(n, incx)), batch), incx, \
        one, each(data("yarray", vec(m, incy)), batch), incy, batch
    SDCZ(BOTH, gemvBatched, ARRAYS), HALVES(gemvBatched, ARRAYS);
#define STRIDES                                                                                           \
    N, m, n, one, data("A", 200 + mat(m, n, lda)), lda, 100, data("x", 60 + vec(n, incx)), incx, 30, one, \
        data("y", 80 + vec(m, incy)), incy, 40, batch
    SDCZ(BOTH, gemvStridedBatched, STRIDES), HALVES(gemvStridedBatched, STRIDES);
    // Element (i, j) of a band is at ku + i - j in column j. The last ones are (4, 6), (4, 5) and (5, 4).
    SDCZ(BOTH, gbmv_v2, N, m, n, 1, 2, one, data("A", 6 * lda + 1), lda, X(n), incx, one, Y(m), incy);
    NARROW(Sgbmv_v2, T, m, n, 2, 1, one, data("A", 5 * lda + 1), lda, X(m), incx, one, Y(n), incy);
    NARROW(Sgbmv_v2, N, n, m, 1, 2, one, data("A", 4 * lda + 4), lda, X(m), incx, one, Y(n), incy);
    SDCZ(BOTH, symv_v2, UPPER, n, one, A(n, n), lda, X(n), incx, one, Y(n), incy);
    CZ(BOTH, hemv_v2, LOWER, n, one, A(n, n), lda, X(n), incx, one, Y(n), incy);
    SD(BOTH, sbmv_v2, UPPER, n, k, one, A(k + 1, n), lda, X(n), incx, one, Y(n), incy);
    CZ(BOTH, hbmv_v2, LOWER, n, k, one, A(1, n), lda, X(n), incx, one, Y(n), incy);
    SD(BOTH, spmv_v2, UPPER, n, one, PACKED, X(n), incx, one, Y(n), incy);
    CZ(BOTH, hpmv_v2, LOWER, n, one, PACKED, X(n), incx, one, Y(n), incy);
    SDCZ(BOTH, trmv_v2, UPPER, N, PLAIN, n, A(n, n), lda, X(n), incx);
    SDCZ(BOTH, trsv_v2, LOWER, T, PLAIN, n, A(n, n), lda, X(n), incx);
    SDCZ(BOTH, tbmv_v2, UPPER, N, PLAIN, n, k, A(k + 1, n), lda, X(n), incx);
    SDCZ(BOTH, tbsv_v2, LOWER, N, PLAIN, n, k, A(1, n), lda, X(n), incx);
    SDCZ(BOTH, tpmv_v2, UPPER, N, PLAIN, n, PACKED, X(n), incx);
    SDCZ(BOTH, tpsv_v2, LOWER, N, PLAIN, n, PACKED, X(n), incx);
    SD(BOTH, ger_v2, m, n, one, X(m), incx, Y(n), incy, A(m, n), lda);
    CZ(BOTH, geru_v2, m, n, one, X(m), incx, Y(n), incy, A(m, n), lda);
    CZ(BOTH, gerc_v2, m, n, one, X(m), incx, Y(n), incy, A(m, n), lda);
    SDCZ(BOTH, syr_v2, UPPER, n, one, X(n), incx, A(n, n), lda);
    CZ(BOTH, her_v2, LOWER, n, one, X(n), incx, A(n, n), lda);
    SD(BOTH, spr_v2, UPPER, n, one, X(n), incx, PACKED);
    CZ(BOTH, hpr_v2, LOWER, n, one, X(n), incx, PACKED);
    SDCZ(BOTH, syr2_v2, UPPER, n, one, X(n), incx, Y(n), incy, A(n, n), lda);
    CZ(BOTH, her2_v2, LOWER, n, one, X(n), incx, Y(n), incy, A(n, n), lda);
    SD(BOTH, spr2_v2, UPPER, n, one, X(n), incx, Y(n), incy, PACKED);
    CZ(BOTH, hpr2_v2, LOWER, n, one, X(n), incx, Y(n), incy, PACKED);
    NARROW(Strmv_v2, UPPER, N, UNIT, n, A(n - 1, n), lda, X(n), incx);
    NARROW(Strsv_v2, LOWER, N, UNIT, n, A(n, n - 1), lda, X(n), incx);
    NARROW(Stpmv_v2, LOWER, N, UNIT, n, data("AP", n * (n + 1) / 2 - 1), X(n), incx);
}

void cases()
{
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
    with_scalars_on_the_device();
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
    level_1();
    level_2();
}
