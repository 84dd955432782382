/* Compares what a user typed with a known word. Case doesn't count, and '-' and '_' are alike. */
#pragma once

#include "libguard/support/basics.h"

bool cg_spelled_alike(const char *typed, size_t length, const char *word);
/* The smaller, the likelier that `word` was meant. A part of the word counts as closer than a changed one. */
unsigned cg_spelling_distance(const char *typed, size_t length, const char *word);
