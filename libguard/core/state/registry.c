#include "libguard/core/state/registry.h"

#include "kernels/checks_abi.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/tree.h"

#include <stdatomic.h>

static struct cg_tree allocations, pieces, outlines;
/* The allocation that was last found in a page, since a framework's pointers all lie in a few large ones. */
static struct cg_block *last_in_page[2048];
static _Atomic uint64_t lowest = UINT64_MAX, highest;
/* A bit for each page, modulo their number, in which there has been an allocation. */
enum { PAGE_WORDS = 1024, PAGES_IN_WORD = 64, PAGE_BITS = PAGE_WORDS * PAGES_IN_WORD };
static _Atomic uint64_t used_pages[PAGE_WORDS];

static struct cg_tree *layer_of(const struct cg_block *block)
{
    return block->kind == CG_BLOCK_PIECE ? &pieces : block->kind == CG_BLOCK_OUTLINE ? &outlines : &allocations;
}

static bool is_used(uint64_t page)
{
    return atomic_load_explicit(&used_pages[page / PAGES_IN_WORD % PAGE_WORDS], memory_order_relaxed) >>
               page % PAGES_IN_WORD &
           1U;
}

/* The block's pages, but no more than a table of that size tells apart. A pointer to the block's end counts too. */
static struct cg_range pages_of(const struct cg_block *block, uint64_t table_size)
{
    uint64_t first = block->low >> CG_PAGE_SHIFT;
    return (struct cg_range){first, cg_min((block->high >> CG_PAGE_SHIFT) + 1, first + table_size)};
}

static void forget_pages(const struct cg_block *block)
{
    struct cg_range pages = pages_of(block, CG_COUNT(last_in_page));
    for (uint64_t page = pages.start; page < pages.end; page++)
        last_in_page[page % CG_COUNT(last_in_page)] = NULL;
}

static void mark_pages(const struct cg_block *block)
{
    struct cg_range pages = pages_of(block, PAGE_BITS);
    for (uint64_t page = pages.start; page < pages.end; page++)
        if (!is_used(page))
            used_pages[page / PAGES_IN_WORD % PAGE_WORDS] |= UINT64_C(1) << page % PAGES_IN_WORD;
}

void cg_registry_insert(struct cg_block *block)
{
    CG_ASSERT(cg_lock_is_held && !block->link);
    cg_tree_insert(layer_of(block), block);
    if (layer_of(block) == &allocations)
        mark_pages(block);
    if (block->low < lowest)
        lowest = block->low;
    if (block->high > highest)
        highest = block->high;
}

void cg_registry_replace_piece(struct cg_block *old, struct cg_block *piece)
{
    CG_ASSERT(cg_lock_is_held && old->link && !piece->link);
    cg_tree_replace(&pieces, old, piece);
}

void cg_registry_remove(struct cg_block *block)
{
    CG_ASSERT(cg_lock_is_held && block->link);
    cg_tree_remove(layer_of(block), block);
    if (layer_of(block) == &allocations)
        forget_pages(block);
}

struct cg_block *cg_allocation_from(uint64_t address)
{
    return cg_tree_from(&allocations, address);
}

struct cg_block *cg_piece_from(uint64_t address)
{
    return cg_tree_from(&pieces, address);
}

struct cg_block *cg_outline_from(uint64_t address)
{
    return cg_tree_from(&outlines, address);
}

static struct cg_block *if_holding(struct cg_block *block, uint64_t address)
{
    return block && block->low <= address ? block : NULL;
}

struct cg_block *cg_allocation_at(uint64_t address)
{
    struct cg_block **last = &last_in_page[(address >> CG_PAGE_SHIFT) % CG_COUNT(last_in_page)];
    if (*last && address >= (*last)->low && address < (*last)->high)
        return *last;
    struct cg_block *block = cg_may_be_known(address) ? if_holding(cg_allocation_from(address), address) : NULL;
    /* A block's other bytes may be trimmed off, and its removal would then miss their page. */
    if (block && address - block->start < block->size)
        *last = block;
    return block;
}

struct cg_block *cg_piece_at(uint64_t address)
{
    return address >= cg_registry_extent().start ? if_holding(cg_piece_from(address), address) : NULL;
}

static bool is_replayed(uint64_t address)
{
    const struct cg_block *segment = outlines.root ? cg_allocation_at(address) : NULL;
    return segment && segment->pool.replayed && !segment->died;
}

struct cg_block *cg_outline_at(uint64_t address)
{
    return is_replayed(address) ? if_holding(cg_outline_from(address), address) : NULL;
}

struct cg_block *cg_block_at(uint64_t address)
{
    struct cg_block *piece = cg_piece_at(address);
    return piece ? piece : cg_allocation_at(address);
}

struct cg_block *cg_registry_span(uint64_t address, uint64_t *end)
{
    struct cg_block *layers[] = {cg_piece_from(address), is_replayed(address) ? cg_outline_from(address) : NULL,
                                 cg_allocation_from(address)};
    *end = is_replayed(address) ? cg_allocation_at(address)->high : UINT64_MAX;
    for (size_t index = 0; index < CG_COUNT(layers); index++) {
        struct cg_block *block = layers[index];
        if (if_holding(block, address)) {
            *end = cg_min(*end, block->high);
            return block;
        }
        if (block)
            *end = cg_min(*end, block->low);
    }
    return NULL;
}

struct cg_range cg_registry_extent(void)
{
    return (struct cg_range){atomic_load_explicit(&lowest, memory_order_relaxed),
                             atomic_load_explicit(&highest, memory_order_relaxed)};
}

bool cg_may_be_known(uint64_t address)
{
    struct cg_range extent = cg_registry_extent();
    return address >= extent.start && address < extent.end && is_used(address >> CG_PAGE_SHIFT);
}
