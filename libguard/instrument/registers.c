#include "libguard/instrument/registers.h"

#include "libguard/support/basics.h"

#define REGISTERS_PER_LANE 512U /* in each quarter of a multiprocessor */
#define ALLOCATION_UNIT 8U
#define MAX_REGISTERS 255U

static unsigned max_warps_per_quarter(unsigned arch)
{
    if (arch == 75)
        return 8;
    return (arch >= 86 && arch <= 89) || arch >= 110 || arch == 101 ? 12 : 16;
}

unsigned cg_register_limit(unsigned original_registers, unsigned arch)
{
    uint64_t allocated = cg_round_up(cg_min(cg_max(original_registers, 1), MAX_REGISTERS), ALLOCATION_UNIT);
    uint64_t warps = cg_min(REGISTERS_PER_LANE / allocated, max_warps_per_quarter(arch));
    return (unsigned)cg_min(cg_round_down(REGISTERS_PER_LANE / warps, ALLOCATION_UNIT), MAX_REGISTERS);
}
