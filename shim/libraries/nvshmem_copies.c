/* Range checks for NVSHMEM's host puts and gets. The heap is symmetric, so a remote range is checked in our own. */
#include "libguard/core/calls/copies.h"
#include "shim/hook.h"
#include "shim/lookup.h"

/* False if the range was reported. */
static bool check(const char *api, enum cg_access access, const void *start, ptrdiff_t stride, size_t count,
                  size_t unit)
{
    uint64_t span;
    if (count == 0 || stride < 1 || !cg_enter())
        return true;
    if (__builtin_mul_overflow(count - 1, (uint64_t)stride, &span) || __builtin_mul_overflow(span + 1, unit, &span))
        span = INT64_MAX;
    bool is_sound = cg_range_check(api, access, (uintptr_t)start, span);
    cg_leave();
    return is_sound;
}

static bool check_copy(const char *api, const void *to, ptrdiff_t to_stride, const void *from, ptrdiff_t from_stride,
                       size_t count, size_t unit)
{
    bool can_write = check(api, CG_ACCESS_WRITE, to, to_stride, count, unit);
    return check(api, CG_ACCESS_READ, from, from_stride, count, unit) && can_write;
}

static void leave_if(const bool *entered)
{
    if (*entered)
        cg_leave();
}

/* A call that we have reported runs inside the library, so that the driver's copies behind it aren't reported too. */
#define CHECKED(is_sound) const bool entered __attribute__((cleanup(leave_if), unused)) = !(is_sound) && cg_enter()

#define OPEN(type, function, parameters) \
    CG_EXPORT type function parameters;  \
    CG_LIBRARY_HOOK(function);           \
    type function parameters

#define REAL(function) ((__typeof__(&function))cg_library_hook_real(&hook_##function))

#define HOOK(function, parameters, arguments, checks) \
    OPEN(void, function, parameters)                  \
    {                                                 \
        CHECKED(checks);                              \
        if (REAL(function))                           \
            REAL(function) arguments;                 \
    }

#define ON_STREAM(name, parameters, arguments, checks) \
    HOOK(nvshmemx_##name##_on_stream, (CG_SPREAD parameters, CUstream stream), (CG_SPREAD arguments, stream), checks)

#define BOTH_FORMS(name, parameters, arguments, checks) \
    HOOK(nvshmem_##name, parameters, arguments, checks) \
    ON_STREAM(name, parameters, arguments, checks)

#define CONTIGUOUS(name, unit)                                                                  \
    BOTH_FORMS(name, (void *to, const void *from, size_t count, int pe), (to, from, count, pe), \
               check_copy(__func__, to, 1, from, 1, count, unit))

#define SIGNALLING(name, unit)                                                                                         \
    ON_STREAM(name, (void *to, const void *from, size_t count, uint64_t *flag, uint64_t value, int operation, int pe), \
              (to, from, count, flag, value, operation, pe),                                                           \
              check_copy(__func__, to, 1, from, 1, count, unit) &&                                                     \
                  check(__func__, CG_ACCESS_WRITE, flag, 1, 1, sizeof *flag))

#define STRIDED(name, unit)                                                                                          \
    BOTH_FORMS(name, (void *to, const void *from, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count, int pe), \
               (to, from, to_stride, from_stride, count, pe),                                                        \
               check_copy(__func__, to, to_stride, from, from_stride, count, unit))

#define GET_ONE(function, type, parameters, arguments)                      \
    OPEN(type, function, parameters)                                        \
    {                                                                       \
        CHECKED(check(__func__, CG_ACCESS_READ, from, 1, 1, sizeof(type))); \
        return REAL(function) ? REAL(function) arguments : 0;               \
    }

#define BLOCKS(put, get, unit)     \
    CONTIGUOUS(put, unit)          \
    CONTIGUOUS(put##_nbi, unit)    \
    CONTIGUOUS(get, unit)          \
    CONTIGUOUS(get##_nbi, unit)    \
    SIGNALLING(put##_signal, unit) \
    SIGNALLING(put##_signal_nbi, unit)

#define BY_BITS(bits)                      \
    BLOCKS(put##bits, get##bits, bits / 8) \
    STRIDED(iput##bits, bits / 8)          \
    STRIDED(iget##bits, bits / 8)

#define ARRAYS(name, unit)               \
    BLOCKS(name##_put, name##_get, unit) \
    STRIDED(name##_iput, unit)           \
    STRIDED(name##_iget, unit)

#define BY_TYPE(name, type)                                                   \
    ARRAYS(name, sizeof(type))                                                \
    BOTH_FORMS(name##_p, (type * to, type value, int pe), (to, value, pe),    \
               check(__func__, CG_ACCESS_WRITE, to, 1, 1, sizeof(type)))      \
    GET_ONE(nvshmem_##name##_g, type, (const type *from, int pe), (from, pe)) \
    GET_ONE(nvshmemx_##name##_g_on_stream, type, (const type *from, int pe, CUstream stream), (from, pe, stream))

BLOCKS(putmem, getmem, 1)
BY_BITS(8)
BY_BITS(16)
BY_BITS(32)
BY_BITS(64)
BY_BITS(128)
/* These two are C++ classes, so the calls that pass one by value are left alone. */
ARRAYS(half, 2)
ARRAYS(bfloat16, 2)
BY_TYPE(float, float)
BY_TYPE(double, double)
BY_TYPE(char, char)
BY_TYPE(schar, signed char)
BY_TYPE(short, short)
BY_TYPE(int, int)
BY_TYPE(long, long)
BY_TYPE(longlong, long long)
BY_TYPE(uchar, unsigned char)
BY_TYPE(ushort, unsigned short)
BY_TYPE(uint, unsigned)
BY_TYPE(ulong, unsigned long)
BY_TYPE(ulonglong, unsigned long long)
BY_TYPE(int8, int8_t)
BY_TYPE(int16, int16_t)
BY_TYPE(int32, int32_t)
BY_TYPE(int64, int64_t)
BY_TYPE(uint8, uint8_t)
BY_TYPE(uint16, uint16_t)
BY_TYPE(uint32, uint32_t)
BY_TYPE(uint64, uint64_t)
BY_TYPE(size, size_t)
BY_TYPE(ptrdiff, ptrdiff_t)
