/* How Kokkos marks an allocation in device memory as a view's. */
#include "tests/mocks/pools.h"

#include <cstdio>

struct Record {
    virtual ~Record() = default;
    CUdeviceptr allocation = 0;
    size_t size = 0;
};

namespace Kokkos
{
namespace Impl
{
struct SharedAllocationRecord : Record {
};
} // namespace Impl
} // namespace Kokkos

extern "C" __attribute__((visibility("default"))) mock_kokkos_adopt adopt;

void adopt(CUdeviceptr allocation, size_t size, const char *label, bool is_another_programs)
{
    Record other;
    Kokkos::Impl::SharedAllocationRecord own;
    struct {
        Record *record;
        char label[120];
    } header = {is_another_programs ? &other : &own, ""};
    header.record->allocation = allocation;
    header.record->size = size;
    std::snprintf(header.label, sizeof header.label, "%s", label);
    cuMemcpyAsync(allocation, reinterpret_cast<CUdeviceptr>(&header), sizeof header, nullptr);
    cuStreamSynchronize(nullptr);
}
