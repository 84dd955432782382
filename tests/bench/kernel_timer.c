/* Adds up the GPU time of a program's kernels, for outside.py. The driver loads it through CUDA_INJECTION64_PATH.
 *
 * Each batch of CUPTI's records appends a line to the file that KERNEL_TIMER_FILE names: the count and nanoseconds of
 * all kernels, the same for cudaguard's own, and the count of kernels whose time was lost. Writing batch by batch
 * leaves no total that depends on the order of exit handlers. */

/* The linter reads this file even where the toolkit has no CUPTI. */
#if __has_include(<cupti.h>)

#include <cupti.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCH_BYTES (1 << 20)
#define OWN_PREFIX "cudaguard_"

typedef struct {
    uint64_t count, ns;
} Total;

static void require(CUptiResult result, const char *step)
{
    if (result == CUPTI_SUCCESS)
        return;
    fprintf(stderr, "kernel_timer: CUPTI error %d while %s\n", (int)result, step);
    _Exit(EXIT_FAILURE);
}

static void CUPTIAPI lend_batch(uint8_t **batch, size_t *size, size_t *most_records)
{
    *batch = calloc(1, BATCH_BYTES);
    *size = *batch ? BATCH_BYTES : 0;
    *most_records = 0; /* As many as fit. */
}

static void add(Total *total, uint64_t ns)
{
    total->count++;
    total->ns += ns;
}

static void CUPTIAPI read_batch(CUcontext context, uint32_t stream, uint8_t *batch, size_t size, size_t used)
{
    (void)size;
    Total all = {0}, own = {0};
    size_t lost = 0;
    (void)cuptiActivityGetNumDroppedRecords(context, stream, &lost);
    CUpti_Activity *record = NULL;
    while (used && cuptiActivityGetNextRecord(batch, used, &record) == CUPTI_SUCCESS) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            continue;
        /* CUDA 12 and 13 both declare this version of the record, and the next one only adds to its end. */
        const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
        if (!kernel->start || kernel->end < kernel->start) {
            lost++;
            continue;
        }
        add(&all, kernel->end - kernel->start);
        if (kernel->name && !strncmp(kernel->name, OWN_PREFIX, strlen(OWN_PREFIX)))
            add(&own, kernel->end - kernel->start);
    }
    free(batch);

    const char *path = getenv("KERNEL_TIMER_FILE");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file)
        return;
    fprintf(file, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %zu\n", all.count, all.ns, own.count, own.ns, lost);
    fclose(file);
}

/* A reset destroys the context, whose memory holds the kernels' timestamps. */
static void CUPTIAPI flush_before_reset(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                        const void *data)
{
    (void)unused;
    const CUpti_CallbackData *call = data;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && id == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020 &&
        call->callbackSite == CUPTI_API_ENTER)
        (void)cuptiActivityFlushAll(0);
}

static void flush_at_exit(void)
{
    (void)cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* The driver calls this while it starts up, and takes 1 for success. */
__attribute__((visibility("default"))) int InitializeInjection(void)
{
    static CUpti_SubscriberHandle subscriber;
    if (subscriber)
        return 1;
    require(cuptiSubscribe(&subscriber, flush_before_reset, NULL), "subscribing");
    require(
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020),
        "asking to hear of resets");
    require(cuptiActivityRegisterCallbacks(lend_batch, read_batch), "offering buffers");
    require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "enabling kernel records");
    /* Registered after CUPTI has started, so it runs before CUPTI's own exit handlers. */
    (void)atexit(flush_at_exit);
    return 1;
}

#endif
