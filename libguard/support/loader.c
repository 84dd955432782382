#include "libguard/support/loader.h"

#include <link.h>

static int read_counts(struct dl_phdr_info *info, size_t size, void *counts)
{
    (void)size;
    *(struct cg_loader_counts *)counts = (struct cg_loader_counts){info->dlpi_adds, info->dlpi_subs};
    return 1;
}

struct cg_loader_counts cg_loader_counts(void)
{
    struct cg_loader_counts counts = {0};
    dl_iterate_phdr(read_counts, &counts);
    return counts;
}
