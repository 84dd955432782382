/* Lists a function's memory accesses, and tells what kind of check each one needs. Terms are in state.h. */
#pragma once

#include "libguard/ptx/checks/state.h"

void ptx_find_accesses(struct ptx_checks *checks);
/* False if there is nothing to compare the address with, as for local memory with no known root. */
bool ptx_has_bounds(const struct ptx_checks *checks, const struct ptx_access *access);
/* Whether its bounds must be loaded from the bounds table, rather than taken from a declaration or the launch. */
bool ptx_needs_lookup(const struct ptx_checks *checks, const struct ptx_access *access);
/* Whether it is a shared access with no root, which is compared with all of the block's shared memory. */
bool ptx_has_window_check(const struct ptx_access *access);
/* Whether the address is aligned if its root is. */
bool ptx_has_aligned_offset(const struct ptx_checks *checks, const struct ptx_access *access);
bool ptx_is_proved_aligned(const struct ptx_checks *checks, const struct ptx_access *access);
bool ptx_is_proved_safe(const struct ptx_checks *checks, const struct ptx_access *access);
