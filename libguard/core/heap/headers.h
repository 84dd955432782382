/* An allocator, such as Kokkos's, may keep a header of its own at the start of each allocation from the driver. */
#pragma once

#include "libguard/support/basics.h"

/* Whether a live buffer that has no header yet, and room for this one, starts at `address`. Takes the lock. */
bool cg_buffer_may_get_header(uint64_t address, uint32_t header);
/* If a live buffer of `size` bytes starts at `address`, names it, and puts its first `header` bytes out of bounds for
 * kernels. Reports then describe the rest. Copies and frees go by the whole buffer, as before. Takes the lock. */
void cg_buffer_set_header(uint64_t address, uint64_t size, uint32_t header, const char *name);
