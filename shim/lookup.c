/* The dlsym route. Every CUDA runtime takes it once, to find cuGetProcAddress. */
#include "shim/lookup.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/modules/loaded_file.h"
#include "libguard/support/vector.h"
#include "shim/driver_library.h"
#include "shim/hook_table.h"
#include "shim/libraries/imports.h"
#include "shim/libraries/routes.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

/* ASan looks symbols up before it has set itself up, so that path may use neither its shadow nor what it intercepts. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

#ifdef __aarch64__
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#define OLDEST_GLIBC "GLIBC_2.2.5"
#endif

typedef void *dlsym_function(void *handle, const char *symbol);

struct cg_interception {
    void *answer;
    dlsym_function *next;
};

static dlsym_function *glibc_dlsym, *following_dlsym;

BEFORE_SANITIZERS static dlsym_function *next_dlsym(void)
{
    dlsym_function *next = __atomic_load_n(&following_dlsym, __ATOMIC_ACQUIRE);
    if (next)
        return next;
    dlsym_function *glibc = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
    __atomic_store_n(&glibc_dlsym, glibc, __ATOMIC_RELAXED);
    /* Another preloaded library may hook it too. */
    next = (dlsym_function *)glibc(RTLD_NEXT, "dlsym");
    next = next ? next : glibc;
    __atomic_store_n(&following_dlsym, next, __ATOMIC_RELEASE);
    return next;
}

void *cg_real_dlsym(void *handle, const char *symbol)
{
    next_dlsym();
    /* As a tail call it would pass for our caller's, who may not be in this library. */
    void *volatile found = __atomic_load_n(&glibc_dlsym, __ATOMIC_RELAXED)(handle, symbol);
    return found;
}

bool cg_dlsym_is_ours(void)
{
    /* Inside this library the name is bound to our own definition. */
    return cg_real_dlsym(RTLD_DEFAULT, "dlsym") == (void *)dlsym;
}

void *cg_versioned_symbol(void *handle, const char *symbol, const char *version)
{
    /* A plain lookup never finds our versioned exports, and the library's own has the version as its default. */
    void *found = cg_real_dlsym(handle, symbol);
    void *library = found ? cg_open_file_at(found) : NULL;
    found = library ? dlvsym(library, symbol, version) : NULL;
    if (library)
        dlclose(library);
    return found;
}

void *cg_open_file_at(const void *address)
{
    struct cg_loaded_file file = cg_loaded_file_at(address);
    return file.path && !file.is_program ? dlopen(file.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

typedef CG_VECTOR(char *) library_names;

static int list_library(struct dl_phdr_info *library, size_t size, void *names)
{
    (void)size;
    char *name = library->dlpi_name[0] ? strdup(library->dlpi_name) : NULL;
    if (name && !cg_vector_push((library_names *)names, name))
        free(name);
    return 0;
}

/* `version` may be NULL. */
static void *find_other_than(const char *symbol, const char *version, const void *ours)
{
    void *found = version ? NULL : cg_real_dlsym(ours ? RTLD_NEXT : RTLD_DEFAULT, symbol);
    library_names names = {0};
    if (!found)
        dl_iterate_phdr(list_library, &names);
    CG_VECTOR_EACH (name, &names) {
        void *handle = found ? NULL : dlopen(*name, RTLD_LAZY | RTLD_NOLOAD);
        if (handle) {
            found = version ? cg_versioned_symbol(handle, symbol, version) : cg_real_dlsym(handle, symbol);
            found = found == ours ? NULL : found;
            /* The library that has it stays open, as we keep the pointer. */
            if (!found)
                dlclose(handle);
        }
        free(*name);
    }
    cg_vector_free(&names);
    (void)dlerror();
    return found;
}

void *cg_find_loaded_symbol(const char *symbol)
{
    return find_other_than(symbol, NULL, NULL);
}

void *cg_find_versioned_symbol(const char *symbol, const char *version)
{
    return find_other_than(symbol, version, NULL);
}

void *cg_library_hook_real(struct cg_library_hook *hook)
{
    if (!hook->real)
        hook->real = find_other_than(hook->symbol, NULL, hook->ours);
    return hook->real;
}

/* A program that probes for a function must not find ours where nothing stands behind it. */
static void *not_found(const char *symbol)
{
    return cg_real_dlsym(RTLD_NEXT, symbol);
}

/* Our own lookups come first and the program's last, so that dlerror describes the program's. */
static void *answer_for_driver(struct cg_hook *hook, void *handle)
{
    void *drivers = cg_driver_symbol(hook->symbol);
    void *plain = cg_real_dlsym(handle, hook->symbol);
    void *found = next_dlsym()(handle, hook->symbol);
    if (found == hook->ours)
        return drivers ? found : not_found(hook->symbol);
    if (!found || plain != drivers)
        return found;
    if (!hook->real)
        hook->real = found;
    return hook->ours;
}

static void *answer_for_library(struct cg_library_hook *hook, void *handle)
{
    void *found = next_dlsym()(handle, hook->symbol);
    if (found == hook->ours)
        return cg_library_hook_real(hook) ? found : not_found(hook->symbol);
    /* With two versions of a library in the process, we stand in for the first alone. */
    void *expected = NULL;
    if (found && (atomic_compare_exchange_strong(&hook->real, &expected, found) || expected == found))
        return hook->ours;
    return found;
}

/* NULL unless we stand in for what the program would find. The lookups of NVIDIA's own libraries are left alone. */
static void *answer_for_function(struct cg_library_function *function, void *handle, const void *caller)
{
    if (cg_is_vendor_code(caller) || cg_is_tool_code(caller) || !cg_runtime_options()->library_checks)
        return NULL;
    return cg_entry_in_place_of(function, next_dlsym()(handle, function->symbol));
}

static bool is_nccl(const void *caller)
{
    const char *path = cg_loaded_file_at(caller).path;
    return path && strstr(path, "libnccl");
}

static struct cg_interception intercept(void *handle, const char *symbol, const void *caller)
{
    struct cg_hook *hook = cg_hook_for_symbol(symbol);
    struct cg_library_function *function = hook ? NULL : cg_function_for_symbol(symbol);
    void *entry = function ? answer_for_function(function, handle, caller) : NULL;
    if (entry)
        return (struct cg_interception){.answer = entry};
    if (hook && !strcmp(hook->name, "cuGetProcAddress") && is_nccl(caller) && cg_runtime_options()->library_checks)
        cg_imports_redirect();
    struct cg_library_hook *library_hook = hook ? NULL : cg_library_hook_for_symbol(symbol);
    if ((!hook && !library_hook) || cg_is_tool_code(caller))
        return (struct cg_interception){.next = next_dlsym()};
    return (struct cg_interception){.answer = hook ? answer_for_driver(hook, handle)
                                                   : answer_for_library(library_hook, handle)};
}

BEFORE_SANITIZERS static bool may_be_hooked(const char *symbol)
{
    if (symbol[0] == '_' && symbol[1] == '_')
        symbol += 2;
    return (symbol[0] == 'c' && symbol[1] == 'u') || (symbol[0] == 'n' && (symbol[1] == 'v' || symbol[1] == 'c'));
}

/* Called by dlsym.S. Whoever asks for RTLD_NEXT wants what lies beyond itself, and is never given a hook. */
BEFORE_SANITIZERS struct cg_interception cg_intercept_dlsym(void *handle, const char *symbol, const void *caller)
{
    if (handle == RTLD_NEXT || !symbol || !may_be_hooked(symbol))
        return (struct cg_interception){.next = next_dlsym()};
    return intercept(handle, symbol, caller);
}
