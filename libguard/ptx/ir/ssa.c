/* Builds SSA form (see function.h) by the usual method: phis at dominance frontiers, then renaming. */
#include "libguard/ptx/ir/ssa.h"
#include "libguard/ptx/ir/cfg.h"

struct register_facts {
    ptx_indices writers; /* the blocks that assign the register */
    bool needs_phis;
    uint32_t current; /* the value that it holds at the place being renamed */
};

struct change {
    uint32_t block, reg, value;
};

struct builder {
    struct ptx_function *function;
    struct register_facts *registers;
    PTX_LIST(struct change) undo;
};

static bool writes(const struct ptx_operand *operand)
{
    return operand->kind == OPERAND_REGISTER && operand->is_result;
}

static bool reads(const struct ptx_operand *operand)
{
    return operand && operand->kind == OPERAND_REGISTER && !operand->is_result;
}

/* A register needs no phi if it is written once, before every read. */
static void note_read(struct builder *builder, const struct ptx_operand *operand, uint32_t block)
{
    struct register_facts *facts = &builder->registers[operand->id];
    facts->needs_phis |= !facts->writers.count || !ptx_dominates(builder->function, facts->writers.items[0], block);
}

static void survey_block(struct builder *builder, uint32_t b)
{
    struct ptx_function *function = builder->function;
    for (uint32_t i = function->blocks.items[b].first; i <= function->blocks.items[b].last; i++) {
        const struct ptx_instruction *instruction = &function->instructions.items[i];
        if (instruction->guard)
            note_read(builder, instruction->guard, b);
        for (uint32_t k = instruction->operand_count; k--;) {
            const struct ptx_operand *operand = &instruction->operands[k];
            if (reads(operand))
                note_read(builder, operand, b);
            if (!writes(operand))
                continue;
            struct register_facts *facts = &builder->registers[operand->id];
            facts->needs_phis |=
                facts->writers.count || (instruction->guard && function->blocks.items[b].loop != PTX_NONE);
            ptx_push(function->arena, &facts->writers, b);
        }
    }
}

static ptx_indices *find_frontiers(struct ptx_function *function)
{
    const struct ptx_block *blocks = function->blocks.items;
    ptx_indices *frontiers = ptx_new(function->arena, ptx_indices, function->blocks.count);
    for (uint32_t b = 0; b < function->blocks.count; b++) {
        for (uint32_t p = 0; p < blocks[b].predecessors.count; p++) {
            for (uint32_t up = blocks[b].predecessors.items[p]; up != blocks[b].dominator; up = blocks[up].dominator) {
                if (frontiers[up].count && frontiers[up].items[frontiers[up].count - 1] == b)
                    break;
                ptx_spend(function->job, 4);
                ptx_push(function->arena, &frontiers[up], b);
            }
        }
    }
    return frontiers;
}

static uint32_t add_value(struct ptx_function *function, enum ptx_value_kind kind, uint32_t reg, struct ptx_point point)
{
    struct ptx_value value = {.kind = kind, .reg = reg, .bits = function->registers.items[reg].bits, .defined = point};
    value.instruction = point.position / 2;
    return ptx_push(function->arena, &function->values, value);
}

static void place_phis(struct builder *builder)
{
    struct ptx_function *function = builder->function;
    const ptx_indices *frontiers = find_frontiers(function);
    uint32_t *has_phi_for = ptx_new(function->arena, uint32_t, function->blocks.count);
    for (uint32_t reg = 0; reg < function->registers.count; reg++) {
        ptx_indices *pending = &builder->registers[reg].writers;
        while (builder->registers[reg].needs_phis && pending->count) {
            const ptx_indices *frontier = &frontiers[pending->items[--pending->count]];
            ptx_spend(function->job, frontier->count);
            for (uint32_t i = 0; i < frontier->count; i++) {
                uint32_t b = frontier->items[i];
                if (has_phi_for[b] == reg + 1)
                    continue;
                has_phi_for[b] = reg + 1;
                struct ptx_block *block = &function->blocks.items[b];
                ptx_spend(function->job, 8 + block->predecessors.count);
                uint32_t phi = add_value(function, VALUE_PHI, reg, ptx_before(function, block->first));
                function->values.items[phi].inputs = ptx_new(function->arena, uint32_t, block->predecessors.count);
                ptx_push(function->arena, &block->phis, phi);
                ptx_push(function->arena, pending, b);
            }
        }
    }
}

static void assign(struct builder *builder, uint32_t value)
{
    const struct ptx_value *assigned = &builder->function->values.items[value];
    uint32_t *current = &builder->registers[assigned->reg].current;
    ptx_push(builder->function->arena, &builder->undo,
             (struct change){assigned->defined.block, assigned->reg, *current});
    *current = value;
}

static void name_read(struct builder *builder, struct ptx_operand *operand)
{
    if (reads(operand)) {
        operand->value = builder->registers[operand->id].current;
        builder->function->values.items[operand->value].uses++;
    }
}

static void rename_instruction(struct builder *builder, uint32_t index)
{
    struct ptx_function *function = builder->function;
    struct ptx_instruction *instruction = &function->instructions.items[index];
    name_read(builder, instruction->guard);
    for (uint32_t k = 0; k < instruction->operand_count; k++)
        name_read(builder, &instruction->operands[k]);
    for (uint32_t k = 0; k < instruction->operand_count; k++) {
        struct ptx_operand *operand = &instruction->operands[k];
        if (!writes(operand))
            continue;
        operand->value =
            add_value(function, VALUE_RESULT, operand->id, (struct ptx_point){instruction->block, 2 * index + 1});
        if (instruction->guard) {
            uint32_t previous = builder->registers[operand->id].current;
            function->values.items[operand->value].previous = previous;
            function->values.items[previous].uses++;
        }
        assign(builder, operand->value);
    }
}

/* A binary search works here because a block's predecessors are listed in reverse postorder. */
static uint32_t index_among_predecessors(const struct ptx_function *function, const struct ptx_block *block, uint32_t b)
{
    uint32_t low = 0, high = block->predecessors.count - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (function->blocks.items[block->predecessors.items[middle]].order < function->blocks.items[b].order)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void rename_block(struct builder *builder, uint32_t b)
{
    struct ptx_function *function = builder->function;
    const struct ptx_block *block = &function->blocks.items[b];
    while (builder->undo.count && !ptx_dominates(function, builder->undo.items[builder->undo.count - 1].block, b)) {
        struct change change = builder->undo.items[--builder->undo.count];
        builder->registers[change.reg].current = change.value;
    }
    for (uint32_t i = 0; i < block->phis.count; i++)
        assign(builder, block->phis.items[i]);
    for (uint32_t i = block->first; i <= block->last; i++)
        rename_instruction(builder, i);
    for (uint32_t s = 0; s < block->successors.count; s++) {
        const struct ptx_block *next = &function->blocks.items[block->successors.items[s]];
        uint32_t edge = index_among_predecessors(function, next, b);
        for (uint32_t i = 0; i < next->phis.count; i++) {
            struct ptx_value *phi = &function->values.items[next->phis.items[i]];
            phi->inputs[edge] = builder->registers[phi->reg].current;
        }
    }
}

static void drop_unused_phis(struct ptx_function *function)
{
    struct ptx_value *values = function->values.items;
    ptx_indices pending = {0};
    for (uint32_t v = 0; v < function->values.count; v++)
        if (values[v].kind == VALUE_PHI && values[v].uses)
            ptx_push(function->arena, &pending, v);
    while (pending.count) {
        const struct ptx_value *phi = &values[pending.items[--pending.count]];
        for (uint32_t i = 0; i < function->blocks.items[phi->defined.block].predecessors.count; i++)
            if (!values[phi->inputs[i]].uses++ && values[phi->inputs[i]].kind == VALUE_PHI)
                ptx_push(function->arena, &pending, phi->inputs[i]);
    }
    for (uint32_t b = 0; b < function->blocks.count; b++) {
        ptx_indices *phis = &function->blocks.items[b].phis;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < phis->count; i++)
            if (values[phis->items[i]].uses)
                phis->items[kept++] = phis->items[i];
        phis->count = kept;
    }
}

static void list_values(struct ptx_function *function)
{
    for (uint32_t i = 0; i < function->order.count; i++) {
        const struct ptx_block *block = &function->blocks.items[function->order.items[i]];
        for (uint32_t p = 0; p < block->phis.count; p++)
            ptx_push(function->arena, &function->value_order, block->phis.items[p]);
        for (uint32_t index = block->first; index <= block->last; index++) {
            const struct ptx_instruction *instruction = &function->instructions.items[index];
            for (uint32_t k = 0; k < instruction->operand_count; k++)
                if (writes(&instruction->operands[k]))
                    ptx_push(function->arena, &function->value_order, instruction->operands[k].value);
        }
    }
}

void ptx_build_ssa(struct ptx_function *function)
{
    struct builder builder = {.function = function};
    builder.registers = ptx_new(function->arena, struct register_facts, function->registers.count);
    ptx_push(function->arena, &function->values, (struct ptx_value){.kind = VALUE_UNDEFINED});
    for (uint32_t i = 0; i < function->order.count; i++)
        survey_block(&builder, function->order.items[i]);
    place_phis(&builder);
    for (uint32_t i = 0; i < function->tree.count; i++)
        rename_block(&builder, function->tree.items[i]);
    drop_unused_phis(function);
    list_values(function);
}
