#include "libguard/core/findings/early_reuse.h"

#include "libguard/core/findings/ended_streams.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/order.h"
#include "libguard/core/state/registry.h"
#include "libguard/modules/modules.h"

/* Each new piece is compared with all of these, so beyond this many a free goes unwatched. */
#define MAX_RIVALS 256U

/* A use of a freed piece on a stream that isn't the piece's own. */
struct rival {
    struct cg_buffer buffer;
    struct cg_use use;
    const struct cg_stream *owner;
};

static struct rival rivals[MAX_RIVALS];
static size_t rival_count;

/* Whether the stream's next work can't overtake the use, or may be ordered after it in a way that we can't follow. */
static bool is_safe_on(const struct cg_stream *stream, const struct cg_use *use)
{
    return use->stream->context != stream->context || use->stream->context->closed ||
           cg_order_follows(stream, (struct cg_mark){use->stream, use->tick}) ||
           use->stream->order.last_signal >= use->tick || stream->order.last_opaque_wait >= use->tick;
}

static bool overlaps(const struct rival *rival, const struct cg_block *piece)
{
    return rival->buffer.address < cg_block_end(piece) && piece->start < rival->buffer.address + rival->buffer.size;
}

void cg_reuse_note_free(const struct cg_block *piece)
{
    CG_VECTOR_EACH (use, &piece->order.uses) {
        if (rival_count == MAX_RIVALS || is_safe_on(piece->stream, use))
            continue;
        rivals[rival_count] = (struct rival){cg_block_buffer(piece), *use, piece->stream};
        rivals[rival_count++].buffer.freed = true;
    }
}

void cg_reuse_note_piece(struct cg_block *piece)
{
    for (size_t index = rival_count; index--;) {
        if (is_safe_on(rivals[index].owner, &rivals[index].use))
            rivals[index] = rivals[--rival_count];
        else if (overlaps(&rivals[index], piece))
            cg_order_note_rival(piece, true);
    }
}

static void report(const struct rival *rival, int device)
{
    const struct cg_kernel *kernel = rival->use.kernel;
    cg_submit(&(struct cg_finding){
        .kind = CG_KIND_USE_AFTER_FREE,
        .detector = CG_DETECTOR_API,
        .space = CG_SPACE_GLOBAL,
        .device = device,
        .mangled = kernel ? kernel->mangled : NULL,
        .library = kernel ? kernel->library : NULL,
        .stack = rival->use.stack,
        .allocation = rival->buffer,
        .note = "This work was given the buffer on another stream than the one that allocated it, and hasn't finished. "
                "The pool has since given that memory to other work, which doesn't wait for it. Keep the buffer until "
                "the streams are joined, or in PyTorch call record_stream."});
}

/* Only the first work on the new piece is judged, since all later work must follow that. */
static void judge_first_use(struct cg_block *piece, const struct cg_stream *stream)
{
    cg_order_note_rival(piece, false);
    for (size_t index = rival_count; index--;) {
        if (!overlaps(&rivals[index], piece) || is_safe_on(stream, &rivals[index].use))
            continue;
        /* The program may know that the other stream has finished, as by polling the result of a copy. */
        cg_streams_query(stream->context);
        if (!is_safe_on(stream, &rivals[index].use)) {
            report(&rivals[index], piece->device);
            cg_block_explain_damage(piece);
        }
        rivals[index] = rivals[--rival_count];
    }
}

void cg_reuse_note_use(uint64_t address, const struct cg_use *use)
{
    const struct cg_context *context = use->stream->context;
    bool may_be_foreign =
        use->stream != context->updates.ordered_stream || context->updates.several_ordered_streams || cg_contexts->next;
    struct cg_block *piece = rival_count || (use->certain && may_be_foreign) ? cg_piece_at(address) : NULL;
    if (!piece || piece->died || address - piece->start >= piece->size || !piece->context ||
        cg_stream_is_own(piece->stream))
        return;
    if (use->certain && use->stream != piece->stream)
        cg_order_note_piece_use(piece, *use);
    if (piece->order.has_rival)
        judge_first_use(piece, use->stream);
}
