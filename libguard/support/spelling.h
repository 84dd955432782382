/* Compares what a user typed with a known word. Case doesn't count, and '-' and '_' are alike. */
#pragma once

#include "libguard/support/basics.h"

bool cg_spelled_alike(const char *typed, size_t length, const char *word);
/* Returns an edit distance: the smaller, the likelier that `word` was meant. Missing letters cost less than wrong. */
unsigned cg_spelling_distance(const char *typed, size_t length, const char *word);
