/* Usage: kokkos_views device|managed|pinned COUNT SHIFT. Reads COUNT elements of a view of that size, from index SHIFT
 * on. */
#include <Kokkos_Core.hpp>

#include <cstdlib>
#include <string>

template <class Space> bool shifted_copy_is_right(int count, int shift)
{
    Kokkos::View<int *, Space> in("temperature", count); // ALLOCATED
    Kokkos::View<int *, Kokkos::CudaSpace> out("result", count), empty("empty", 0);
    Kokkos::parallel_for(
        count, KOKKOS_LAMBDA(int i) { in(i) = i; });
    auto copy = KOKKOS_LAMBDA(int i)
    {
        out(i) = in(i + shift); // HERE
    };
    Kokkos::parallel_for(count, copy);
    Kokkos::resize(out, count + 1);
    auto tail = Kokkos::subview(out, Kokkos::make_pair(count - 2, count + 1));
    auto seen = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), tail);
    return shift || (seen(1) == count - 1 && seen(2) == 0);
}

/* These calls read the header back from the device. */
static void use_raw_memory()
{
    void *raw = Kokkos::kokkos_malloc<Kokkos::CudaSpace>("raw", 100);
    Kokkos::kokkos_free<Kokkos::CudaSpace>(Kokkos::kokkos_realloc<Kokkos::CudaSpace>(raw, 200));
}

int main(int argc, char **argv)
{
    Kokkos::ScopeGuard kokkos(argc, argv);
    use_raw_memory();
    std::string space = argv[1];
    auto is_right = space == "device"    ? shifted_copy_is_right<Kokkos::CudaSpace>
                    : space == "managed" ? shifted_copy_is_right<Kokkos::CudaUVMSpace>
                                         : shifted_copy_is_right<Kokkos::CudaHostPinnedSpace>;
    return is_right(std::atoi(argv[2]), std::atoi(argv[3])) ? 0 : 4;
}
