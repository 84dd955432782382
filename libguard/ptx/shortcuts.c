/* Takes the bounds of a short kernel's arguments from constant memory, where the host has put them there. */
#include "kernels/checks_abi.h"
#include "libguard/ptx/checks.h"

/* In instructions. A longer kernel, or one with a loop, hardly notices the table, and needs the registers. */
#define LONGEST_KERNEL 64U

/* NULL if the kernel has too many. */
static const struct cg_ptx_shortcut *shortcut_for(struct ptx_checks *checks, struct ptx_origin origin)
{
    struct ptx_verdicts *verdicts = checks->verdicts;
    struct cg_ptx_function *kernel = &verdicts->unit->functions[verdicts->function];
    const struct ptx_operand *source = &ptx_formula(checks->function, origin.root)->operands[1];
    struct cg_ptx_shortcut wanted = {(uint16_t)(source->id - checks->function->first_parameter),
                                     (uint16_t)source->integer, verdicts->shortcut_count % CG_SHORTCUT_SLOTS};
    for (uint32_t i = 0; i < kernel->shortcut_count; i++)
        if (kernel->shortcuts[i].parameter == wanted.parameter && kernel->shortcuts[i].offset == wanted.offset)
            return &kernel->shortcuts[i];
    if (kernel->shortcut_count == CG_COUNT(kernel->shortcuts))
        return NULL;
    verdicts->shortcut_count++;
    kernel->shortcuts[kernel->shortcut_count] = wanted;
    return &kernel->shortcuts[kernel->shortcut_count++];
}

bool ptx_claim_shortcut(struct ptx_checks *checks, struct ptx_origin origin)
{
    return checks->verdicts->has_shortcuts && !checks->function->loops.count &&
           checks->function->instructions.count <= LONGEST_KERNEL && shortcut_for(checks, origin);
}

struct ptx_term ptx_load_shortcut(struct ptx_checks *checks, struct ptx_origin origin, struct ptx_term root,
                                  struct ptx_bounds bounds)
{
    struct ptx_code *code = &checks->code;
    struct ptx_term owner = ptx_temporary(code, 64), reach = ptx_temporary(code, 64);
    ptx_emit(code, "ld.const.v2.u64 {%s, %s}, [%s+%zu];", owner.text, reach.text, checks->verdicts->unit->state_name,
             sizeof(struct cg_module_state) + shortcut_for(checks, origin)->slot * sizeof(struct cg_shortcut));
    struct ptx_term below = ptx_binary(code, "and.b", reach, ptx_constant(UINT32_MAX, 64));
    ptx_assign(code, bounds.start, ptx_subtract(code, root, below));
    ptx_assign(code, bounds.end, ptx_add(code, root, ptx_binary(code, "shr.u", reach, ptx_constant(32, 32))));
    return owner;
}
