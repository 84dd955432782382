#include "shim/driver_library.h"

#include "shim/lookup.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

static struct cg_driver table;

static void *driver_handle(void)
{
    /* The reference is never dropped, so that the program's dlclose can't leave us with dead pointers. */
    static void *_Atomic handle;
    if (!handle)
        handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return handle;
}

void *cg_driver_symbol(const char *symbol)
{
    void *handle = driver_handle();
    return handle ? cg_real_dlsym(handle, symbol) : NULL;
}

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *function_or_refusal(const char *symbol)
{
    void *function = cg_driver_symbol(symbol);
    return function ? function : (void *)not_supported;
}

const struct cg_driver *cg_driver_table(void)
{
    static atomic_bool is_filled;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (is_filled)
        return &table;
    if (!driver_handle())
        return NULL;
    /* dlsym takes the loader's lock, which a thread that wants ours may hold, so the lookups come first. */
    const struct cg_driver found = {
#define CG_DRIVER(name, suffix, version) (PFN_##name##_v##version) function_or_refusal(#name #suffix),
#include "libguard/driver/driver.def"
#undef CG_DRIVER
    };
    (void)dlerror();
    pthread_mutex_lock(&lock);
    if (!is_filled)
        table = found;
    is_filled = true;
    pthread_mutex_unlock(&lock);
    return &table;
}
