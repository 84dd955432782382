/* Another tool's preload. It forwards dlsym straight to glibc, and says which of the driver's names it saw. */
#include "libguard/support/basics.h"

#include <dlfcn.h>
#include <stdio.h>

#ifdef __aarch64__
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#define OLDEST_GLIBC "GLIBC_2.2.5"
#endif

/* Sanitizers call it before they are ready. */
CG_EXPORT __attribute__((no_sanitize("address", "thread", "undefined"))) void *dlsym(void *handle, const char *name)
{
    void *(*versioned)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
    if (name[0] == 'c' && name[1] == 'u')
        printf("%s\n", name);
    return versioned(handle, name);
}
