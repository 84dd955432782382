#include "libguard/report/timeline.h"

#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

#define RED 0xFFFF0000U
#define ORANGE 0xFFFFA500U
#define GREY 0xFF909090U

static nvtxDomainHandle_t _Atomic domain;

bool cg_timeline_start(void)
{
    if (secure_getenv("NVTX_INJECTION64_PATH"))
        domain = nvtxDomainCreateA("cudaguard");
    return secure_getenv("NVTX_INJECTION64_PATH") || secure_getenv("NSYS_PROFILING_SESSION_ID") ||
           secure_getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR");
}

void cg_timeline_stop(void)
{
    domain = NULL;
}

static nvtxEventAttributes_t event_of(const char *text, uint32_t color)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .colorType = NVTX_COLOR_ARGB,
                                   .color = color,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = text};
}

void cg_timeline_mark(const char *text, bool warning)
{
    nvtxEventAttributes_t event = event_of(text, warning ? ORANGE : RED);
    if (domain)
        nvtxDomainMarkEx(domain, &event);
}

void cg_timeline_push(const char *name)
{
    if (!domain)
        return;
    nvtxEventAttributes_t event = event_of(name, GREY);
    nvtxDomainRangePushEx(domain, &event);
}

void cg_timeline_pop(void)
{
    if (domain)
        nvtxDomainRangePop(domain);
}
