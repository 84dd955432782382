/* Writes the calls to the exact check (see exact_check.h) for a list of groups. */
#pragma once

#include "libguard/ptx/checks/groups.h"

struct ptx_group_terms ptx_evaluate_group(struct ptx_checks *checks, const struct ptx_group *group);
/* The result is not 0 if an access is likely to fault. `guards_hold` says that the guards are known to be true. */
struct ptx_term ptx_emit_exact_checks(struct ptx_checks *checks, const ptx_groups *groups, bool guards_hold);
