/*
 * Texture objects that read from one of our buffers. The hardware keeps a fetch inside the texture, so what can go
 * wrong is that the buffer is freed. Checked kernels then find a mark for the texture's handle in device memory.
 */
#pragma once

#include "libguard/core/state/context.h"
#include "libguard/core/state/history.h"

/* `block` is NULL for a texture of any other memory. The driver reuses handles, so this replaces an earlier texture. */
void cg_texture_bind(struct cg_context *context, CUtexObject handle, struct cg_block *block);
/* Marks the textures of a block that was just freed, in the order of its stream. */
void cg_textures_note_free(const struct cg_block *block);
/* The buffer of the texture if that is freed, or else NULL. */
const struct cg_past_block *cg_texture_freed_buffer(const struct cg_context *context, CUtexObject handle);
/* Where the marks are. 0 when out of memory. Call this with the context current. */
uint64_t cg_texture_marks(struct cg_context *context);
