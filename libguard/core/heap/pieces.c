#include "libguard/core/heap/pieces.h"

#include "libguard/core/findings/early_reuse.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/heap/fence.h"
#include "libguard/core/heap/layout.h"
#include "libguard/core/heap/outlines.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/graph_objects.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"
#include "libguard/core/state/streams.h"

#include <string.h>

uint64_t cg_piece_padding(uint64_t size)
{
    /* A framework makes and frees objects at every launch, so each one's guard must fit one entry of the zone list. */
    uint64_t padding = cg_padding_after(size);
    return cg_core.options.padding == CG_PADDING_AUTO ? cg_min(padding, CG_ZONE_LIMIT - CG_GRANULE) : padding;
}

/* A framework may call on a thread that has no context, so the pool's is made current, unless a green one of it is. */
static struct cg_stream *stream_in(struct cg_context *context, CUstream handle)
{
    CUcontext current = NULL;
    cg_core.driver->cuCtxGetCurrent(&current);
    struct cg_stream *known = current == context->handle ? cg_stream_find(context->legacy, handle) : NULL;
    if (known)
        return known;
    const struct cg_stream *green = cg_green_legacy_stream(current);
    CG_SCOPE = cg_context_enter_as_program(green && green->context == context ? NULL : context);
    return cg_stream_of(handle);
}

static struct cg_stream *stream_for(const struct cg_piece *piece, struct cg_block *segment)
{
    struct cg_context *context = segment->context ? segment->context : cg_context_current();
    if (!context)
        return NULL;
    return piece->order == CG_PIECE_AT_ONCE ? context->own : stream_in(context, piece->stream);
}

/* A graph replay reuses this segment without calling the pool, so the table can't keep its pieces' bounds. */
static void give_to_graphs(struct cg_block *segment)
{
    if (segment->pool.replayed)
        return;
    segment->pool.replayed = true;
    cg_outlines_forget(segment->low, segment->high);
    CG_VECTOR(struct cg_block *) objects = {0};
    for (struct cg_block *piece = cg_piece_from(segment->low); piece && piece->low < segment->high;
         piece = cg_piece_from(piece->high)) {
        /* Its guard zones are verified on our own stream, which may get there before they have been written. */
        struct cg_mark written = piece->canaries.written_by;
        if (written.stream && !cg_stream_is_own(written.stream) && written.stream->progress.done < written.tick)
            cg_block_explain_damage(piece);
        if (!piece->died)
            cg_outline_add(segment, cg_block_placement(piece), piece->stack);
        struct cg_block *object = !piece->died && cg_vector_reserve(&objects, 1) ? cg_block_copy(piece) : NULL;
        if (object) {
            object->pool.is_temporary = piece->pool.is_temporary;
            objects.items[objects.count++] = object;
        }
    }
    cg_pieces_verify_and_retire(segment->low, segment->high);
    CG_VECTOR_EACH (object, &objects)
        cg_graph_object_add(*object);
    cg_vector_free(&objects);
}

static bool add(const struct cg_piece *piece, cg_stack_id stack)
{
    uint64_t low = piece->address - piece->room_before, span = piece->room_before + piece->size + piece->room_after;
    struct cg_block *segment = cg_allocation_at(piece->address);
    if (!segment || segment->died || !span || span < piece->size ||
        cg_max(piece->room_before, piece->room_after) > INT32_MAX ||
        !cg_range_holds(segment->start, segment->size, low, span))
        return false;
    /* A graph may have the bounds of the whole segment. */
    if (segment->is_in_graph && !segment->pool.has_had_pieces)
        cg_core.last_free = cg_next_tick();
    cg_core.has_unpadded_pieces |= !piece->room_after;
    struct cg_stream *stream = stream_for(piece, segment);
    bool is_capturing = stream && cg_stream_is_capturing(stream);
    if (is_capturing)
        give_to_graphs(segment);
    bool has_canaries =
        stream && !piece->no_canaries && (segment->kind != CG_BLOCK_MANAGED || stream->context->checks_managed_memory);
    struct cg_placement placement = cg_placement_exact(piece->address, piece->size);
    placement.low = low;
    placement.high = low + span;
    placement.before = has_canaries ? (uint32_t)piece->room_before : 0;
    placement.after = has_canaries ? (uint32_t)piece->room_after : 0;
    struct cg_block *block =
        stream ? cg_block_new(CG_BLOCK_PIECE, placement, segment->pool.replayed ? NULL : stream->context, stack) : NULL;
    if (segment->pool.replayed)
        cg_outline_add(segment, placement, stack);
    if (!block || segment->pool.replayed)
        cg_pieces_retire(low, low + span);
    if (!block)
        return false;
    block->pool.is_temporary = piece->is_temporary || is_capturing;
    if (segment->pool.replayed) {
        cg_core.buffers_not_filled += cg_core.options.init_check && piece->is_unwritten;
        cg_graph_object_add(block);
        return true;
    }
    block->pool.peers_write = piece->peers_write;
    segment->pool.has_had_pieces = stream->has_pieces = true;
    cg_block_set_stream(block, stream);
    cg_block_add(block);
    cg_reuse_note_piece(block);
    if (has_canaries)
        cg_block_hand_out(block, piece->is_unwritten);
    return true;
}

bool cg_piece_add(const struct cg_piece *piece)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    return add(piece, stack);
}

static void refuse_packed(struct cg_block *segment)
{
    segment->pool.refuses_packed = true;
    for (struct cg_block *piece = cg_piece_from(segment->low), *next; piece && piece->low < segment->high;
         piece = next) {
        next = cg_piece_from(piece->high);
        if (piece->pool.is_packed)
            cg_block_retire(piece);
    }
}

/* Returns the block that has the object's bounds, if one does. */
static struct cg_block *add_packed(struct cg_piece piece, uint64_t alignment, cg_stack_id stack)
{
    struct cg_block *segment = cg_allocation_at(piece.address);
    if (!segment || segment->died || segment->pool.refuses_packed || segment->pool.replayed ||
        !cg_range_holds(segment->start, segment->size, piece.address, piece.size))
        return NULL;
    if (piece.size == segment->size && !segment->pool.is_packed)
        return segment;
    uint64_t end = piece.address + piece.size;
    piece.room_after = cg_min(cg_round_up(end, alignment), cg_block_end(segment)) - end;
    piece.no_canaries = true;
    const struct cg_block *next = cg_piece_from(piece.address);
    struct cg_stream *stream = stream_for(&piece, segment);
    if (piece.address % alignment || (next && next->low < end + piece.room_after) ||
        (stream && cg_stream_is_capturing(stream))) {
        refuse_packed(segment);
        return NULL;
    }
    struct cg_block *block = add(&piece, stack) ? cg_piece_at(piece.address) : NULL;
    if (block)
        block->pool.is_packed = segment->pool.is_packed = true;
    return block;
}

void cg_piece_add_packed(struct cg_piece piece, uint64_t alignment, const char *name)
{
    if (!piece.size || !alignment || !cg_may_be_known(piece.address))
        return;
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_block *block = add_packed(piece, alignment, stack);
    if (block && !block->name && name && *name)
        block->name = strdup(name);
}

void cg_piece_drop_packed(uint64_t address)
{
    CG_LOCK_BLOCK();
    struct cg_block *piece = cg_piece_at(address);
    if (piece && piece->start == address && piece->pool.is_packed)
        cg_block_retire(piece);
}

/* A framework may free an object while a kernel on another stream still has it, and make the reuse wait. */
static bool other_streams_may_use(const struct cg_block *piece)
{
    CG_VECTOR_EACH (stream, &piece->context->streams)
        if (*stream != piece->stream && (*stream)->progress.last_kernel > cg_max((*stream)->progress.done, piece->born))
            return true;
    return false;
}

static void check_at_once(struct cg_context *context)
{
    cg_backlog_flush(context->own);
    cg_own_stream_wait(context);
}

bool cg_piece_release(uint64_t address)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_block *piece = cg_piece_at(address);
    bool found = piece && piece->start == address && !piece->died;
    if (found) {
        struct cg_context *context = piece->context;
        bool is_at_once = cg_stream_is_own(piece->stream), has_guards = piece->canaries.written == CG_IN_GUARDS;
        piece->freed_stack = stack;
        cg_reuse_note_free(piece);
        if (!is_at_once && other_streams_may_use(piece))
            cg_block_retire(piece);
        else
            cg_block_mark_freed(piece, stack, CG_NO_CANARIES);
        if (is_at_once && has_guards)
            check_at_once(context);
    }
    struct cg_block *object = found ? NULL : cg_graph_object_at(address);
    if (object) {
        object->freed_stack = stack;
        cg_graph_objects_retire(object->low, object->high);
    }
    return found || object;
}

void cg_piece_forget(uint64_t address, uint64_t size, CUstream handle)
{
    CG_LOCK_BLOCK();
    struct cg_block *segment = cg_allocation_at(address);
    if (segment && segment->context && cg_core.open_captures) {
        const struct cg_stream *stream = stream_in(segment->context, handle);
        if (stream && stream != stream->legacy && cg_stream_is_capturing(stream))
            give_to_graphs(segment);
    }
    if (segment)
        segment->pool.has_unseen_object = true;
    if (segment && segment->pool.replayed && size)
        cg_outline_add(segment, cg_placement_exact(address, size), 0);
    cg_pieces_retire(address, address + size);
}

void cg_piece_wait_for_canaries(void)
{
    CG_LOCK_BLOCK();
    for (struct cg_context *context = cg_contexts; context; context = context->next)
        check_at_once(context);
}

uint64_t cg_piece_fenced_alloc(uint64_t size, CUstream handle)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_stream *stream = cg_stream_of(handle);
    struct cg_block *block = stream ? cg_fence_allocate(stream, size, stack) : NULL;
    uint64_t address = block ? block->start : 0;
    if (block) {
        stream->has_pieces = block->pool.framework_owned = true;
        cg_block_hand_out(block, true);
    }
    return address;
}

void cg_piece_fenced_free(uint64_t address)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_block *block = cg_allocation_at(address);
    if (block && block->kind == CG_BLOCK_FENCE && !block->died) {
        cg_order_note_free(block, other_streams_may_use(block));
        cg_fence_free_in_order(block, stack);
    }
}
