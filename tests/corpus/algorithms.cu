// Instantiates much of Thrust, CUB and cooperative groups, for their PTX. It is compiled and never run.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/cub.cuh>
#include <cuda/barrier>
#include <thrust/binary_search.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/gather.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/scan.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

namespace cg = cooperative_groups;

struct IsOdd {
    __device__ bool operator()(int value) const
    {
        return value & 1;
    }
};

struct ByLowBits {
    __device__ bool operator()(int a, int b) const
    {
        return (a & 255) < (b & 255);
    }
};

void use_thrust(thrust::device_vector<int> &keys, thrust::device_vector<int> &other,
                thrust::device_vector<double> &values)
{
    thrust::sort_by_key(keys.begin(), keys.end(), values.begin());
    thrust::stable_sort(other.begin(), other.end(), ByLowBits());
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    thrust::reduce_by_key(keys.begin(), keys.end(), values.begin(), other.begin(), values.begin());
    thrust::transform(keys.begin(), keys.end(), other.begin(), other.begin(), cuda::std::plus<int>());
    thrust::gather(keys.begin(), keys.end(), values.begin(), values.begin());
    thrust::lower_bound(keys.begin(), keys.end(), other.begin(), other.end(), other.begin());
    thrust::merge(keys.begin(), keys.end(), other.begin(), other.end(), other.begin());
    thrust::set_union(keys.begin(), keys.end(), other.begin(), other.end(), other.begin());
    thrust::partition(keys.begin(), keys.end(), IsOdd());
    thrust::unique(keys.begin(), keys.end());
    thrust::max_element(values.begin(), values.end());
}

void use_cub(void *scratch, size_t size, float *in, float *out, int *counts, void **buffers, int n)
{
    cub::DeviceReduce::Sum(scratch, size, in, out, n);
    cub::DeviceSegmentedReduce::Max(scratch, size, in, out, n, counts, counts + 1);
    cub::DeviceHistogram::HistogramEven(scratch, size, in, counts, 257, 0.0f, 1.0f, n);
    cub::DeviceRunLengthEncode::Encode(scratch, size, in, out, counts, counts, n);
    cub::DeviceMemcpy::Batched(scratch, size, buffers, buffers + n, counts, n);
}

__global__ void use_blocks(int *data)
{
    using Sort = cub::BlockRadixSort<int, 128, 4>;
    __shared__ Sort::TempStorage storage;
    int items[4];
    cub::LoadDirectBlockedVectorized(threadIdx.x, data, items);
    Sort(storage).Sort(items);
    cub::StoreDirectStriped<128>(threadIdx.x, data, items);
}

__global__ void use_groups(const float4 *in, float *out, int n)
{
    __shared__ float4 staged[256];
    cg::thread_block block = cg::this_thread_block();
    cg::memcpy_async(block, staged, in, cuda::aligned_size_t<16>(sizeof staged));
    cg::wait(block);
    float sum = cg::reduce(cg::tiled_partition<128>(block), staged[threadIdx.x].x, cg::plus<float>());
    if (threadIdx.x < n)
        atomicAdd(out, cg::inclusive_scan(cg::coalesced_threads(), sum));
    cg::this_grid().sync();
    out[1 + block.thread_rank()] = *out;
}
