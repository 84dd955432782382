#include "libguard/modules/launchables.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/handles.h"
#include "libguard/modules/proxies.h"
#include "libguard/modules/twins.h"

#define ENTRY_BITS 9

struct entry {
    _Alignas(CG_CACHE_LINE) CUfunction own;
    CUcontext context;
    uint64_t era;
    struct cg_launchable launchable;
};

/* Under the modules' lock. */
static struct entry entries[1U << ENTRY_BITS];

/* A CUkernel has a proxy for each context. */
static CUcontext context_of(CUstream stream)
{
    if (!cg_proxies_are_expected())
        return NULL;
    if (cg_is_default_stream(stream))
        return cg_modules_current_context();
    CUcontext context;
    return cg_modules_driver->cuStreamGetCtx(stream, &context) == CUDA_SUCCESS ? context : NULL;
}

struct cg_launchable cg_launchable_of(CUfunction own, CUstream stream)
{
    struct entry *entry = &entries[cg_mix((uintptr_t)own) >> (64 - ENTRY_BITS)];
    CUcontext context = context_of(stream);
    cg_modules_lock();
    uint64_t era = cg_handles_era;
    struct cg_launchable found = entry->launchable;
    bool is_known = entry->own == own && entry->context == context && entry->era == era;
    cg_modules_unlock();
    if (is_known)
        return found;

    found.function = cg_proxy_of(own, context);
    found.kernel = cg_kernel_of(found.function);
    bool has_twin = found.kernel && found.kernel->twin;
    found.twin = has_twin ? cg_twin_of(found.function) : NULL;
    cg_modules_lock();
    if (found.kernel && has_twin == (found.twin != NULL))
        *entry = (struct entry){own, context, era, found};
    cg_modules_unlock();
    return found;
}
