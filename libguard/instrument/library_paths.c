#include "libguard/instrument/library_paths.h"

#include "libguard/support/paths.h"

#include <string.h>

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

/* Kokkos installs its headers straight into an include folder, so they are known by name: Kokkos_View.hpp, or
 * KokkosBlas1_dot.hpp. */
static bool is_kokkos_file(const char *path)
{
    const char *name = cg_path_last_part(path);
    return cg_starts_with(name, "Kokkos") && strchr(name, '_') &&
           (ends_with(name, ".hpp") || strstr(path, "/core/src/"));
}

bool cg_is_portability_layer_path(const char *path)
{
    const char *mdspan = strstr(path, "/experimental/__p");
    return !ends_with(path, ".cu") &&
           (is_kokkos_file(path) || strstr(path, "/desul/atomics/") || (mdspan && strstr(mdspan, "_bits/")) ||
            strstr(path, "/include/RAJA/") || strstr(path, "/include/camp/"));
}

bool cg_is_library_path(const char *path)
{
    /* A path is a library's if it holds both parts of a row, in this order. */
    static const char *const marks[][2] = {
        {"/usr/include/", ""},          {"/lib/gcc/", ""},
        {"/include/c++/", ""},          {"/lib/clang/", ""},
        {"/targets/", "/include/"},     {"/cuda/include/", ""},
        {"/cuda-", "/bin/../include/"}, {"/cuda/bin/../include/", ""},
        {"/include/cccl/", ""},         {"/thrust/", "/detail/"},
        {"/include/thrust/", ""},       {"/thrust/thrust/", ""},
        {"/include/cub/", ""},          {"/cub/cub/", ""},
        {"/include/cuda/", ""},         {"/cooperative_groups", ""},
        {"/include/cutlass/", ""},      {"/include/cute/", ""},
        {"nvshmem", "/include/"},       {"/include/", "nvshmem"},
        {"-packages/", "/include/"},    {"/triton/language/", ""},
        {"/triton_helpers.py", ""},     {"-packages/numba", ""},
    };
    /* NVRTC's built-in headers have relative paths, so they are known by how they start. */
    static const char *const prefixes[] = {"cuda_", "__nv", "cupy/", "cuda/", "cub/", "thrust/"};
    if (ends_with(path, ".cu"))
        return false;
    if (cg_is_portability_layer_path(path))
        return true;
    for (size_t i = 0; i < CG_COUNT(marks); i++) {
        const char *first = strstr(path, marks[i][0]);
        if (first && strstr(first, marks[i][1]))
            return true;
    }
    for (size_t i = 0; i < CG_COUNT(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0 && !ends_with(path, ".py"))
            return true;
    return false;
}
