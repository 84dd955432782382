/*
 * A kernel may keep pointers to its arrays in memory, as in `float *stages[] = {front, back}`, which loses their roots
 * (see facts.h). If we see every such store, a loaded pointer's value tells which array it belongs to. One array's end
 * may be the next one's start, so if there are several arrays, only pointers to their starts may be stored.
 */
#include "libguard/ptx/analysis/stored_pointers.h"
#include "libguard/ptx/analysis/ranges.h"

#define MAX_ARRAYS 4U

static bool add_array(struct ptx_facts *facts, struct ptx_origin origin)
{
    const struct ptx_declaration *symbol = ptx_symbol(facts->function, origin.root);
    for (uint32_t i = 0; i < facts->stored_arrays.count; i++)
        if (ptx_same_root(facts->stored_arrays.items[i], origin))
            return true;
    if (facts->stored_arrays.count == MAX_ARRAYS || origin.space != SPACE_GENERIC || symbol->sizing == SIZE_UNKNOWN ||
        (symbol->space == SPACE_LOCAL && !origin.array))
        return false;
    ptx_push(facts->function->arena, &facts->stored_arrays, origin);
    return true;
}

/* Notes the array that a stored value points into. False if the value might later be matched to the wrong array. */
static bool note_stored(struct ptx_facts *facts, const struct ptx_operand *stored, bool *all_at_starts)
{
    struct ptx_origin origin = ptx_origin_of(facts, stored);
    if (origin.kind == ORIGIN_VALUE) {
        const struct ptx_instruction *formula = ptx_formula(facts->function, origin.root);
        return formula ? formula->opcode->operation == OP_LOAD : origin.root == stored->value;
    }
    if (origin.kind != ORIGIN_SYMBOL)
        return origin.kind == ORIGIN_INTEGER;
    enum ptx_space space = ptx_symbol(facts->function, origin.root)->space;
    if (space != SPACE_SHARED && space != SPACE_LOCAL)
        return true;
    struct ptx_range offset = ptx_range_of(facts, stored, origin, 64);
    *all_at_starts &= offset.is_bounded && !offset.low && !offset.high;
    return add_array(facts, origin);
}

static bool note_instruction(struct ptx_facts *facts, const struct ptx_instruction *instruction, bool *all_at_starts)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    if (opcode->operation == OP_CALL)
        return false;
    if (opcode->operation != OP_EFFECT || opcode->type.bits != 64 || opcode->type.is_float)
        return true;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        if (!operand->is_address && !operand->is_result && !note_stored(facts, operand, all_at_starts))
            return false;
    }
    return true;
}

bool ptx_find_stored_arrays(struct ptx_facts *facts)
{
    const struct ptx_function *function = facts->function;
    bool is_clear = function->definition->is_kernel, all_at_starts = true;
    for (uint32_t i = 0; is_clear && i < function->instructions.count; i++)
        is_clear = note_instruction(facts, &function->instructions.items[i], &all_at_starts);
    if (!is_clear || (facts->stored_arrays.count > 1 && !all_at_starts))
        facts->stored_arrays.count = 0;
    return facts->stored_arrays.count != 0;
}
