#include "libguard/core/state/tree.h"
#include "libguard/core/state/core.h"

static uint32_t priority_of(uint32_t serial)
{
    uint64_t mixed = cg_mix(serial);
    return (uint32_t)(((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9U) >> 32);
}

static struct cg_block **side_for(struct cg_block *parent, const struct cg_block *block)
{
    return block->low < parent->low ? &parent->left : &parent->right;
}

static uint32_t hint_for(uint64_t address)
{
    return (uint32_t)(cg_mix(address) >> (64 - CG_TREE_HINT_BITS));
}

static void drop_hint(struct cg_tree *tree, const struct cg_block *block)
{
    if (tree->hints[block->hint] == block)
        tree->hints[block->hint] = NULL;
}

static void set_hint(struct cg_tree *tree, struct cg_block *block, uint64_t address)
{
    block->hint = hint_for(address);
    tree->hints[block->hint] = block;
}

static void attach(struct cg_block **place, struct cg_block *block)
{
    *place = block;
    if (block)
        block->link = place;
}

static bool overlaps(const struct cg_block *a, const struct cg_block *b)
{
    return a->low < b->high && b->low < a->high;
}

/* The descent passes both of the block's neighbours, so the assertions see any overlap. */
void cg_tree_insert(struct cg_tree *tree, struct cg_block *block)
{
    struct cg_block **place = &tree->root;
    for (block->priority = priority_of(block->serial); *place && (*place)->priority >= block->priority;) {
        CG_ASSERT(!overlaps(*place, block));
        place = side_for(*place, block);
    }

    struct cg_block **below = &block->left, **above = &block->right;
    for (struct cg_block *rest = *place; rest;) {
        CG_ASSERT(!overlaps(rest, block));
        if (rest->low < block->low) {
            attach(below, rest);
            below = &rest->right;
            rest = rest->right;
        } else {
            attach(above, rest);
            above = &rest->left;
            rest = rest->left;
        }
    }
    *below = *above = NULL;
    attach(place, block);
    set_hint(tree, block, block->start);
}

void cg_tree_replace(struct cg_tree *tree, struct cg_block *old, struct cg_block *block)
{
    CG_ASSERT(overlaps(old, block));
    drop_hint(tree, old);
    block->priority = old->priority;
    attach(&block->left, old->left);
    attach(&block->right, old->right);
    attach(old->link, block);
    old->link = NULL;
    set_hint(tree, block, block->start);
}

void cg_tree_remove(struct cg_tree *tree, struct cg_block *block)
{
    drop_hint(tree, block);
    struct cg_block **place = block->link, *below = block->left, *above = block->right;
    while (below && above) {
        if (below->priority >= above->priority) {
            attach(place, below);
            place = &below->right;
            below = below->right;
        } else {
            attach(place, above);
            place = &above->left;
            above = above->left;
        }
    }
    attach(place, below ? below : above);
    block->link = NULL;
}

struct cg_block *cg_tree_from(struct cg_tree *tree, uint64_t address)
{
    struct cg_block *hint = tree->hints[hint_for(address)];
    if (hint && hint->low <= address && address < hint->high)
        return hint;
    struct cg_block *found = NULL;
    for (struct cg_block *block = tree->root; block;) {
        if (block->high <= address) {
            block = block->right;
            continue;
        }
        found = block;
        if (block->low <= address) {
            drop_hint(tree, block);
            set_hint(tree, block, address);
            break;
        }
        block = block->left;
    }
    return found;
}
