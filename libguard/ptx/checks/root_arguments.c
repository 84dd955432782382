/*
 * Takes roots across calls. A function gets two hidden parameters for each one that could be a pointer, so that it
 * checks against the caller's array or buffer. If it has callers that we can't see, a clone gets them instead.
 */
#include "libguard/ptx/checks/checks.h"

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
    if (!definition || definition->takes_varying_arguments || !definition->pointer_sized_parameters)
        return (struct ptx_convention){0};
    bool needs_clone = ptx_has_unseen_callers(module, definition);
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

void ptx_declare_root_parameters(uint64_t with_roots, struct cg_text *output)
{
    for (uint64_t left = with_roots; left; left &= left - 1)
        cg_text_printf(output, "\t, .param .b64 __cudaguard_root_%d, .param .b32 __cudaguard_extent_%d\n",
                       __builtin_ctzll(left), __builtin_ctzll(left));
}

struct ptx_root ptx_load_passed_root(struct ptx_code *code, uint32_t parameter)
{
    struct ptx_root root = {ptx_temporary(code, 64), ptx_temporary(code, 32)};
    ptx_emit(code, "ld.param.b64 %s, [__cudaguard_root_%u];", root.address.text, parameter);
    ptx_emit(code, "ld.param.b32 %s, [__cudaguard_extent_%u];", root.extent.text, parameter);
    return root;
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

static struct ptx_root root_to_pass(struct ptx_checks *checks, const struct ptx_operand *value)
{
    if (!value || value->kind != OPERAND_REGISTER || checks->function->values.items[value->value].bits != 64)
        return (struct ptx_root){ptx_constant(0, 64), ptx_constant(PTX_EXTENT_NO_ROOT, 32)};
    struct ptx_origin origin = ptx_origin_of(&checks->facts, value);
    if (origin.space != SPACE_GENERIC)
        origin.kind = ORIGIN_MIXED;
    return ptx_emit_root(checks, origin, SPACE_GENERIC, ptx_evaluate(&checks->code, value, 64));
}

static void insert_after_operand(struct ptx_code *code, uint32_t instruction, uint32_t operand)
{
    struct ptx_span text = code->function->instructions.items[instruction].operands[operand].text;
    ptx_insert_at(code, ptx_before(code->function, instruction), PHASE_ARGUMENTS);
    code->insertions.items[code->insertions.count - 1].offset = text.start + text.length;
}

static void pass_roots(struct ptx_checks *checks, uint32_t index, uint32_t callee)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_function *function = checks->function;
    const struct ptx_instruction *call = &function->instructions.items[index];
    struct ptx_convention convention = ptx_convention_of(function->module, call->operands[callee].id);
    uint64_t with_roots = convention.with_roots;
    ptx_note_call(checks->exact_check, function, call, call->operands[callee].id);
    if (!with_roots)
        return;
    PTX_LIST(struct ptx_root) roots = {0};
    ptx_insert_at(code, ptx_before(function, index), PHASE_MOVED);
    for (; with_roots; with_roots &= with_roots - 1) {
        uint32_t argument = callee + 1 + (uint32_t)__builtin_ctzll(with_roots);
        if (argument >= call->operand_count)
            ptx_fail(function->job, call->text.start, "this call has too few arguments");
        bool is_reached = function->blocks.items[call->block].order != PTX_NONE;
        struct ptx_root root =
            root_to_pass(checks, is_reached ? ptx_passed_value(function, index, &call->operands[argument]) : NULL);
        ptx_push(function->arena, &roots, root);
    }
    if (convention.has_clone) {
        insert_after_operand(code, index, callee);
        ptx_continue(code, PTX_CLONE_SUFFIX);
    }
    insert_after_operand(code, index, call->operand_count - 1);
    for (uint32_t i = 0; i < roots.count; i++)
        ptx_continue(code, ", %s, %s", roots.items[i].address.text, roots.items[i].extent.text);
}

void ptx_pass_roots(struct ptx_checks *checks)
{
    for (uint32_t i = 0; i < checks->function->instructions.count; i++) {
        const struct ptx_instruction *call = &checks->function->instructions.items[i];
        uint32_t callee = 0;
        while (call->opcode->operation == OP_CALL && callee < call->operand_count && call->operands[callee].is_result)
            callee++;
        if (call->opcode->operation == OP_CALL && callee < call->operand_count &&
            call->operands[callee].kind == OPERAND_NAME)
            pass_roots(checks, i, callee);
    }
}
