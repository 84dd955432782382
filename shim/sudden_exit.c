/* Stands in for _exit, which runs no exit handler, so that a bug just before it is still found. */
#include "libguard/core/calls/runtime.h"
#include "shim/lookup.h"

#include <dlfcn.h>

CG_EXPORT _Noreturn void exit_at_once(int status) __asm__("_exit");
CG_EXPORT _Noreturn void exit_at_once_in_iso_c(int status) __asm__("_Exit");

static void (*next_exit)(int);

/* The lookup is done ahead of time, because dlsym isn't safe in a signal handler or after vfork. */
__attribute__((constructor)) static void find_next_exit(void)
{
    next_exit = (void (*)(int))cg_real_dlsym(RTLD_NEXT, "_exit");
}

void exit_at_once(int status)
{
    cg_runtime_end_suddenly(status);
    /* Another library's constructor may run before ours. */
    if (!next_exit)
        find_next_exit();
    next_exit(status);
    __builtin_unreachable();
}

void exit_at_once_in_iso_c(int status)
{
    exit_at_once(status);
}
