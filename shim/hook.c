#include "shim/hook.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/core/heap/quarantine.h"
#include "libguard/report/report.h"
#include "shim/driver_library.h"
#include "shim/lookup.h"
#include "shim/pools/frameworks.h"

#include <dlfcn.h>

__attribute__((constructor)) static void load(void)
{
    cg_runtime_load();
}

/* A process that loads the driver and no more, or finds no GPU, hasn't used CUDA. */
static void start_if_driver_is_up(void)
{
    const struct cg_driver *driver = cg_driver_table();
    CUcontext context;
    if (!driver || driver->cuCtxGetCurrent(&context) != CUDA_SUCCESS)
        return;
    bool is_first = cg_runtime_start(driver);
    if (is_first && !cg_dlsym_is_ours())
        cg_notice(0, "another library's dlsym comes before ours, and may hide the program's CUDA calls; put "
                     "libcudaguard.so first in LD_PRELOAD");
    cg_frameworks_probe();
}

bool cg_enter(void)
{
    if (cg_runtime_enter())
        return true;
    if (!cg_runtime_is_waiting())
        return false;
    start_if_driver_is_up();
    return cg_runtime_enter();
}

void cg_leave(void)
{
    cg_runtime_leave(CUDA_SUCCESS);
}

void cg_leave_with(CUresult result)
{
    cg_runtime_leave(result);
}

bool cg_is_worth_retrying(CUresult result)
{
    return cg_heap_makes_room_after(result);
}

void *cg_hook_real(struct cg_hook *hook)
{
    void *real = hook->real;
    if (real)
        return real;
    /* A library preloaded after us comes before the driver. One opened with RTLD_LOCAL needs its handle. */
    real = cg_real_dlsym(RTLD_NEXT, hook->symbol);
    if (!real)
        real = cg_driver_symbol(hook->symbol);
    (void)dlerror();
    hook->real = real;
    return real;
}
