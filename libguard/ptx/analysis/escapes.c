#include "libguard/ptx/analysis/escapes.h"

static void mark(const struct ptx_function *function, uint32_t symbol)
{
    function->module->names.items[ptx_symbol(function, symbol)->name].escapes = true;
}

static bool is_store(const struct ptx_instruction *instruction)
{
    return instruction->opcode->addresses[0].access == CG_ACCESS_WRITE && instruction->operand_count > 1 &&
           instruction->operands[0].is_address;
}

void ptx_find_escapes(const struct ptx_facts *facts)
{
    const struct ptx_function *function = facts->function;
    const struct ptx_instruction *first = function->instructions.items, *end = first + function->instructions.count;
    bool stores_any = false;
    for (const struct ptx_instruction *store = first; store < end; store++) {
        for (uint32_t i = 1; is_store(store) && i < store->operand_count; i++) {
            struct ptx_origin origin = ptx_origin_of(facts, &store->operands[i]);
            if (origin.kind == ORIGIN_SYMBOL)
                mark(function, origin.root);
            stores_any |= origin.kind == ORIGIN_CARRIED || origin.kind == ORIGIN_MIXED;
        }
    }
    /* A pointer that is chosen at run time may be to any variable whose address the function takes. */
    for (const struct ptx_instruction *instruction = first; stores_any && instruction < end; instruction++)
        for (uint32_t i = 0; i < instruction->operand_count; i++)
            if (instruction->operands[i].kind == OPERAND_SYMBOL && !instruction->operands[i].is_address)
                mark(function, instruction->operands[i].id);
}
