/*
 * A program makes the same calls again and again, and a framework evicts our tables from the CPU's cache between them.
 * So each native walk is remembered by the words of the thread's stack that it read. While those words are the same, a
 * new walk would find the same frames, and comparing them touches little else.
 */
#pragma once

#include "libguard/stack/frame.h"
#include "libguard/stack/unwind.h"

/* `key` must cover everything but those words that the stack's id depends on. Neither function takes a lock. */
cg_stack_id cg_known_walk_find(uint64_t key, const uintptr_t *frame_address); /* 0 if there is none */
void cg_known_walk_add(uint64_t key, const uintptr_t *frame_address, const struct cg_words_read *words, cg_stack_id id);
