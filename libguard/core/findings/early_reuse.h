/*
 * A stream-ordered pool hands a freed object's memory out again at once, which is safe only in the object's own stream.
 * This finds work that gets the new object while another stream may still be using the old one.
 */
#pragma once

#include "libguard/core/state/block.h"

/* The work that `use` describes was given `address`. Its `certain` says whether that is surely meant as a pointer. */
void cg_reuse_note_use(uint64_t address, const struct cg_use *use);
/* Call the first just before the piece is marked as freed, and the second for each new piece. */
void cg_reuse_note_free(const struct cg_block *piece);
void cg_reuse_note_piece(struct cg_block *piece);
