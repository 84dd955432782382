/*
 * The words that the tables in this folder are written in. A row gives a family of functions' parameters, under the
 * names in the library's header, and what a call touches. The line after it names the functions:
 *
 *     ROW(scal, (ptr handle, dim n, ptr alpha, ptr x, dim incx))
 *     {
 *         WRITE(x, vector(n, incx));
 *     }
 *     SDCZ(scal, scal_v2);
 *
 * An extent counts elements up to the last one touched. A finding shows the parameters that its expression names.
 */
#pragma once

#include "shim/extents/constants.h"
#include "shim/libraries/call.h"

typedef uint64_t ptr;    /* a pointer or a handle */
typedef int64_t dim;     /* 32 bits, or 64 in a wide function; unless it is positive, the call isn't checked */
typedef int64_t integer; /* the same, but it may have any value */
typedef int64_t wide;    /* always 64 bits */
typedef double real;     /* a float or a double, of which a function may have two; a row can't read it */

/* A row has all of its function's parameters, and uses few. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define AFTER_CALL(...) (struct cg_call * call, ##__VA_ARGS__)
#define ROW_OF_KIND(kind, id, parameters)                                         \
    static void body_##id AFTER_CALL parameters;                                  \
    static const struct cg_row row_##id = {#parameters, (void *)body_##id, kind}; \
    static void body_##id AFTER_CALL parameters
#define ROW(id, parameters) ROW_OF_KIND(CG_CHECKS, id, parameters)
#define NOTE_BEFORE(id, parameters) ROW_OF_KIND(CG_NOTES_BEFORE, id, parameters)
#define NOTE_AFTER(id, parameters) ROW_OF_KIND(CG_NOTES_AFTER, id, parameters)

/* A function whose row doesn't depend on its name. */
#define FUNCTION(row, symbol) CG_FUNCTION(row, symbol, 0, 0, false)
/* The table's file defines TYPED(row, name, element, other) for these. */
#define SD(row, name)          \
    TYPED(row, S##name, 4, 4); \
    TYPED(row, D##name, 8, 8)
#define CZ(row, name)          \
    TYPED(row, C##name, 8, 4); \
    TYPED(row, Z##name, 16, 8)
#define SDCZ(row, name) \
    SD(row, name);      \
    CZ(row, name)

#define ELEMENT (call->function->element)
#define OTHER (call->function->other)

/* Leaves the rest of the call unchecked unless the condition holds. */
#define ONLY_IF(condition)             \
    if (!(condition)) {                \
        call->core.is_in_doubt = true; \
        return;                        \
    }

#define OPERAND(name_text, pointer, how, ...) \
    ((struct cg_operand){.name = name_text, .span = {.address = pointer, .access = how}, __VA_ARGS__})
#define TOUCH(operand, size, elements) \
    cg_call_describe(call, cg_call_judge(call, operand, cg_times(size, elements)), #elements)

#define READ_AS(pointer, size, elements) TOUCH(OPERAND(#pointer, pointer, CG_ACCESS_READ), size, elements)
#define WRITE_AS(pointer, size, elements) TOUCH(OPERAND(#pointer, pointer, CG_ACCESS_WRITE), size, elements)
#define READ(pointer, elements) READ_AS(pointer, ELEMENT, elements)
#define WRITE(pointer, elements) WRITE_AS(pointer, ELEMENT, elements)
/* For a pointer that may be null. */
#define OPTIONAL(touch, pointer, ...) ((pointer) ? touch(pointer, __VA_ARGS__) : (void)0)

/* An array of `batch` pointers on the device, each to so many elements. */
#define EACH(access, array, batch, size, elements)                                                          \
    cg_call_describe(call, cg_judge_pointers(call, #array, array, batch, access, cg_times(size, elements)), \
                     #batch " " #elements)
#define READ_EACH(...) EACH(CG_ACCESS_READ, __VA_ARGS__)
#define WRITE_EACH(...) EACH(CG_ACCESS_WRITE, __VA_ARGS__)
#define INDICES(name_text, pointer, size, first, last) \
    OPERAND(name_text, pointer, CG_ACCESS_READ, .contents = CG_INDICES, .width = size, .lowest = first, .highest = last)
#define READ_PIVOTS(pointer, size, elements, rows) TOUCH(INDICES(#pointer, pointer, size, 1, rows), size, elements)

/* For an operand whose sizes come from a descriptor. The last arguments are as for printf. */
#define DESCRIBED(operand, bytes, ...)                               \
    do {                                                             \
        struct cg_text *sizes = cg_call_judge(call, operand, bytes); \
        if (sizes)                                                   \
            cg_text_printf(sizes, __VA_ARGS__);                      \
    } while (0)

struct cg_text *cg_judge_pointers(struct cg_call *call, const char *name, ptr array, int64_t batch,
                                  enum cg_access access, int64_t bytes);
/* The bytes in an element of a cudaDataType, or a doubt. */
int64_t cg_size_of(int type);
/* Whether the scalar in host memory is surely not zero. With a zero, a library needn't read what it multiplies. */
bool cg_is_nonzero(ptr scalar, int64_t size);

/* `items` runs of `length` elements that start `stride` apart: the last needs no padding. */
static inline int64_t strided(int64_t length, int64_t stride, int64_t items)
{
    if (items <= 1 || !length)
        return items < 0 ? CG_DOUBT : items ? length : 0;
    return cg_plus(cg_times(items - 1, stride), length);
}

static inline int64_t vector(int64_t length, int64_t increment)
{
    return strided(1, increment, length);
}

/* In column-major order. */
static inline int64_t matrix(int64_t rows, int64_t columns, int64_t leading)
{
    return strided(rows, leading, columns);
}

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}
