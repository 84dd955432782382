/* Blocks whose ranges don't overlap, ordered by address. A treap: balanced by a hash of each block's serial. */
#pragma once

#include "libguard/core/state/block.h"

#define CG_TREE_HINT_BITS 11

struct cg_tree {
    struct cg_block *root;
    /* A cache, by a hash of each block's start, since most lookups are for a pointer that an allocation returned. */
    struct cg_block *by_start[1 << CG_TREE_HINT_BITS];
};

void cg_tree_insert(struct cg_tree *tree, struct cg_block *block);
void cg_tree_remove(struct cg_tree *tree, struct cg_block *block);
/* The block that holds `address`, or else the next one above it. */
struct cg_block *cg_tree_from(const struct cg_tree *tree, uint64_t address);
