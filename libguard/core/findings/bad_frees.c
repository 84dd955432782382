#include "libguard/core/findings/bad_frees.h"

#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/order.h"
#include "libguard/modules/modules.h"

void cg_report_bad_free(const char *api, uint64_t address, cg_stack_id stack, struct cg_buffer buffer)
{
    const struct cg_context *context = cg_context_current();
    bool is_repeat = buffer.known && buffer.address == address && buffer.freed;
    cg_submit(&(struct cg_finding){.kind = is_repeat ? CG_KIND_DOUBLE_FREE : CG_KIND_INVALID_FREE,
                                   .detector = CG_DETECTOR_API,
                                   .space = CG_SPACE_GLOBAL,
                                   .has_address = true,
                                   .address = address,
                                   .device = context ? context->device : -1,
                                   .api = api,
                                   .stack = stack,
                                   .allocation = buffer});
}

static void report_unordered_free(const struct cg_block *block, const struct cg_use *use, bool is_sure,
                                  cg_stack_id stack)
{
    struct cg_finding finding = {
        .severity = is_sure ? CG_SEVERITY_ERROR : CG_SEVERITY_WARNING,
        .kind = CG_KIND_USE_AFTER_FREE,
        .detector = CG_DETECTOR_API,
        .space = CG_SPACE_GLOBAL,
        .device = block->device,
        .api = "cuMemFreeAsync",
        .mangled = use->kernel ? use->kernel->mangled : NULL,
        .library = use->kernel ? use->kernel->library : NULL,
        .stack = use->stack,
        .allocation = cg_block_buffer(block),
        .note = "This work was given the buffer on one stream, and nothing orders the free on another stream after "
                "it. Record an event after the work, and have the freeing stream wait for that event.",
    };
    finding.allocation.freed = true;
    finding.allocation.freed_stack = stack;
    cg_submit(&finding);
}

void cg_check_free_order(struct cg_block *block, struct cg_stream *stream, cg_stack_id stack)
{
    bool may_be_in_use = false;
    cg_order_note_work(stream);
    CG_VECTOR_EACH (use, &block->order.uses) {
        if (cg_order_follows(stream, (struct cg_mark){use->stream, use->tick}))
            continue;
        may_be_in_use = true;
        /* The program may have ordered the two in a way that we can't follow. */
        if (cg_max(use->stream->order.last_signal, use->stream->order.last_pinned_copy) >= use->tick ||
            stream->order.last_opaque_wait >= use->tick)
            continue;
        cg_block_explain_damage(block);
        report_unordered_free(block, use, use->certain, stack);
    }
    cg_order_note_free(block, may_be_in_use);
}
