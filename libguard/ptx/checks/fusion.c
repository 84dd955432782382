/*
 * ptxas fuses a multiplication into the additions that use it, if nothing else uses it and they are all in its basic
 * block. A fused result is rounded differently, and a checkpoint (see state.h) ends a block. So where one comes between
 * a product and its sum, the product is computed again just before the sum. A "range" here is a run of instructions
 * that would have been one block for ptxas.
 */
#include "libguard/ptx/checks/fusion.h"
#include "libguard/ptx/checks/plan.h"

#include <string.h>

#define MAX_COPIES 8U

/* A product, or a copy or negation of one. */
struct product {
    uint32_t multiplication; /* the value that the multiplication wrote; 0 if this is no product */
    uint32_t range_start;    /* the first instruction of its range */
    uint32_t depth;          /* how many copies or negations lie between it and the multiplication */
    uint32_t other_uses;     /* for a multiplication: the uses of it and its copies that ptxas can't fuse */
};

struct fusions {
    struct ptx_checks *checks;
    const struct ptx_function *function;
    struct product *products; /* for each value */
    uint32_t range_start;
};

static bool may_fuse(const struct ptx_opcode *opcode)
{
    return opcode->type.is_float && !(opcode->modifiers & MOD_ROUNDED);
}

/* Whether ptxas ends a block here anyway. Repeating a product past such a place would fuse what wasn't fused. */
static bool ends_range(const struct ptx_instruction *instruction)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    if (instruction->guard && opcode->operation > OP_PURE && opcode->operation != OP_ARITHMETIC &&
        opcode->operation != OP_RCP_SQRT && opcode->operation != OP_MAPA)
        return true;
    switch (opcode->operation) {
    case OP_DIV:
    case OP_REM:
        return !may_fuse(opcode);
    case OP_RCP_SQRT:
        return (opcode->modifiers & MOD_ROUNDED) || (opcode->type.bits == 64 && !(opcode->modifiers & MOD_FLUSH));
    case OP_EFFECT_ONLY:
        return (strncmp(opcode->mnemonic, "membar", strlen("membar")) == 0 ||
                strncmp(opcode->mnemonic, "fence", strlen("fence")) == 0) &&
               !strstr(opcode->mnemonic, ".proxy");
    default:
        return opcode->operation == OP_CALL;
    }
}

static const struct product *product_in(const struct fusions *fusions, const struct ptx_operand *operand)
{
    const struct product *product = operand->kind == OPERAND_REGISTER ? &fusions->products[operand->value] : NULL;
    return product && product->multiplication && product->range_start == fusions->range_start ? product : NULL;
}

/* The product that an addition could fuse through its operand `slot`, or NULL. */
static const struct product *summed_product(const struct fusions *fusions, const struct ptx_instruction *sum,
                                            unsigned slot)
{
    const struct ptx_opcode *opcode = sum->opcode;
    if ((opcode->operation != OP_ADD && opcode->operation != OP_SUB) || !may_fuse(opcode) || !sum->is_simple ||
        sum->operand_count != 3)
        return NULL;
    const struct product *product = product_in(fusions, &sum->operands[slot]);
    if (!product || product == product_in(fusions, &sum->operands[3 - slot]))
        return NULL;
    unsigned modifiers = ptx_writer(fusions->function, product->multiplication)->opcode->modifiers;
    return (modifiers ^ opcode->modifiers) & MOD_FLUSH ? NULL : product;
}

static void note_instruction(struct fusions *fusions, const struct ptx_instruction *instruction)
{
    enum ptx_operation operation = instruction->opcode->operation;
    for (unsigned slot = 1; slot <= 2; slot++) {
        const struct product *summed = summed_product(fusions, instruction, slot);
        if (summed)
            fusions->products[summed->multiplication].other_uses--;
    }
    if (!instruction->is_simple || instruction->guard || instruction->operand_count > 3)
        return;
    uint32_t value = instruction->operands[0].value, uses = fusions->function->values.items[value].uses;
    const struct product *source = product_in(fusions, &instruction->operands[1]);
    /* A division counts as a product, because an approximate one ends in a multiplication. */
    if ((operation == OP_MUL || operation == OP_DIV) && may_fuse(instruction->opcode)) {
        fusions->products[value] = (struct product){value, fusions->range_start, 0, uses};
    } else if ((operation == OP_MOV || operation == OP_NEG) && source && source->depth < MAX_COPIES) {
        fusions->products[value] = (struct product){source->multiplication, fusions->range_start, source->depth + 1, 0};
        fusions->products[source->multiplication].other_uses += uses - 1;
    }
}

static struct ptx_term compute_again(struct fusions *fusions, uint32_t value)
{
    const struct ptx_instruction *instruction = ptx_writer(fusions->function, value);
    if (fusions->products[value].depth)
        compute_again(fusions, instruction->operands[1].value);
    return ptx_recompute(&fusions->checks->code, instruction);
}

static void repeat_separated_products(struct fusions *fusions, uint32_t block, uint32_t end,
                                      uint32_t *checkpoints_passed)
{
    const struct ptx_checkpoint *checkpoints = fusions->checks->checkpoints[block].items;
    const struct ptx_function *function = fusions->function;
    for (uint32_t i = fusions->range_start; i < end; i++)
        note_instruction(fusions, &function->instructions.items[i]);
    for (uint32_t i = fusions->range_start; i < end; i++) {
        const struct ptx_instruction *sum = &function->instructions.items[i];
        while (*checkpoints_passed < fusions->checks->checkpoints[block].count &&
               checkpoints[*checkpoints_passed].point.position <= 2 * i)
            ++*checkpoints_passed;
        for (unsigned slot = 1; slot <= 2 && *checkpoints_passed; slot++) {
            const struct product *product = summed_product(fusions, sum, slot);
            if (!product || fusions->products[product->multiplication].other_uses ||
                function->values.items[product->multiplication].defined.position >
                    checkpoints[*checkpoints_passed - 1].point.position)
                continue;
            uint32_t value = sum->operands[slot].value;
            ptx_insert_at(&fusions->checks->code, ptx_before(function, i), PHASE_MOVED);
            ptx_set_register(&fusions->checks->code, value, compute_again(fusions, value));
        }
    }
}

void ptx_keep_products_with_sums(struct ptx_checks *checks)
{
    struct ptx_function *function = checks->function;
    struct fusions fusions = {checks, function, ptx_new(function->arena, struct product, function->values.count), 0};
    for (uint32_t b = 0; b < function->blocks.count; b++) {
        const struct ptx_block *block = &function->blocks.items[b];
        uint32_t checkpoints_passed = 0;
        fusions.range_start = block->first;
        for (uint32_t i = block->first; checks->checkpoints[b].count && i <= block->last + 1; i++) {
            if (i > block->last || ends_range(&function->instructions.items[i])) {
                repeat_separated_products(&fusions, b, i, &checkpoints_passed);
                fusions.range_start = i + 1;
            }
        }
    }
}
