/* Finds the origin (see facts.h) of every value, and so the root of every address. */
#pragma once

#include "libguard/ptx/analysis/facts.h"

/* `facts` must be zeroed before the first call. */
void ptx_find_origins(struct ptx_facts *facts, struct ptx_function *function);
struct ptx_origin ptx_origin_of(const struct ptx_facts *facts, const struct ptx_operand *operand);
/* The origin of `value`, which is chosen at run time from two values with the origins `a` and `b`. */
struct ptx_origin ptx_join_origins(struct ptx_origin a, struct ptx_origin b, uint32_t value);
