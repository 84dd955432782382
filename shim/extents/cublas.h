/* What the tables for cuBLAS's three levels share. */
#pragma once

#include "shim/extents/table.h"

static struct cg_library library = {{NULL, "libcublas.so.12", "libcublas.so.13"}, "cublasGetStream_v2", NULL};
#define EXPORTS(symbol) \
    CG_VERSIONED_ENTRY_POINT(symbol, 1, "libcublas.so.12") CG_VERSIONED_ENTRY_POINT(symbol, 2, "libcublas.so.13")

#define NARROW(row, name, element, other) CG_FUNCTION(row, cublas##name, element, other, false)
#define TYPED(row, name, element, other) \
    NARROW(row, name, element, other);   \
    CG_FUNCTION(row, cublas##name##_64, element, other, true)
#define UNTYPED(row, name) TYPED(row, name, 0, 0)
/* For the families that have no _64 forms. */
#define NARROW_SD(row, name)    \
    NARROW(row, S##name, 4, 4); \
    NARROW(row, D##name, 8, 8)
#define NARROW_SDCZ(row, name)  \
    NARROW_SD(row, name);       \
    NARROW(row, C##name, 8, 4); \
    NARROW(row, Z##name, 16, 8)

static inline int64_t pointer_mode(struct cg_call *call)
{
    int mode;
    return CG_ASK(call, cublasGetPointerMode_v2, call->arguments[0], &mode) ? mode : CG_DOUBT;
}

/* With alpha at zero, the manual lets the other operands be invalid. On the device, we can't see its value. */
#define SCALED_BY(alpha, size) ONLY_IF(pointer_mode(call) == CUBLAS_POINTER_MODE_HOST && cg_is_nonzero(alpha, size))

/* The matrix that is `rows` by `columns` once the operation has been applied. */
static inline int64_t operated(int operation, int64_t rows, int64_t columns, int64_t leading)
{
    return operation == CUBLAS_OP_N                               ? matrix(rows, columns, leading)
           : operation == CUBLAS_OP_T || operation == CUBLAS_OP_C ? matrix(columns, rows, leading)
                                                                  : CG_DOUBT;
}

/* A unit diagonal isn't read, so the matrix ends beside its corner. */
static inline int64_t triangle(int fill, int diagonal, int64_t order, int64_t leading)
{
    if (diagonal != CUBLAS_DIAG_UNIT)
        return matrix(order, order, leading);
    if (fill == CUBLAS_FILL_MODE_UPPER && order > 1)
        return matrix(order - 1, order, leading);
    return matrix(order, order - 1, leading);
}

static inline int64_t packed(int64_t order)
{
    return cg_times(order, cg_plus(order, 1)) / 2;
}
