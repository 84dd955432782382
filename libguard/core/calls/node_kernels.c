#include "libguard/core/calls/node_kernels.h"

#include "libguard/core/state/core.h"
#include "libguard/modules/proxies.h"
#include "libguard/modules/twins.h"

void cg_node_use_proxy(CUfunction *function, CUkernel *kernel, CUcontext context)
{
    CUfunction own = *function || !kernel ? *function : (CUfunction)*kernel, proxy = cg_proxy_of(own, context);
    if (proxy == own)
        return;
    *function = proxy;
    if (kernel)
        *kernel = NULL;
}

void cg_node_hide_substitute(CUfunction *function, CUkernel *kernel)
{
    if (!cg_core.has_captured_twin && !cg_proxies_are_expected())
        return;
    CUfunction launched = cg_without_twin(*function);
    *function = cg_without_proxy(launched);
    if (kernel)
        *kernel = *function == launched ? (CUkernel)cg_without_twin((CUfunction)*kernel) : NULL;
}
