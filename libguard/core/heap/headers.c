#include "libguard/core/heap/headers.h"

#include "libguard/core/mirror/table.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

#include <string.h>

void cg_buffer_set_header(uint64_t address, uint64_t size, uint32_t header, const char *name)
{
    CG_LOCK_BLOCK();
    struct cg_block *block = cg_allocation_at(address);
    if (!block || block->died || block->start != address || block->size != size || size < header || block->header)
        return;
    if (!block->name && *name)
        block->name = strdup(name);
    /* Empty bounds would pass for a freed buffer's. */
    if (size == header)
        return;
    block->header = header;
    /* Once its stream has passed the allocation, any other may use it without waiting for that stream again. */
    bool is_pending = block->stream && cg_stream_is_busy(block->stream);
    cg_tables_note_change(block->low, block->high, is_pending ? block->stream : NULL);
}
