/*
 * A "limit" is the range of good indices into an array whose bounds are looked up before a loop. It takes two registers
 * throughout the loop where bounds take four, and its filter needs no address. Other terms are in state.h.
 */
#pragma once

#include "libguard/ptx/checks/groups.h"

/* Sets the `limit` of each group at a checkpoint that can have one. */
void ptx_choose_limits(struct ptx_checks *checks);
/* Finishes the lookups before the loop, and computes its limits from them. */
void ptx_emit_limits(struct ptx_checks *checks, uint32_t loop);
/* Gives `failed` || the group's index is outside its limit, which covers alignment too. */
struct ptx_term ptx_test_limit(struct ptx_checks *checks, const struct ptx_group *group, struct ptx_term failed);
