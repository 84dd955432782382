/* Decides which instructions can be repeated elsewhere, and which are plain integer arithmetic. See values.h. */
#include "libguard/ptx/ir/values.h"

#define MAX_COPIES 8

const struct ptx_operand *ptx_operand_in(const struct ptx_instruction *instruction, unsigned slot)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].slot == slot)
            return &instruction->operands[i];
    return NULL;
}

const struct ptx_instruction *ptx_formula(const struct ptx_function *function, uint32_t value)
{
    if (function->values.items[value].kind != VALUE_RESULT)
        return NULL;
    const struct ptx_instruction *instruction = ptx_writer(function, value);
    const struct ptx_opcode *opcode = instruction->opcode;
    if (!instruction->is_simple || instruction->guard || (opcode->modifiers & MOD_CARRY))
        return NULL;
    if (opcode->operation == OP_LOAD) {
        bool reads_parameter = opcode->spaces[0] == SPACE_PARAM && instruction->operands[1].kind == OPERAND_SYMBOL;
        return reads_parameter && function->definition->is_kernel ? instruction : NULL;
    }
    /* Repeating a float operation or a division could change which products ptxas fuses, and so the results. */
    bool is_float = opcode->type.is_float || opcode->source_type.is_float;
    return opcode->operation <= OP_PURE && !is_float && opcode->operation != OP_DIV && opcode->operation != OP_REM
               ? instruction
               : NULL;
}

static unsigned operands_of(enum ptx_operation operation)
{
    switch (operation) {
    case OP_MOV:
    case OP_NEG:
    case OP_ABS:
    case OP_NOT:
    case OP_CVT:
    case OP_CVTA:
        return 2;
    case OP_MAD:
    case OP_BFE:
    case OP_SELP:
        return 4;
    default:
        return 3;
    }
}

static unsigned expected_bits(const struct ptx_opcode *opcode, unsigned slot)
{
    enum ptx_operation operation = opcode->operation;
    if ((operation == OP_SETP && slot == 0) || (operation == OP_SELP && slot == 3))
        return 1;
    if ((operation == OP_SHL || operation == OP_SHR || operation == OP_BFE) && slot >= 2)
        return 32;
    if ((opcode->modifiers & MOD_WIDE) && (slot == 0 || slot == 3))
        return 2U * opcode->type.bits;
    return slot ? opcode->source_type.bits : opcode->type.bits;
}

bool ptx_is_integer_arithmetic(const struct ptx_function *function, const struct ptx_instruction *instruction)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    if (!instruction->is_simple || opcode->operation >= OP_PURE || opcode->type.is_float ||
        opcode->source_type.is_float || (opcode->modifiers & MOD_VARIANT) ||
        instruction->operand_count != operands_of(opcode->operation))
        return false;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        if (operand->kind == OPERAND_REGISTER &&
            function->registers.items[operand->id].bits != expected_bits(opcode, i))
            return false;
    }
    return true;
}

const struct ptx_instruction *ptx_integer_formula(const struct ptx_function *function,
                                                  const struct ptx_operand *operand)
{
    const struct ptx_instruction *formula =
        operand->kind == OPERAND_REGISTER ? ptx_formula(function, operand->value) : NULL;
    return formula && ptx_is_integer_arithmetic(function, formula) ? formula : NULL;
}

bool ptx_constant_of(const struct ptx_function *function, const struct ptx_operand *operand, int64_t *constant)
{
    for (unsigned copies = 0; operand->kind == OPERAND_REGISTER && copies < MAX_COPIES; copies++) {
        const struct ptx_instruction *formula = ptx_integer_formula(function, operand);
        if (!formula || formula->opcode->operation != OP_MOV)
            return false;
        operand = &formula->operands[1];
    }
    *constant = operand->integer;
    return operand->kind == OPERAND_INTEGER;
}
