/* Rewrites direct calls to pass a root and an extent (see state.h) for each argument that could be a pointer. */
#include "libguard/ptx/checks/root_arguments.h"
#include "libguard/ptx/analysis/calls.h"
#include "libguard/ptx/checks/caller_lines.h"
#include "libguard/ptx/checks/roots.h"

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
