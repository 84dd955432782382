#include "libguard/ptx/checks/indices.h"

#define MAX_SCALE (1 << 28)

/* Reads the product in a `mul`, `mad` or `shl`, or the operand of a `cvt`. */
static struct ptx_index index_in(const struct ptx_function *function, const struct ptx_instruction *formula,
                                 bool may_scale)
{
    const struct ptx_opcode *opcode = formula->opcode;
    const struct ptx_operand *operand = &formula->operands[1];
    int64_t scale = 0;
    if (opcode->operation == OP_CVT && opcode->source_type.bits == 32)
        return (struct ptx_index){NULL, operand, opcode->source_type.is_signed, 1};
    if (!may_scale || (opcode->operation != OP_MUL && opcode->operation != OP_MAD && opcode->operation != OP_SHL) ||
        !ptx_constant_of(function, &formula->operands[2], &scale))
        return (struct ptx_index){0};
    if (opcode->operation == OP_SHL)
        scale = scale >= 0 && scale < 32 ? INT64_C(1) << scale : 0;
    if (scale <= 0 || scale > MAX_SCALE)
        return (struct ptx_index){0};
    if (opcode->modifiers & MOD_WIDE)
        return (struct ptx_index){NULL, operand, opcode->type.is_signed, scale};
    const struct ptx_instruction *widening = ptx_integer_formula(function, operand);
    struct ptx_index index = widening ? index_in(function, widening, false) : (struct ptx_index){0};
    index.scale = scale;
    return index;
}

struct ptx_index ptx_index_of(const struct ptx_function *function, const struct ptx_access *access)
{
    const struct ptx_instruction *sum = ptx_integer_formula(function, &access->base);
    struct ptx_index index = {0};
    if (sum && sum->opcode->operation == OP_MAD) {
        index = index_in(function, sum, true);
        index.array = &sum->operands[3];
    }
    for (unsigned side = 1; sum && sum->opcode->operation == OP_ADD && side <= 2 && !index.operand; side++) {
        const struct ptx_instruction *term = ptx_integer_formula(function, &sum->operands[3 - side]);
        if (term && term->opcode->operation != OP_MAD)
            index = index_in(function, term, true);
        index.array = &sum->operands[side];
    }
    return index.operand && index.scale % access->alignment == 0 ? index : (struct ptx_index){0};
}
