/*
 * Without inlining, as under -G, a pointer often comes back from a call, such as a reference from operator[]. This file
 * finds the functions whose result is always an offset from one parameter or variable, so that their callers can keep
 * that root (see facts.h).
 */
#include "libguard/ptx/analysis/results.h"
#include "libguard/ptx/analysis/calls.h"
#include "libguard/ptx/analysis/provenance.h"
#include "libguard/ptx/ir/declarations.h"
#include "libguard/ptx/ir/parse_function.h"

/* Such functions are short and rarely call each other deeply, so these limits lose little and keep this cheap. */
#define MAX_BODY_BYTES 16384U
#define MAX_CALL_DEPTH 4

static const struct ptx_result_root unknown = {.kind = RESULT_UNKNOWN};

static struct ptx_result_root root_of_stored(const struct ptx_facts *facts, const struct ptx_instruction *store)
{
    const struct ptx_function *function = facts->function;
    if (store->operand_count != 2 || store->opcode->type.bits != 64)
        return unknown;
    struct ptx_origin origin = ptx_origin_of(facts, &store->operands[1]);
    if (origin.space != SPACE_GENERIC)
        return unknown;
    if (origin.kind == ORIGIN_SYMBOL && ptx_symbol(function, origin.root)->depth == 0)
        return (struct ptx_result_root){RESULT_VARIABLE, origin.root, origin.is_word_arithmetic};
    if (origin.kind != ORIGIN_CARRIED || function->values.items[origin.root].kind != VALUE_RESULT)
        return unknown;
    const struct ptx_instruction *load = ptx_writer(function, origin.root);
    uint32_t parameter = load->opcode->operation == OP_LOAD ? ptx_parameter_with_root(function, load) : PTX_NONE;
    return parameter == PTX_NONE ? unknown
                                 : (struct ptx_result_root){RESULT_PARAMETER, parameter, origin.is_word_arithmetic};
}

/* Compilers store a function's result with one instruction, so a function that has several is given up on. */
static struct ptx_result_root root_of_result(const struct ptx_facts *facts)
{
    const struct ptx_function *function = facts->function;
    const struct ptx_instruction *store = NULL;
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const struct ptx_instruction *instruction = &function->instructions.items[i];
        if (!instruction->operand_count || instruction->operands[0].kind != OPERAND_SYMBOL ||
            instruction->operands[0].id != function->first_parameter - 1)
            continue;
        if (store || function->blocks.items[instruction->block].order == PTX_NONE)
            return unknown;
        store = instruction;
    }
    return store ? root_of_stored(facts, store) : unknown;
}

struct subject {
    struct ptx_module *module;
    struct ptx_definition *definition;
};

static void analyse(void *context)
{
    const struct subject *subject = context;
    struct ptx_function function;
    struct ptx_facts facts = {0};
    ptx_parse_function(&function, subject->module, subject->definition);
    function.parameters_with_roots = subject->definition->pointer_sized_parameters;
    ptx_find_origins(&facts, &function);
    subject->definition->result_root = root_of_result(&facts);
}

static bool learn_result_root(struct ptx_module *module, struct ptx_definition *definition)
{
    if (!definition->has_body || !definition->has_pointer_sized_result ||
        definition->result_root.kind != RESULT_UNKNOWN || definition->end - definition->body > MAX_BODY_BYTES ||
        ptx_may_be_replaced(module, definition))
        return false;
    /* A failure leaves the root unknown. It is dealt with when the function is rewritten. */
    ptx_try(module->job, definition->end - definition->start, analyse, &(struct subject){module, definition});
    ptx_leave_scope(module, 1);
    ptx_job_end_function(module->job);
    return definition->result_root.kind != RESULT_UNKNOWN;
}

void ptx_find_result_roots(struct ptx_module *module)
{
    bool learnt = true;
    for (int round = 0; learnt && round < MAX_CALL_DEPTH; round++) {
        learnt = false;
        /* nvcc writes an inline function after its first caller, so going backwards meets callees first. */
        for (uint32_t i = module->definitions.count; i-- > 0;)
            learnt |= learn_result_root(module, &module->definitions.items[i]);
    }
}
