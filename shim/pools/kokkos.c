/* Each view is an allocation from the driver that starts with a header. In device memory Kokkos copies that there, with
 * the label, and we recognise the copy. Its tools interface reports the other views too, but the user must choose us
 * for that: it has room for one tool, and loading one clears the callbacks that the program has set. */
#include "shim/pools/kokkos.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/core/heap/headers.h"
#include "shim/hook.h"
#include "shim/lookup.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* These mirror Kokkos::Impl::SharedAllocationHeader, and the start of SharedAllocationRecord. */
struct header {
    uint64_t record;
    char label[120];
};

struct record {
    uint64_t vtable, allocation, size;
};

/* Returns how many bytes could be read. Until the copy is known to be Kokkos's, any word may be a bad pointer. */
static size_t peek(uint64_t address, void *bytes, size_t size)
{
    int saved_errno = errno;
    ssize_t got = process_vm_readv(getpid(), &(struct iovec){bytes, size}, 1,
                                   &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0);
    errno = saved_errno;
    return got > 0 ? (size_t)got : 0;
}

#define READ(address, object) (peek(address, object, sizeof *(object)) == sizeof *(object))

/* A class's type_info lies before its vtable, and has the mangled name in its second word. */
static bool is_kokkos_record(const struct record *record)
{
    uint64_t type_info, name;
    char text[64] = "";
    return READ(record->vtable - sizeof(void *), &type_info) && READ(type_info + sizeof(void *), &name) &&
           peek(name, text, sizeof text - 1) && strstr(text, "6Kokkos4Impl") && strstr(text, "SharedAllocationRecord");
}

void cg_kokkos_note_transfer(const struct cg_transfer *transfer)
{
    if (transfer->span_count != 2)
        return;
    const struct cg_span *from = transfer->spans, *to = from + 1;
    struct header header;
    struct record record;
    if (from->size != sizeof header || to->size != sizeof header || from->on_device ||
        !cg_runtime_options()->framework_pools || !cg_buffer_may_get_header(to->address, sizeof header))
        return;
    if (!READ(from->address, &header) || !READ(header.record, &record) || record.allocation != to->address ||
        !is_kokkos_record(&record))
        return;
    header.label[sizeof header.label - 1] = '\0';
    cg_buffer_set_header(record.allocation, record.size, sizeof header, header.label);
}

struct space {
    char name[64];
};

CG_EXPORT void kokkosp_allocate_data(struct space space, const char *label, const void *allocation, uint64_t size);

/* For a view, Kokkos reports the start of its header, and a size that leaves the header out. */
void kokkosp_allocate_data(struct space space, const char *label, const void *allocation, uint64_t size)
{
    if (label && cg_enter()) {
        if (cg_runtime_options()->framework_pools)
            cg_buffer_set_header((uintptr_t)allocation, sizeof(struct header) + size, sizeof(struct header), label);
        cg_leave();
    }
    /* Another tool's calls of its own function of this name reach ours. */
    __typeof__(kokkosp_allocate_data) *next = cg_real_dlsym(RTLD_NEXT, "kokkosp_allocate_data");
    if (next)
        next(space, label, allocation, size);
    else
        (void)dlerror();
}
