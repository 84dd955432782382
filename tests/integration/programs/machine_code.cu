// Checks itself: *failed becomes the line of a check that fails. Launch 64 threads, with words that count up from 0 in
// `in`.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define CHECK(condition) ((condition) ? 0 : atomicMax(failed, __LINE__))
// The compiler works out one side.
#define SAME(expression) CHECK(AT(0, expression) == AT(zero, expression))
#define AT(offset, expression)                                                                               \
    [](int n, int m, long long k, long long j, float x, float y, double a, double b) {                       \
        return expression;                                                                                   \
    }(-1234567 + offset, 89 + offset, -0x123456789abcdefLL + offset, 0x3fedcba98LL + offset, -7.3f + offset, \
      1e-37f + offset, 12345.678 + offset, -3e300 + offset)

__device__ void arithmetic(int *failed, int zero)
{
    SAME(n / m), SAME(unsigned(n) % m), SAME(abs(n)), SAME(min(n + m, m)), SAME(n >> m % 32), SAME(__brev(n));
    SAME(k / j), SAME(k % j), SAME(k * j), SAME(k - j - n), SAME(k >> m % 64), SAME(k << m % 64), SAME(k < j);
    SAME(x / 3), SAME(y / x), SAME(sqrtf(-x)), SAME(floorf(x)), SAME(fmaxf(x, y)), SAME(int(x)), SAME(float(k));
    SAME(a / b), SAME(sqrt(a)), SAME(rint(a)), SAME(fmin(a, b)), SAME((long long)a), SAME(double(k)), SAME(float(a));
    CHECK(__fadd_ru(1 + zero, 1e-20f) > 1 && __dmul_rz(0.1 + zero, 10) == 1 && fabs(sin(1e22 + zero) + 0.8522) < 1e-4);
    CHECK(__half2float(__float2half(2049.5f + zero)) == 2050 && float(__float2bfloat16(257.5f + zero)) == 258);
}

template <class T> __device__ void atomics(int *failed, T *total)
{
    *total = 0;
    __syncthreads();
    atomicAdd(total, T(threadIdx.x));
    __syncthreads();
    CHECK(*total == 2016);
    __syncthreads();
}

__device__ void warps(int *failed, int thread)
{
    auto tile = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
    if (thread & 8)
        CHECK(tile.shfl(thread, 3) == (thread & ~7) + 3 && tile.ballot(thread & 1) == 0xaa);
    else
        CHECK(tile.shfl_up(thread, 1) == thread - (thread % 8 != 0) && tile.any(thread % 8 == 2));
    CHECK(__shfl_xor_sync(~0U, thread, 5) == (thread ^ 5));
    CHECK(__match_any_sync(~0U, thread / 4) == 0xfU << (thread & 28));
    CHECK(__reduce_add_sync(~0U, thread % 32) == 496);
    CHECK(__syncthreads_and(thread < 63) == 0);

    __shared__ int lock, count;
    lock = count = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1))
        continue;
    ++*(volatile int *)&count;
    __threadfence();
    atomicExch(&lock, 0);
    __syncthreads();
    CHECK(count == 64);
}

__device__ void tiles(int *failed, const int *in, int thread)
{
    __shared__ __align__(16) int rows[64][4];
    unsigned row = __cvta_generic_to_shared(rows[thread]), plain, transposed;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;" ::"r"(row), "l"(in + 4 * thread),
                 "r"(thread < 40 ? 16 : thread % 5 * 4)
                 : "memory");
    __syncthreads();
    CHECK(rows[thread][2] == (thread < 40 || thread % 5 > 2 ? 4 * thread + 2 : 0));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(plain) : "r"(row));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(transposed) : "r"(row));
    CHECK(plain == thread / 32 * 128 + thread % 32);
    CHECK(thread != 9 || transposed == (13 << 16 | 9));
}

__device__ __noinline__ int twice(int value)
{
    return 2 * value;
}

__device__ __noinline__ int by_case(int value)
{
    switch (value % 8) {
    case 0:
        return twice(value);
    case 1:
        return value * value;
    case 2:
        return __clz(value);
    case 3:
        return value / 3;
    case 4:
        return __popc(value);
    default:
        return 0;
    }
}

__device__ int (*functions[])(int) = {twice, by_case};
__device__ double global_total;

extern "C" __global__ void check(int *failed, const int *in)
{
    __shared__ double shared_total;
    int thread = in[threadIdx.x];
    arithmetic(failed, in[0]);
    atomics(failed, (float *)&global_total);
    atomics(failed, (unsigned long long *)&shared_total);
    atomics(failed, in[0] ? &global_total : &shared_total);
    warps(failed, thread);
    tiles(failed, in, thread);
    int result = functions[thread % 2](thread);
    CHECK(result == (thread % 2 == 0   ? 2 * thread
                     : thread % 8 == 1 ? thread * thread
                     : thread % 8 == 3 ? thread / 3
                                       : 0));
}
