#include "libguard/core/tree.h"

static uint32_t priority(const struct cg_block *block)
{
    uint64_t mixed = block->serial * 0x9E3779B97F4A7C15U;
    return (uint32_t)(((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9U) >> 32);
}

static struct cg_block **side_for(struct cg_block *parent, const struct cg_block *block)
{
    return block->low < parent->low ? &parent->left : &parent->right;
}

void cg_tree_insert(struct cg_tree *tree, struct cg_block *block)
{
    struct cg_block **place = &tree->root;
    while (*place && priority(*place) >= priority(block))
        place = side_for(*place, block);

    struct cg_block **below = &block->left, **above = &block->right;
    for (struct cg_block *rest = *place; rest;) {
        if (rest->low < block->low) {
            *below = rest;
            below = &rest->right;
            rest = rest->right;
        } else {
            *above = rest;
            above = &rest->left;
            rest = rest->left;
        }
    }
    *below = *above = NULL;
    *place = block;
}

void cg_tree_remove(struct cg_tree *tree, struct cg_block *block)
{
    struct cg_block **place = &tree->root;
    while (*place != block)
        place = side_for(*place, block);

    struct cg_block *below = block->left, *above = block->right;
    while (below && above) {
        if (priority(below) >= priority(above)) {
            *place = below;
            place = &below->right;
            below = below->right;
        } else {
            *place = above;
            place = &above->left;
            above = above->left;
        }
    }
    *place = below ? below : above;
}

struct cg_block *cg_tree_from(const struct cg_tree *tree, uint64_t address)
{
    struct cg_block *found = NULL;
    for (struct cg_block *block = tree->root; block;) {
        if (block->high <= address) {
            block = block->right;
            continue;
        }
        found = block;
        if (block->low <= address)
            break;
        block = block->left;
    }
    return found;
}
