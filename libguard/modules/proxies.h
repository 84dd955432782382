/*
 * A framework's cubin may have thousands of kernels, of which a program launches a few. So a large one is loaded as it
 * is. When a kernel is first needed in a context, a patched copy of it alone is loaded there, as a module of its own.
 * That "proxy" is launched in the kernel's place, and the program must never be given its handle. Thread-safe.
 */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* The loading code calls this once any module is to get proxies. Until then the other functions return at once. */
void cg_proxies_expect(void);
bool cg_proxies_are_expected(void);

/* The proxy of a CUfunction or a CUkernel, or `function` itself if it has none. The first call may wait for the GPU, as
 * the driver's own loading of a kernel does. A CUkernel's is for `context` or, if that is NULL, the current one. */
CUfunction cg_proxy_of(CUfunction function, CUcontext context);
/* The program's own kernel if this is a proxy, and else `function`. */
CUfunction cg_without_proxy(CUfunction function);
/* The program has set an attribute of the kernel, which its proxies must take over. */
void cg_proxies_note_setting(CUfunction function);
/* The program is about to unload this CUmodule or CUlibrary. */
void cg_proxies_unload(const void *handle);
