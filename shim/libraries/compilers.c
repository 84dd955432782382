/*
 * NVRTC and nvJitLink hand the program cubins with no PTX in them. We note what each was made from. The few types of
 * theirs that we need are spelled out here, as either may be missing from the toolkit that we are built with.
 */
#include "libguard/core/calls/runtime.h"
#include "libguard/modules/cubin_sources.h"
#include "libguard/modules/modules.h"
#include "libguard/modules/vendor_loads.h"
#include "libguard/support/map.h"
#include "shim/lookup.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NVRTC_INTERNAL_ERROR 11
#define NVJITLINK_INTERNAL_ERROR 6

typedef int get_size_function(void *handle, size_t *size);
typedef int get_output_function(void *handle, void *output);
typedef int create_function(void **link, uint32_t count, const char *const *options);
typedef int add_data_function(void *link, int type, const void *data, size_t size, const char *name);
typedef int add_file_function(void *link, int type, const char *path);
typedef int complete_function(void *link);
typedef int destroy_function(void **link);

/* One call from the program. A library's functions are named by a prefix, what they do, and a version. */
struct call {
    void *real;
    const char *prefix, *version;
    bool observed;
};

/* nvJitLink's entry points may call one another through our exports. */
static CG_THREAD_LOCAL unsigned depth;

static void *symbol_seen_from(const void *address, const char *symbol)
{
    Dl_info place;
    void *library = dladdr(address, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? cg_real_dlsym(library, symbol) : NULL;
    if (library)
        dlclose(library);
    if (!found)
        dlerror(); /* or the program would find our failure there */
    return found;
}

/* A process may hold two versions of a library, so a caller that is linked to one gets that one. */
static struct call begin(struct cg_library_hook *hook, const void *caller, const char *prefix, const char *version)
{
    void *real = symbol_seen_from(caller, hook->symbol);
    if (!real || real == hook->ours)
        real = cg_library_hook_real(hook);
    cg_runtime_load();
    return (struct call){real, prefix, version,
                         depth++ == 0 && cg_runtime_options()->access_checks && !cg_is_vendor_call()};
}

static void *library_function(const struct call *call, const char *name)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s%s", call->prefix, name, call->version);
    return symbol_seen_from(call->real, symbol);
}

static size_t output_size(const struct call *call, void *handle, const char *getter)
{
    get_size_function *get_size = library_function(call, getter);
    size_t size;
    return get_size && get_size(handle, &size) == 0 ? size : 0;
}

static void note_ptx_of(const struct call *call, void *handle, const char *size_getter, const char *getter,
                        struct cg_bytes cubin)
{
    size_t size = output_size(call, handle, size_getter);
    get_output_function *get_ptx = library_function(call, getter);
    uint8_t *ptx = size > 0 && get_ptx ? malloc(size) : NULL;
    if (ptx && get_ptx(handle, ptx) == 0)
        cg_sources_note_compiled(cubin, (struct cg_bytes){ptx, size});
    free(ptx);
}

static int get_compiled_cubin(const struct call *call, void *program, void *cubin)
{
    int result = ((get_output_function *)call->real)(program, cubin);
    if (result == 0 && call->observed)
        note_ptx_of(call, program, "GetPTXSize", "GetPTX",
                    (struct cg_bytes){cubin, output_size(call, program, "GetCUBINSize")});
    return result;
}

/*
 * Link-time optimisation gives either a cubin or its PTX. To have both, we repeat the program's link with -ptx. These
 * are those second links, by the program's handle, under the modules' lock.
 */
static struct cg_map ptx_links;

static void *ptx_link_of(void *link, bool take)
{
    cg_modules_lock();
    void *ptx_link = !link  ? NULL
                     : take ? cg_map_remove(&ptx_links, (uintptr_t)link)
                            : cg_map_get(&ptx_links, (uintptr_t)link);
    cg_modules_unlock();
    return ptx_link;
}

static void destroy_ptx_link(const struct call *call, void *ptx_link)
{
    destroy_function *destroy = ptx_link ? library_function(call, "Destroy") : NULL;
    if (destroy)
        destroy(&ptx_link);
}

static void create_ptx_link(const struct call *call, void *link, uint32_t count, const char *const *options)
{
    const char **ptx_options = calloc((size_t)count + 1, sizeof *ptx_options);
    if (!ptx_options)
        return;
    memcpy(ptx_options, options, count * sizeof *options);
    ptx_options[count] = "-ptx";
    void *ptx_link = NULL;
    bool kept = ((create_function *)call->real)(&ptx_link, count + 1, ptx_options) == 0;
    free(ptx_options);
    cg_modules_lock();
    kept = kept && cg_map_put(&ptx_links, (uintptr_t)link, ptx_link);
    cg_modules_unlock();
    if (!kept)
        destroy_ptx_link(call, ptx_link);
}

static bool has_option(uint32_t count, const char *const *options, const char *option)
{
    for (uint32_t i = 0; i < count; i++)
        if (options[i] && strcmp(options[i], option) == 0)
            return true;
    return false;
}

static int create_link(const struct call *call, void **link, uint32_t count, const char *const *options)
{
    int result = ((create_function *)call->real)(link, count, options);
    if (result != 0 || !call->observed)
        return result;
    if (has_option(count, options, "-lto") || has_option(count, options, "-dlto")) {
        /* With line tables, the cubin carries its PTX. */
        if (!has_option(count, options, "-ptx") && !has_option(count, options, "-lineinfo"))
            create_ptx_link(call, *link, count, options);
        return result;
    }
    struct cg_ptxas_options for_ptxas = {0};
    for (uint32_t i = 0; i < count; i++)
        if (options[i])
            cg_ptxas_options_add(&for_ptxas, cg_bytes_of_string(options[i]));
    cg_sources_link_begin(*link, &for_ptxas);
    return result;
}

static int add_data(const struct call *call, void *link, int type, const void *data, size_t size, const char *name)
{
    add_data_function *real = call->real;
    int result = real(link, type, data, size, name);
    if (result != 0 || !call->observed)
        return result;
    void *ptx_link = ptx_link_of(link, false);
    if (ptx_link && real(ptx_link, type, data, size, name) != 0)
        destroy_ptx_link(call, ptx_link_of(link, true));
    cg_sources_link_add(link, (struct cg_bytes){data, size}, &(struct cg_ptxas_options){0});
    return result;
}

static int add_file(const struct call *call, void *link, int type, const char *path)
{
    add_file_function *real = call->real;
    int result = real(link, type, path);
    if (result != 0 || !call->observed)
        return result;
    void *ptx_link = ptx_link_of(link, false);
    if (ptx_link && real(ptx_link, type, path) != 0)
        destroy_ptx_link(call, ptx_link_of(link, true));
    cg_sources_link_add_file(link, path, &(struct cg_ptxas_options){0});
    return result;
}

static int get_linked_cubin(const struct call *call, void *link, void *output)
{
    int result = ((get_output_function *)call->real)(link, output);
    if (result != 0 || !call->observed)
        return result;
    struct cg_bytes cubin = {output, output_size(call, link, "GetLinkedCubinSize")};
    cg_sources_link_complete(link, cubin);
    void *ptx_link = ptx_link_of(link, true);
    complete_function *complete = ptx_link ? library_function(call, "Complete") : NULL;
    if (complete && complete(ptx_link) == 0)
        note_ptx_of(call, ptx_link, "GetLinkedPtxSize", "GetLinkedPtx", cubin);
    destroy_ptx_link(call, ptx_link);
    return result;
}

static int destroy_link(const struct call *call, void **link)
{
    if (link && call->observed) {
        cg_sources_link_end(*link);
        destroy_ptx_link(call, ptx_link_of(*link, true));
    }
    return ((destroy_function *)call->real)(link);
}

#define COMPILER_HOOK(prefix, name, version, failure, body, parameters, ...)                                     \
    CG_EXPORT int prefix##name##version parameters;                                                              \
    CG_LIBRARY_HOOK(prefix##name##version);                                                                      \
    int prefix##name##version parameters                                                                         \
    {                                                                                                            \
        struct call call = begin(&hook_##prefix##name##version, __builtin_return_address(0), #prefix, #version); \
        int result = call.real ? body(&call, __VA_ARGS__) : (failure);                                           \
        depth--;                                                                                                 \
        return result;                                                                                           \
    }

#define NVJITLINK_HOOKS(prefix, version)                                                                           \
    COMPILER_HOOK(prefix, Create, version, NVJITLINK_INTERNAL_ERROR, create_link,                                  \
                  (void **link, uint32_t count, const char *const *options), link, count, options)                 \
    COMPILER_HOOK(prefix, AddData, version, NVJITLINK_INTERNAL_ERROR, add_data,                                    \
                  (void *link, int type, const void *data, size_t size, const char *name), link, type, data, size, \
                  name)                                                                                            \
    COMPILER_HOOK(prefix, AddFile, version, NVJITLINK_INTERNAL_ERROR, add_file,                                    \
                  (void *link, int type, const char *path), link, type, path)                                      \
    COMPILER_HOOK(prefix, GetLinkedCubin, version, NVJITLINK_INTERNAL_ERROR, get_linked_cubin,                     \
                  (void *link, void *cubin), link, cubin)                                                          \
    COMPILER_HOOK(prefix, Destroy, version, NVJITLINK_INTERNAL_ERROR, destroy_link, (void **link), link)

COMPILER_HOOK(nvrtc, GetCUBIN, , NVRTC_INTERNAL_ERROR, get_compiled_cubin, (void *program, void *cubin), program, cubin)

/* nvJitLink.h sends each call to a name that has the toolkit's version in it. dlsym is asked for the plain one. */
NVJITLINK_HOOKS(nvJitLink, )
NVJITLINK_HOOKS(__nvJitLink, _12_0)
NVJITLINK_HOOKS(__nvJitLink, _12_1)
NVJITLINK_HOOKS(__nvJitLink, _12_2)
NVJITLINK_HOOKS(__nvJitLink, _12_3)
NVJITLINK_HOOKS(__nvJitLink, _12_4)
NVJITLINK_HOOKS(__nvJitLink, _12_5)
NVJITLINK_HOOKS(__nvJitLink, _12_6)
NVJITLINK_HOOKS(__nvJitLink, _12_7)
NVJITLINK_HOOKS(__nvJitLink, _12_8)
NVJITLINK_HOOKS(__nvJitLink, _12_9)
NVJITLINK_HOOKS(__nvJitLink, _13_0)
NVJITLINK_HOOKS(__nvJitLink, _13_1)
NVJITLINK_HOOKS(__nvJitLink, _13_2)
NVJITLINK_HOOKS(__nvJitLink, _13_3)
