/* Blocks whose ranges don't overlap, ordered by address. A treap: balanced by a hash of each block's serial. */
#pragma once

#include "libguard/core/state/block.h"

#define CG_TREE_HINT_BITS 11

struct cg_tree {
    struct cg_block *root;
    /* A cache, by a hash of the address by which each block was last found, which at first is its start. */
    struct cg_block *hints[1 << CG_TREE_HINT_BITS];
};

void cg_tree_insert(struct cg_tree *tree, struct cg_block *block);
/* The new block must overlap the old one, and no other. This takes no search. */
void cg_tree_replace(struct cg_tree *tree, struct cg_block *old, struct cg_block *block);
void cg_tree_remove(struct cg_tree *tree, struct cg_block *block);
/* The block that holds `address`, or else the next one above it. */
struct cg_block *cg_tree_from(struct cg_tree *tree, uint64_t address);
