#include "libguard/support/prefault.h"

#include "libguard/support/basics.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define LOOKAHEAD 32U

void cg_prefault_ahead(struct cg_prefault *array, size_t used)
{
    size_t wanted = used < array->size / LOOKAHEAD ? used * LOOKAHEAD : array->size;
    if (wanted <= array->mapped)
        return;
    uintptr_t start = (uintptr_t)array->start;
    uintptr_t first = cg_round_down(start + array->mapped, (uintptr_t)sysconf(_SC_PAGESIZE));
    /* Before Linux 5.14 this fails, and each page comes when it is written. */
    (void)madvise((void *)first, start + wanted - first, MADV_POPULATE_WRITE);
    array->mapped = wanted;
}
