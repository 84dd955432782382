/* pkg-config adds this object to the link. Its use of the library keeps that in under --as-needed, with no linker
 * flag for nvcc or a build system to reorder. */
#include <cudaguard.h>

__attribute__((constructor)) static void keep_cudaguard(void)
{
    cudaguard_version();
}
