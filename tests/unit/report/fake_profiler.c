/* Attaches to NVTX as a profiler does, and writes each call to the file "timeline". */
#include "libguard/support/basics.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static FILE *timeline;

static nvtxDomainHandle_t create_domain(const char *name)
{
    fprintf(timeline, "domain %s\n", name);
    return (nvtxDomainHandle_t)timeline;
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    fprintf((FILE *)domain, "mark %x %s\n", event->color, event->message.ascii);
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    return fprintf((FILE *)domain, "push %s\n", event->message.ascii);
}

static int pop(nvtxDomainHandle_t domain)
{
    return fprintf((FILE *)domain, "pop\n");
}

CG_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    timeline = fopen("timeline", "we");
    if (!timeline || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size))
        return 0;
    setvbuf(timeline, NULL, _IONBF, 0);
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainMarkEx] = (NvtxFunctionPointer)mark;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
