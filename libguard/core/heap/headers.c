#include "libguard/core/heap/headers.h"

#include "libguard/core/mirror/table.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

#include <string.h>

static struct cg_block *block_for(uint64_t address, uint32_t header)
{
    struct cg_block *block = cg_allocation_at(address);
    return block && !block->died && block->start == address && block->size >= header && !block->header ? block : NULL;
}

bool cg_buffer_may_get_header(uint64_t address, uint32_t header)
{
    CG_LOCK_BLOCK();
    return block_for(address, header);
}

void cg_buffer_set_header(uint64_t address, uint64_t size, uint32_t header, const char *name)
{
    CG_LOCK_BLOCK();
    struct cg_block *block = block_for(address, header);
    if (!block || block->size != size)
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
