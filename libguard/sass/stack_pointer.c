#include "libguard/sass/stack_pointer.h"

static bool sets_stack_pointer_before(const struct sass_function *function, uint32_t end)
{
    for (uint32_t index = 0; index < function->blocks.items[0].end && index < end; index++)
        if (sass_has(&function->instructions[index].sure_writes, SASS_STACK_POINTER))
            return true;
    return false;
}

static bool loads_stack_top(const struct sass_function *function, const struct sass_instruction *instruction)
{
    struct sass_operand moved = sass_moved_operand(instruction);
    struct sass_address address;
    if (moved.kind == OPERAND_CONSTANT)
        return moved.value == SASS_STACK_TOP_AT;
    return instruction->opcode.role == ROLE_LOAD_CONSTANT &&
           sass_decode_address(&address, instruction->word, 0, function->source->family) &&
           address.offset == SASS_STACK_TOP_AT;
}

/* Around an alloca, ptxas may move the stack pointer to another register for a while, and use the usual one for other
 * values. Without an alloca, a move only ends a frame that was aligned. */
static bool keeps_stack_pointer(const struct sass_function *function)
{
    bool has_alloca = false, has_move = false;
    for (const struct sass_instruction *at = function->instructions; at < function->instructions + function->count;
         at++) {
        if (!sass_has(&at->sure_writes, SASS_STACK_POINTER) || loads_stack_top(function, at))
            continue;
        enum sass_role role = at->opcode.role;
        if (sass_moved_operand(at).kind == OPERAND_REGISTER)
            has_move = true;
        else if (sass_has(&at->reads, SASS_STACK_POINTER) &&
                 (role == ROLE_ADD || role == ROLE_MULTIPLY_ADD || role == ROLE_LOGIC))
            has_alloca |= sass_has(&at->reads, 0) || sass_next(&at->reads, SASS_STACK_POINTER + 1) < SASS_P0;
        else
            return false;
    }
    return !(has_alloca && has_move);
}

bool sass_has_stack_from(const struct sass_function *function, uint32_t index)
{
    return (!function->source->is_kernel || sets_stack_pointer_before(function, index)) &&
           keeps_stack_pointer(function);
}
