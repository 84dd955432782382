/*
 * Splits a module of many tiny kernels into relocatable parts, which can be assembled side by side. Given the whole,
 * ptxas spends about half of its time on one core, and holds a megabyte for each kernel if it is to use the others.
 */
#pragma once

#include "libguard/image/recipe.h"

/* `parts` points into `whole`, and the caller frees it, whatever the outcome. False unless the module is nothing but
 * tiny kernels: variables and device functions would have to be shared, and large kernels run slower when linked. */
bool cg_recipe_split(const struct cg_recipe *whole, struct cg_recipe *parts);
