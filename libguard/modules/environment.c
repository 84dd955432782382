#include "libguard/modules/environment.h"

#include "libguard/modules/cache.h"
#include "libguard/modules/ptxas.h"

#include <pthread.h>

const struct cg_driver *cg_modules_driver;
const struct cg_options *cg_modules_options;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void cg_modules_init(const struct cg_driver *driver, const struct cg_options *options)
{
    cg_modules_driver = driver;
    cg_modules_options = options;
    if (!options->access_checks)
        return;
    cg_ptxas_init(options);
    cg_cache_open(options->cache_dir, CG_CACHE_LIMIT);
}

CUcontext cg_modules_current_context(void)
{
    CUcontext context;
    return cg_modules_driver->cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : NULL;
}

void cg_modules_lock(void)
{
    pthread_mutex_lock(&lock);
}

void cg_modules_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
