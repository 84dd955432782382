/* All that a launch needs to know of the program's handle, remembered in one place: a framework evicts the tables of
 * handles, proxies and twins from the CPU's cache between its launches. Thread-safe. */
#pragma once

#include "libguard/modules/modules.h"

struct cg_launchable {
    CUfunction function;      /* its proxy, or else the handle itself */
    CUfunction twin;          /* of that, or NULL */
    struct cg_kernel *kernel; /* as cg_kernel_of(function) */
};

/* The first call may wait for the GPU, as cg_proxy_of and cg_twin_of do. */
struct cg_launchable cg_launchable_of(CUfunction own, CUstream stream);
