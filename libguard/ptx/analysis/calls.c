/* Decides which parameters come with a root (see facts.h), and finds the values that a call passes. */
#include "libguard/ptx/analysis/calls.h"

#include <string.h>

#define MAX_PARAMETERS 64U

bool ptx_has_unseen_callers(const struct ptx_module *module, const struct ptx_definition *definition)
{
    return definition->is_kernel || module->names.items[definition->name].address_taken ||
           (definition->is_exported && module->job->settings->relocatable);
}

/* The linker may replace a weak function with a different one, unless C++'s one definition rule forbids that. */
bool ptx_may_be_replaced(const struct ptx_module *module, const struct ptx_definition *definition)
{
    return definition->is_weak && strncmp(module->names.items[definition->name].text, "_Z", strlen("_Z")) != 0;
}

static bool can_clone(const struct ptx_module *module, const struct ptx_definition *definition)
{
    const struct ptx_name *name = &module->names.items[definition->name];
    return name->is_called && !definition->is_kernel && !definition->has_own_shared && !module->is_debug &&
           !ptx_may_be_replaced(module, definition);
}

struct ptx_convention ptx_convention_of(const struct ptx_module *module, uint32_t name)
{
    uint32_t index = module->names.items[name].definition;
    const struct ptx_definition *definition = index == PTX_NONE ? NULL : &module->definitions.items[index];
    if (!definition || definition->has_failed || definition->takes_varying_arguments ||
        !definition->pointer_sized_parameters)
        return (struct ptx_convention){0};
    bool needs_clone = ptx_has_unseen_callers(module, definition) || module->names.items[name].has_unchanged_caller;
    if (needs_clone && !can_clone(module, definition))
        return (struct ptx_convention){0};
    return (struct ptx_convention){definition->pointer_sized_parameters, needs_clone};
}

uint32_t ptx_parameter_with_root(const struct ptx_function *function, const struct ptx_instruction *instruction)
{
    if (!instruction->is_simple || instruction->guard || instruction->operands[1].kind != OPERAND_SYMBOL)
        return PTX_NONE;
    uint32_t parameter = instruction->operands[1].id - function->first_parameter;
    return parameter < MAX_PARAMETERS && (function->parameters_with_roots >> parameter & 1) ? parameter : PTX_NONE;
}

const struct ptx_operand *ptx_passed_value(const struct ptx_function *function, uint32_t call,
                                           const struct ptx_operand *argument)
{
    if (argument->kind != OPERAND_ARGUMENT)
        return argument;
    const struct ptx_instruction *instructions = function->instructions.items;
    for (uint32_t i = call; instructions[i].in_call_sequence && instructions[i - 1].block == instructions[call].block;
         i--) {
        const struct ptx_instruction *store = &instructions[i - 1];
        ptx_spend(function->job, 1);
        if (store->operand_count && store->operands[0].kind == OPERAND_ARGUMENT &&
            store->operands[0].id == argument->id)
            return store->operand_count == 2 && !store->guard ? &store->operands[1] : NULL;
    }
    return NULL;
}

/* A direct call's operands are its result, the function, and then the arguments. */
const struct ptx_definition *ptx_callee_behind(const struct ptx_function *function, uint32_t load)
{
    const struct ptx_instruction *instruction = &function->instructions.items[load], *call = instruction - 1;
    if (instruction->operand_count != 2 || instruction->guard || instruction->operands[1].kind != OPERAND_ARGUMENT ||
        call->opcode->operation != OP_CALL || call->guard || call->block != instruction->block ||
        call->operand_count < 2 || !call->operands[0].is_result ||
        call->operands[0].id != instruction->operands[1].id || call->operands[1].kind != OPERAND_NAME)
        return NULL;
    uint32_t callee = function->module->names.items[call->operands[1].id].definition;
    return callee == PTX_NONE ? NULL : &function->module->definitions.items[callee];
}
