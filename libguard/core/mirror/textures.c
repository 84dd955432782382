#include "libguard/core/mirror/textures.h"

#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"

uint64_t cg_texture_marks(struct cg_context *context)
{
    if (!context->textures.marks)
        context->textures.marks = cg_context_take_memory(context, CG_TEXTURE_SLOTS);
    return context->textures.marks;
}

static void mark(struct cg_stream *stream, CUtexObject handle, bool is_dead)
{
    struct cg_context *context = stream->context;
    CG_ON_STREAM(stream);
    if (!cg_context_works(context) || !cg_texture_marks(context))
        return;
    cg_stream_catch_up(stream);
    CUresult result = cg_core.driver->cuMemsetD8Async(context->textures.marks + handle % CG_TEXTURE_SLOTS, is_dead, 1,
                                                      stream->handle);
    cg_context_expect(context, result, "marking a texture");
    cg_note_own_work(stream);
}

void cg_texture_bind(struct cg_context *context, CUtexObject handle, struct cg_block *block)
{
    struct cg_past_block *buffer = cg_map_remove(&context->textures.buffers, handle);
    if (buffer && buffer->died)
        mark(context->own, handle, false);
    if (!block || (!buffer && !(buffer = malloc(sizeof *buffer))) ||
        !cg_map_put(&context->textures.buffers, handle, buffer)) {
        free(buffer);
        return;
    }
    *buffer = cg_block_as_past(block);
    block->canaries.has_textures = true;
    if (block->died)
        mark(context->own, handle, true);
}

void cg_textures_note_free(const struct cg_block *block)
{
    if (!block->canaries.has_textures || !block->context)
        return;
    size_t cursor = 0;
    for (const struct cg_map_entry *entry; (entry = cg_map_next(&block->context->textures.buffers, &cursor));) {
        struct cg_past_block *buffer = entry->value;
        if (buffer->serial == block->serial) {
            *buffer = cg_block_as_past(block);
            mark(block->stream, entry->key, true);
        }
    }
}

const struct cg_past_block *cg_texture_freed_buffer(const struct cg_context *context, CUtexObject handle)
{
    const struct cg_past_block *buffer = handle ? cg_map_get(&context->textures.buffers, handle) : NULL;
    return buffer && buffer->died ? buffer : NULL;
}
