#include "libguard/core/heap/outlines.h"

#include "libguard/core/mirror/table.h"
#include "libguard/core/state/registry.h"

void cg_outlines_forget(uint64_t start, uint64_t end)
{
    for (struct cg_block *outline; (outline = cg_outline_from(start)) && outline->low < end;) {
        cg_tables_note_change(outline->low, outline->high, NULL);
        cg_registry_remove(outline);
        cg_block_destroy(outline);
    }
}

static struct cg_placement around_both(struct cg_placement a, const struct cg_block *b)
{
    uint64_t start = cg_min(a.start, b->start), end = cg_max(a.start + a.size, cg_block_end(b));
    struct cg_placement both = cg_placement_exact(start, end - start);
    both.low = cg_min(a.low, b->low);
    both.high = cg_max(a.high, b->high);
    return both;
}

void cg_outline_add(struct cg_block *segment, struct cg_placement object, cg_stack_id stack)
{
    struct cg_block *first = cg_outline_from(object.low);
    if (segment->pool.has_lost_object)
        return;
    if (first && first->low <= object.low && object.high <= first->high &&
        cg_range_holds(first->start, first->size, object.start, object.size)) {
        first->pool.has_had_pieces |= first->size != object.size;
        return;
    }
    struct cg_placement whole = object;
    whole.before = whole.after = 0;
    bool has_merged = false;
    for (const struct cg_block *old = first; old && old->low < object.high; old = cg_outline_from(old->high)) {
        whole = around_both(whole, old);
        has_merged = true;
    }
    struct cg_block *outline = cg_block_new(CG_BLOCK_OUTLINE, whole, NULL, has_merged ? 0 : stack);
    if (!outline) {
        segment->pool.has_lost_object = true;
        cg_outlines_forget(segment->low, segment->high);
        return;
    }
    cg_outlines_forget(whole.low, whole.high);
    outline->pool.has_had_pieces = has_merged;
    cg_registry_insert(outline);
    cg_tables_note_change(whole.low, whole.high, NULL);
}
