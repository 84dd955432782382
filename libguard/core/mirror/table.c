#include "libguard/core/mirror/table.h"

#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"

/* A 2 MiB page with several owners gets a leaf of cells, as coarse as the boundaries between them allow. */
static const unsigned cell_shifts[CG_LEAF_SIZES] = {16, 9, 4};
#define USUAL_LEAF 1U
#define FINEST_LEAF 2U
/* Each takes 2.5 MiB. Beyond these, objects that share a 512-byte cell go unchecked. */
#define MAX_FINEST_LEAVES 64U
/* One warp writes an op's cells, so long runs are shared out. */
#define LONGEST_RUN 1024U
#define RECENT_RANGE_BITS 9
#define NO_SLOT UINT32_MAX

static const struct cg_range no_slots = {NO_SLOT, 0};
static const struct cg_bounds unknown = {0, 0}, open_memory = {CG_NULL_PAGE_END, CG_OPEN_END};

struct leaf {
    struct cg_link spare;
    uint64_t cells;            /* followed by their versions */
    unsigned size;             /* index into cell_shifts */
    struct cg_mark written_by; /* the last writer of all its cells and its page's entry */
};

/* One update in progress. */
struct update {
    struct cg_stream *stream;
    struct cg_table *table;
    struct cg_op pages;      /* a run of equal page entries that may still grow */
    struct cg_range cleared; /* takes in the slots that it has given up */
};

void cg_table_open(struct cg_context *context)
{
    struct cg_table *table = &context->table;
    table->tags = calloc(CG_PAGE_SLOTS, sizeof *table->tags);
    if (table->tags)
        table->pages =
            cg_context_take_memory(context, CG_PAGE_SLOTS * (sizeof(struct cg_bounds) + sizeof(struct cg_page_label)));
    table->labels = table->pages + CG_PAGE_SLOTS * sizeof(struct cg_bounds);
}

void cg_table_close(struct cg_table *table)
{
    for (unsigned size = 0; size < CG_LEAF_SIZES; size++)
        for (struct cg_link *link = table->spare_leaves[size].first, *next; link; link = next) {
            next = link->next;
            free(CG_ITEM_OF(link, struct leaf, spare));
        }
    cg_map_free_with_values(&table->leaves);
    free(table->tags);
    *table = (struct cg_table){0};
}

static int by_start(const void *left, const void *right)
{
    const struct cg_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void merge_stale_ranges(struct cg_stream *stream)
{
    struct cg_range *ranges = stream->backlog.stale.items;
    if (stream->backlog.stale.count < 2)
        return;
    qsort(ranges, stream->backlog.stale.count, sizeof *ranges, by_start);
    size_t last = 0;
    for (size_t index = 1; index < stream->backlog.stale.count; index++) {
        if (ranges[index].start <= ranges[last].end)
            ranges[last].end = cg_max(ranges[last].end, ranges[index].end);
        else
            ranges[++last] = ranges[index];
    }
    stream->backlog.stale.count = last + 1;
}

static void note_stale(struct cg_stream *stream, uint64_t start, uint64_t end)
{
    /* A framework changes the same few ranges again and again. This has the last place of each in some stream's list.
     */
    static uint32_t places[1U << RECENT_RANGE_BITS];
    uint32_t *place = &places[cg_mix(start) >> (64 - RECENT_RANGE_BITS)];
    stream->context->updates.has_backlog = true;
    if (*place < stream->backlog.stale.count && stream->backlog.stale.items[*place].start == start) {
        stream->backlog.stale.items[*place].end = cg_max(stream->backlog.stale.items[*place].end, end);
        return;
    }
    /* A program may allocate and free for ever without a launch. */
    if (stream->backlog.stale.count == stream->backlog.stale.capacity) {
        merge_stale_ranges(stream);
        (void)cg_vector_reserve(&stream->backlog.stale, stream->backlog.stale.count);
    }
    *place = (uint32_t)stream->backlog.stale.count;
    if (!cg_vector_push(&stream->backlog.stale, (struct cg_range){start, end}))
        cg_context_expect(stream->context, CUDA_ERROR_OUT_OF_MEMORY, "keeping the table");
}

void cg_table_move_changes(struct cg_stream *from, struct cg_stream *to)
{
    CG_VECTOR_EACH (range, &from->backlog.stale)
        note_stale(to, range->start, range->end);
    from->backlog.stale.count = 0;
}

void cg_tables_note_change(uint64_t start, uint64_t end, struct cg_stream *stream)
{
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        bool follows = stream && stream->context == context && !stream->destroyed;
        if (context->table.in_use && cg_context_works(context))
            note_stale(follows ? stream : context->own, start, end);
    }
}

/* Until a freeing stream is known to have reached the free, only that stream may put it into the table. */
static void note_earlier_free(const struct cg_block *block)
{
    if (block->died)
        cg_tables_note_change(block->low, block->high, block->stream);
}

bool cg_table_use(struct cg_context *context)
{
    if (context->table.pages && !context->table.in_use) {
        context->table.in_use = true;
        for (struct cg_block *block = cg_allocation_from(0); block; block = cg_allocation_from(block->high)) {
            note_stale(context->own, block->low, block->high);
            note_earlier_free(block);
        }
        for (struct cg_block *piece = cg_piece_from(0); piece; piece = cg_piece_from(piece->high))
            note_earlier_free(piece);
    }
    return context->table.in_use;
}

static struct cg_bounds bounds_of(const struct update *update, const struct cg_block *block)
{
    if (!block)
        return unknown;
    /* A free that another stream has yet to reach hasn't happened. */
    const struct cg_stream *stream = block->stream;
    bool free_is_pending = stream && stream != update->stream && !cg_stream_is_own(stream) && block->died &&
                           !cg_block_free_is_reached(block);
    /* A framework may free an object that another stream still has. */
    free_is_pending |= block->pool.framework_owned && block->order.may_be_in_use;
    free_is_pending |= cg_block_awaits_foreign_free(block);
    uint64_t start = cg_block_data(block);
    return (struct cg_bounds){start, block->died && !free_is_pending ? start : cg_block_end(block)};
}

static uint32_t slot_of(const struct cg_table *table, uint32_t tag, bool may_take)
{
    uint32_t free_slot = NO_SLOT;
    for (uint32_t way = CG_PAGE_WAYS; way--;) {
        uint32_t slot = (tag - 1 + way * CG_WAY_STRIDE) % CG_PAGE_SLOTS;
        if (table->tags[slot] == tag)
            return slot;
        if (may_take && !table->tags[slot])
            free_slot = slot;
    }
    return free_slot;
}

static void end_page_run(struct update *update)
{
    if (update->pages.count)
        cg_batch_add(update->stream, update->pages);
    update->pages.count = 0;
}

static void set_page(struct update *update, uint64_t page, struct cg_bounds entry)
{
    struct cg_table *table = update->table;
    uint32_t slot = slot_of(table, (uint32_t)page + 1, entry.start != 0);
    if (slot == NO_SLOT)
        return;
    /* The ops of one batch come in no order, so a slot can't be given up and taken again in the same. */
    if (slot >= update->cleared.start && slot < update->cleared.end) {
        end_page_run(update);
        cg_batch_end(update->stream);
        update->cleared = no_slots;
    }
    if (!entry.start)
        update->cleared =
            (struct cg_range){cg_min(update->cleared.start, slot), cg_max(update->cleared.end, slot + 1U)};
    uint32_t tag = table->tags[slot] = entry.start ? (uint32_t)page + 1 : 0;
    uint64_t target = table->pages + slot * sizeof(struct cg_bounds);
    struct cg_op *run = &update->pages;
    if (run->count && run->count < LONGEST_RUN && target == run->target + run->count * sizeof(struct cg_bounds) &&
        run->bounds.start == entry.start && run->bounds.end == entry.end && (!tag || tag == run->tag + run->count)) {
        run->count++;
        return;
    }
    end_page_run(update);
    *run = (struct cg_op){.type = CG_OP_PAGES, .count = 1, .tag = tag, .target = target, .bounds = entry};
    run->versions = table->labels + slot * sizeof(struct cg_page_label);
}

static void set_cells(struct update *update, const struct leaf *leaf, uint64_t start, uint64_t end)
{
    unsigned shift = cell_shifts[leaf->size];
    uint64_t cell = 1ULL << shift, versions = leaf->cells + (CG_PAGE_SIZE >> shift) * sizeof(struct cg_bounds);
    end = cg_round_up(end, cell);
    for (uint64_t at = cg_round_down(start, cell), span_end; at < end;) {
        struct cg_op op = {.type = CG_OP_CELLS, .bounds = bounds_of(update, cg_registry_span(at, &span_end))};
        op.count = (uint32_t)cg_min((cg_min(span_end, end) - at) >> shift, LONGEST_RUN);
        if (!op.count) {
            op.count = 1;
            op.bounds = open_memory;
        }
        uint64_t index = at % CG_PAGE_SIZE >> shift;
        op.target = leaf->cells + index * sizeof(struct cg_bounds);
        op.versions = versions + index * sizeof(uint32_t);
        cg_batch_add(update->stream, op);
        at += (uint64_t)op.count << shift;
    }
}

static unsigned leaf_size_for(const struct cg_table *table, uint64_t start, uint64_t end)
{
    unsigned size = 0;
    for (uint64_t at = start, next; at < end; at = next) {
        const struct cg_block *block = cg_registry_span(at, &next);
        if ((at | cg_min(next, end)) % (1U << cell_shifts[0]))
            size = USUAL_LEAF;
        bool is_object = block && (block->kind == CG_BLOCK_PIECE || block->kind == CG_BLOCK_OUTLINE ||
                                   block->kind == CG_BLOCK_MODULE);
        if (is_object && (block->low % CG_GRANULE || block->high - block->low < CG_GRANULE) &&
            table->finest_leaves < MAX_FINEST_LEAVES)
            return FINEST_LEAF;
    }
    return size;
}

static void drop_leaf(struct cg_table *table, uint64_t page)
{
    struct leaf *leaf = cg_map_remove(&table->leaves, page + 1);
    if (!leaf)
        return;
    table->finest_leaves -= leaf->size == FINEST_LEAF;
    cg_list_append(&table->spare_leaves[leaf->size], &leaf->spare);
}

static struct leaf *take_leaf(struct cg_context *context, uint64_t page, unsigned size)
{
    struct cg_table *table = &context->table;
    struct leaf *leaf = CG_ITEM_OF(table->spare_leaves[size].first, struct leaf, spare);
    if (!leaf) {
        uint64_t bytes = (CG_PAGE_SIZE >> cell_shifts[size]) * (sizeof(struct cg_bounds) + sizeof(uint32_t));
        leaf = calloc(1, sizeof *leaf);
        if (!leaf || !(leaf->cells = cg_context_take_memory(context, bytes))) {
            free(leaf);
            return NULL;
        }
        leaf->size = size;
        cg_list_append(&table->spare_leaves[size], &leaf->spare);
    }
    if (!cg_map_put(&table->leaves, page + 1, leaf))
        return NULL;
    cg_list_remove(&table->spare_leaves[size], &leaf->spare);
    table->finest_leaves += size == FINEST_LEAF;
    leaf->written_by = (struct cg_mark){0};
    return leaf;
}

/* Whether the update's stream is sure to find the leaf filled and linked to its page. */
static bool is_in_place(const struct update *update, const struct leaf *leaf)
{
    struct cg_mark writer = leaf->written_by;
    return writer.stream && (writer.stream == update->stream || cg_stream_is_own(writer.stream) ||
                             writer.stream->progress.done > writer.tick);
}

static void write_mixed_page(struct update *update, uint64_t page, const struct cg_range *ranges, size_t count)
{
    static bool has_warned;
    struct cg_table *table = update->table;
    uint64_t first = page << CG_PAGE_SHIFT, last = first + CG_PAGE_SIZE;
    struct leaf *leaf = cg_map_get(&table->leaves, page + 1);
    bool fits = leaf != NULL;
    for (size_t index = 0; fits && index < count; index++)
        fits = leaf_size_for(table, cg_max(ranges[index].start, first), cg_min(ranges[index].end, last)) <= leaf->size;
    if (fits && is_in_place(update, leaf)) {
        for (size_t index = 0; index < count; index++)
            set_cells(update, leaf, cg_max(ranges[index].start, first), cg_min(ranges[index].end, last));
        return;
    }
    if (!fits) {
        drop_leaf(table, page);
        leaf = take_leaf(update->stream->context, page, leaf_size_for(table, first, last));
    }
    if (!leaf) {
        if (!has_warned)
            cg_notice(1, "memory is too short for the bounds of every buffer; some accesses go unchecked");
        has_warned = true;
        set_page(update, page, open_memory);
        return;
    }
    set_cells(update, leaf, first, last);
    set_page(update, page, (struct cg_bounds){leaf->cells, CG_LEAF_FLAG | cell_shifts[leaf->size]});
    /* The entry stays in the cells' share, so that no kernel is led to a leaf before it is filled. */
    end_page_run(update);
    leaf->written_by = (struct cg_mark){update->stream, cg_core.tick};
    if (cg_stream_is_own(update->stream))
        table->leaf_rewritten_at = cg_core.tick;
}

void cg_table_update(struct cg_stream *stream)
{
    struct update update = {stream, &stream->context->table, {0}, no_slots};
    merge_stale_ranges(stream);
    const struct cg_range *ranges = stream->backlog.stale.items;
    uint64_t page = 0, span_end = 0;
    const struct cg_block *block = NULL;
    for (size_t index = 0; index < stream->backlog.stale.count; page++) {
        page = cg_max(page, ranges[index].start >> CG_PAGE_SHIFT);
        uint64_t first = page << CG_PAGE_SHIFT, last = first + CG_PAGE_SIZE;
        size_t count = 1;
        while (index + count < stream->backlog.stale.count && ranges[index + count].start < last)
            count++;
        cg_batch_allow_cut(stream);
        if (span_end <= first)
            block = cg_registry_span(first, &span_end);
        if (span_end >= last) {
            drop_leaf(update.table, page);
            set_page(&update, page, bounds_of(&update, block));
        } else {
            write_mixed_page(&update, page, &ranges[index], count);
        }
        index += count - (ranges[index + count - 1].end > last);
    }
    end_page_run(&update);
    stream->backlog.stale.count = 0;
}
