/* cuBLAS level 1, and the copies to and from the host. */
#include "shim/extents/cublas.h"

/* A scalar is checked only where the pointer mode puts it on the device. */
#define SCALAR(touch, pointer, size) \
    (pointer_mode(call) == CUBLAS_POINTER_MODE_DEVICE ? touch(pointer, size, 1) : (void)0)
#define INDEX_SIZE (call->function->is_wide ? 8 : 4)

ROW(norm, (ptr handle, dim n, ptr x, dim incx, ptr result))
{
    READ(x, vector(n, incx));
    SCALAR(WRITE_AS, result, OTHER);
}
SD(norm, nrm2_v2);
TYPED(norm, Scnrm2_v2, 8, 4);
TYPED(norm, Dznrm2_v2, 16, 8);
SD(norm, asum_v2);
TYPED(norm, Scasum_v2, 8, 4);
TYPED(norm, Dzasum_v2, 16, 8);

ROW(norm_ex, (ptr handle, dim n, ptr x, int xType, dim incx, ptr result, int resultType, int executionType))
{
    READ_AS(x, cg_size_of(xType), vector(n, incx));
    SCALAR(WRITE_AS, result, cg_size_of(resultType));
}
UNTYPED(norm_ex, Nrm2Ex);
UNTYPED(norm_ex, AsumEx);

ROW(extreme, (ptr handle, dim n, ptr x, dim incx, ptr result))
{
    READ(x, vector(n, incx));
    SCALAR(WRITE_AS, result, INDEX_SIZE);
}
TYPED(extreme, Isamax_v2, 4, 0);
TYPED(extreme, Idamax_v2, 8, 0);
TYPED(extreme, Icamax_v2, 8, 0);
TYPED(extreme, Izamax_v2, 16, 0);
TYPED(extreme, Isamin_v2, 4, 0);
TYPED(extreme, Idamin_v2, 8, 0);
TYPED(extreme, Icamin_v2, 8, 0);
TYPED(extreme, Izamin_v2, 16, 0);

ROW(extreme_ex, (ptr handle, dim n, ptr x, int xType, dim incx, ptr result))
{
    READ_AS(x, cg_size_of(xType), vector(n, incx));
    SCALAR(WRITE_AS, result, INDEX_SIZE);
}
UNTYPED(extreme_ex, IamaxEx);
UNTYPED(extreme_ex, IaminEx);

ROW(dot, (ptr handle, dim n, ptr x, dim incx, ptr y, dim incy, ptr result))
{
    READ(x, vector(n, incx));
    READ(y, vector(n, incy));
    SCALAR(WRITE_AS, result, ELEMENT);
}
SD(dot, dot_v2);
CZ(dot, dotu_v2);
CZ(dot, dotc_v2);

ROW(dot_ex, (ptr handle, dim n, ptr x, int xType, dim incx, ptr y, int yType, dim incy, ptr result, int resultType,
             int executionType))
{
    READ_AS(x, cg_size_of(xType), vector(n, incx));
    READ_AS(y, cg_size_of(yType), vector(n, incy));
    SCALAR(WRITE_AS, result, cg_size_of(resultType));
}
UNTYPED(dot_ex, DotEx);
UNTYPED(dot_ex, DotcEx);

/* OTHER is the size of alpha. */
ROW(scal, (ptr handle, dim n, ptr alpha, ptr x, dim incx))
{
    SCALAR(READ_AS, alpha, OTHER);
    WRITE(x, vector(n, incx));
}
SD(scal, scal_v2);
TYPED(scal, Cscal_v2, 8, 8);
TYPED(scal, Zscal_v2, 16, 16);
TYPED(scal, Csscal_v2, 8, 4);
TYPED(scal, Zdscal_v2, 16, 8);

ROW(scal_ex, (ptr handle, dim n, ptr alpha, int alphaType, ptr x, int xType, dim incx, int executionType))
{
    SCALAR(READ_AS, alpha, cg_size_of(alphaType));
    WRITE_AS(x, cg_size_of(xType), vector(n, incx));
}
UNTYPED(scal_ex, ScalEx);

ROW(axpy, (ptr handle, dim n, ptr alpha, ptr x, dim incx, ptr y, dim incy))
{
    SCALED_BY(alpha, ELEMENT);
    READ(x, vector(n, incx));
    WRITE(y, vector(n, incy));
}
SDCZ(axpy, axpy_v2);

ROW(axpy_ex, (ptr handle, dim n, ptr alpha, int alphaType, ptr x, int xType, dim incx, ptr y, int yType, dim incy,
              int executiontype))
{
    SCALED_BY(alpha, cg_size_of(alphaType));
    READ_AS(x, cg_size_of(xType), vector(n, incx));
    WRITE_AS(y, cg_size_of(yType), vector(n, incy));
}
UNTYPED(axpy_ex, AxpyEx);

ROW(copy, (ptr handle, dim n, ptr x, dim incx, ptr y, dim incy))
{
    READ(x, vector(n, incx));
    WRITE(y, vector(n, incy));
}
SDCZ(copy, copy_v2);

ROW(copy_ex, (ptr handle, dim n, ptr x, int xType, dim incx, ptr y, int yType, dim incy))
{
    READ_AS(x, cg_size_of(xType), vector(n, incx));
    WRITE_AS(y, cg_size_of(yType), vector(n, incy));
}
UNTYPED(copy_ex, CopyEx);

ROW(swap, (ptr handle, dim n, ptr x, dim incx, ptr y, dim incy))
{
    WRITE(x, vector(n, incx));
    WRITE(y, vector(n, incy));
}
SDCZ(swap, swap_v2);

ROW(swap_ex, (ptr handle, dim n, ptr x, int xType, dim incx, ptr y, int yType, dim incy))
{
    WRITE_AS(x, cg_size_of(xType), vector(n, incx));
    WRITE_AS(y, cg_size_of(yType), vector(n, incy));
}
UNTYPED(swap_ex, SwapEx);

/* Scalars on the device are left unchecked here, as their types vary. */
ROW(rot, (ptr handle, dim n, ptr x, dim incx, ptr y, dim incy, ptr c, ptr s))
{
    WRITE(x, vector(n, incx));
    WRITE(y, vector(n, incy));
    ONLY_IF(pointer_mode(call) == CUBLAS_POINTER_MODE_HOST);
}
SDCZ(rot, rot_v2);
TYPED(rot, Csrot_v2, 8, 4);
TYPED(rot, Zdrot_v2, 16, 8);

ROW(rot_ex, (ptr handle, dim n, ptr x, int xType, dim incx, ptr y, int yType, dim incy, ptr c, ptr s, int csType,
             int executiontype))
{
    WRITE_AS(x, cg_size_of(xType), vector(n, incx));
    WRITE_AS(y, cg_size_of(yType), vector(n, incy));
    ONLY_IF(pointer_mode(call) == CUBLAS_POINTER_MODE_HOST);
}
UNTYPED(rot_ex, RotEx);

ROW(rotg, (ptr handle, ptr a, ptr b, ptr c, ptr s))
{
    SCALAR(WRITE_AS, a, ELEMENT);
    SCALAR(READ_AS, b, ELEMENT);
    SCALAR(WRITE_AS, c, OTHER);
    SCALAR(WRITE_AS, s, ELEMENT);
}
NARROW_SDCZ(rotg, rotg_v2);

/* Which of the other four elements of `param` are written depends on the inputs' values, so only its flag is sure. */
ROW(rotmg, (ptr handle, ptr d1, ptr d2, ptr x1, ptr y1, ptr param))
{
    SCALAR(READ_AS, d1, ELEMENT);
    SCALAR(READ_AS, d2, ELEMENT);
    SCALAR(READ_AS, x1, ELEMENT);
    SCALAR(READ_AS, y1, ELEMENT);
    SCALAR(WRITE_AS, param, ELEMENT);
    ONLY_IF(pointer_mode(call) == CUBLAS_POINTER_MODE_HOST);
}
NARROW_SD(rotmg, rotmg_v2);

/* The first parameter is a flag, and -2 stands for a rotation that changes nothing. */
ROW(rotm, (ptr handle, dim n, ptr x, dim incx, ptr y, dim incy, ptr param))
{
    ONLY_IF(pointer_mode(call) == CUBLAS_POINTER_MODE_HOST && param &&
            (ELEMENT == sizeof(float) ? *(const float *)param : *(const double *)param) > -2);
    WRITE(x, vector(n, incx));
    WRITE(y, vector(n, incy));
}
SD(rotm, rotm_v2);

ROW(workspace, (ptr handle, ptr workspace, wide workspaceSizeInBytes))
{
    WRITE_AS(workspace, 1, workspaceSizeInBytes);
}
FUNCTION(workspace, cublasSetWorkspace_v2);

/* The host's side of a copy is checked too, if it is pinned. */
#define COPY_VECTOR(from, to)                              \
    READ_AS(from, 1, cg_times(elemSize, vector(n, incx))); \
    WRITE_AS(to, 1, cg_times(elemSize, vector(n, incy)))

ROW(set_vector, (dim n, dim elemSize, ptr x, dim incx, ptr devicePtr, dim incy))
{
    COPY_VECTOR(x, devicePtr);
}
UNTYPED(set_vector, SetVector);

ROW(get_vector, (dim n, dim elemSize, ptr x, dim incx, ptr y, dim incy))
{
    COPY_VECTOR(x, y);
}
UNTYPED(get_vector, GetVector);

ROW(set_vector_async, (dim n, dim elemSize, ptr hostPtr, dim incx, ptr devicePtr, dim incy, ptr stream))
{
    COPY_VECTOR(hostPtr, devicePtr);
}
UNTYPED(set_vector_async, SetVectorAsync);

ROW(get_vector_async, (dim n, dim elemSize, ptr devicePtr, dim incx, ptr hostPtr, dim incy, ptr stream))
{
    COPY_VECTOR(devicePtr, hostPtr);
}
UNTYPED(get_vector_async, GetVectorAsync);

ROW(copy_matrix, (dim rows, dim cols, dim elemSize, ptr A, dim lda, ptr B, dim ldb))
{
    READ_AS(A, 1, cg_times(elemSize, matrix(rows, cols, lda)));
    WRITE_AS(B, 1, cg_times(elemSize, matrix(rows, cols, ldb)));
}
UNTYPED(copy_matrix, SetMatrix);
UNTYPED(copy_matrix, GetMatrix);

ROW(copy_matrix_async, (dim rows, dim cols, dim elemSize, ptr A, dim lda, ptr B, dim ldb, ptr stream))
{
    body_copy_matrix(call, rows, cols, elemSize, A, lda, B, ldb);
}
UNTYPED(copy_matrix_async, SetMatrixAsync);
UNTYPED(copy_matrix_async, GetMatrixAsync);
