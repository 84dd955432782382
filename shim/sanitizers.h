#pragma once

/* What AddressSanitizer needs in order to run beside us: its runtime refuses to come after a preloaded library, though
 * ours replaces no allocator, and the driver maps memory in the gap that it would protect. */
#define CG_ASAN_SETTINGS "verify_asan_link_order=0:protect_shadow_gap=0"
