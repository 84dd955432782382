/* Writes the code that puts an address's root (see analysis/facts.h) and its extent in registers. */
#pragma once

#include "libguard/ptx/checks/state.h"

bool ptx_can_find_root(const struct ptx_search *search, struct ptx_origin origin);
/* Gives the root as an address in `space`. If there is no root, `address` stands in for it. */
struct ptx_root ptx_emit_root(struct ptx_checks *checks, struct ptx_origin origin, enum ptx_space space,
                              struct ptx_term address);
/* Computes the carried roots that ptx_emit_root() has handed out, so it must run after the last call to that. */
void ptx_carry_roots(struct ptx_checks *checks);
/* Appends to a parameter list the hidden parameters in which roots arrive. */
void ptx_declare_root_parameters(uint64_t with_roots, struct cg_text *output);
