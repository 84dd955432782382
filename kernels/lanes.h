/* What own_kernels.h needs from the machine. A worker is a warp on the device, and a single lane where tests run it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cg_pair {
    uint64_t low, high;
};

#ifdef __CUDACC__

#define CG_DEVICE static __device__ __forceinline__
#define CG_LANES 32U
#define CG_UNROLL _Pragma("unroll 4")
#define CG_UNROLL_ALL _Pragma("unroll")

CG_DEVICE unsigned cg_lane()
{
    return threadIdx.x % CG_LANES;
}

CG_DEVICE bool cg_any_lane(bool condition)
{
    return __any_sync(~0U, condition);
}

CG_DEVICE uint32_t cg_lanes_min(uint32_t value)
{
    for (unsigned distance = CG_LANES / 2; distance; distance /= 2)
        value = min(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

CG_DEVICE void cg_lanes_publish()
{
    __threadfence();
    __syncwarp();
}

CG_DEVICE struct cg_pair cg_load_pair(uint64_t address)
{
    struct cg_pair pair;
    asm volatile("ld.global.cg.v2.u64 {%0, %1}, [%2];" : "=l"(pair.low), "=l"(pair.high) : "l"(address));
    return pair;
}

CG_DEVICE void cg_store_pair(uint64_t address, uint64_t low, uint64_t high)
{
    asm volatile("st.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(low), "l"(high) : "memory");
}

#define cg_pause() __nanosleep(100)
#define cg_leads_block() (threadIdx.x == 0)
#define cg_block_barrier() (__threadfence(), __syncthreads())
#define cg_atomic_add(word, value) atomicAdd(word, value)
#define cg_atomic_swap(word, value) atomicExch(word, value)
#define cg_atomic_clear_if(word, expected) ((void)atomicCAS(word, expected, 0U))
#define cg_atomic_replace(pair, expected, value) \
    (atomicCAS((unsigned long long *)(pair), expected, value) == (expected))
#define cg_publish_to_host(word, value) (__threadfence_system(), *(volatile uint32_t *)(word) = (value))

#else

#include <unistd.h>

/* Like the device, these read whole vectors around a guard zone, and race with the program by design. */
#define CG_DEVICE static inline __attribute__((no_sanitize("thread")))
#define CG_LANES 1U
#define CG_UNROLL
#define CG_UNROLL_ALL
#define cg_lane() 0U
#define cg_any_lane(condition) (condition)
#define cg_lanes_min(value) (value)
#define cg_lanes_publish() ((void)0)
/* A sweep here is a thread, which a busy machine can leave unscheduled for longer than any number of yields. */
#define cg_pause() usleep(20)
#define cg_leads_block() true
#define cg_block_barrier() ((void)0)

/* One access, as on the device: a sweep must not see one zone's address with another's size. */
typedef uint64_t cg_whole_pair __attribute__((vector_size(16), may_alias));

CG_DEVICE struct cg_pair cg_load_pair(uint64_t address)
{
    cg_whole_pair pair = *(const volatile cg_whole_pair *)address;
    return (struct cg_pair){pair[0], pair[1]};
}

CG_DEVICE void cg_store_pair(uint64_t address, uint64_t low, uint64_t high)
{
    *(volatile cg_whole_pair *)address = (cg_whole_pair){low, high};
}

#define cg_atomic_add(word, value) __atomic_fetch_add(word, value, __ATOMIC_SEQ_CST)
#define cg_atomic_swap(word, value) __atomic_exchange_n(word, value, __ATOMIC_RELAXED)
#define cg_atomic_clear_if(word, expected) ((void)__sync_bool_compare_and_swap(word, expected, 0U))
#define cg_atomic_replace(pair, expected, value) __sync_bool_compare_and_swap((uint64_t *)(pair), expected, value)
#define cg_publish_to_host(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)

#endif
