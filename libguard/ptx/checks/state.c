/* Starts the work on one function, by finding the facts that the later passes rely on. */
#include "libguard/ptx/checks/state.h"
#include "libguard/ptx/analysis/stored_pointers.h"

void ptx_checks_start(struct ptx_checks *checks, struct ptx_function *function, struct ptx_exact_check *exact_check)
{
    *checks = (struct ptx_checks){.function = function, .exact_check = exact_check};
    ptx_find_origins(&checks->facts, function);
    ptx_find_ranges(&checks->facts);
    if (ptx_find_stored_arrays(&checks->facts)) {
        ptx_find_origins(&checks->facts, function);
        ptx_find_ranges(&checks->facts);
    }
    ptx_code_start(&checks->code, function);
    checks->checkpoints = ptx_allocate(function->arena, function->blocks.count * sizeof *checks->checkpoints);
    checks->values = ptx_new(function->arena, struct ptx_value_checks, function->values.count);
}
