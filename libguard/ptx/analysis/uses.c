/* Follows loaded values forwards to learn which may be marked, and uses backwards to learn which marks matter. */
#include "libguard/ptx/analysis/uses.h"
#include "libguard/ptx/analysis/facts.h"

#include <string.h>

#define MAX_ROUNDS 64U
#define MAX_REGION_BLOCKS 64U
/* Each mark that goes round a loop takes a register, and a loop with many sums has none to spare. */
#define MAX_MARKS_IN_LOOP 16U

enum { MAY_BE_COPY = 1, MAY_BE_RESULT = 2 };

static bool starts_with(const struct ptx_opcode *opcode, const char *prefix)
{
    return strncmp(opcode->mnemonic, prefix, strlen(prefix)) == 0;
}

static unsigned bits_of(const struct ptx_function *function, const struct ptx_operand *operand)
{
    return operand->kind == OPERAND_REGISTER ? function->registers.items[operand->id].bits : 0;
}

static bool is_in_filled_space(const struct ptx_opcode *opcode)
{
    return opcode->spaces[0] <= SPACE_LOCAL;
}

/* A byte matches the pattern too often to be tested. An ordered load may be polling a flag that is yet to be set. */
static enum ptx_flow flow_of_load(const struct ptx_function *function, const struct ptx_instruction *load)
{
    const struct ptx_opcode *opcode = load->opcode;
    unsigned bits = opcode->type.bits;
    bool fits = bits == 32 || bits == 64 || (bits == 16 && bits_of(function, &load->operands[0]) <= 16);
    return fits && is_in_filled_space(opcode) && !(opcode->modifiers & MOD_ORDERED) &&
                   load->operand_count > opcode->vector && load->operands[opcode->vector].is_address
               ? FLOW_LOAD
               : FLOW_NONE;
}

static enum ptx_flow flow_of_conversion(const struct ptx_function *function, const struct ptx_instruction *cvt)
{
    struct ptx_type to = cvt->opcode->type, from = cvt->opcode->source_type;
    if (bits_of(function, &cvt->operands[1]) > from.bits || (!to.is_float && !from.is_float && to.bits < 32))
        return FLOW_NONE;
    if (cvt->operand_count > 2)
        return FLOW_CONVERT_PAIR;
    return !to.is_float && !from.is_float && to.bits <= from.bits ? FLOW_COPY : FLOW_COMPUTE;
}

static enum ptx_flow flow_of_arithmetic(const struct ptx_function *function, const struct ptx_instruction *instruction)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    struct ptx_type type = opcode->source_type;
    int64_t shift;
    /* Half of the pattern is a NaN, but it is also an ordinary 16-bit integer. */
    if (!instruction->is_simple || (!type.is_float && type.bits != 1 && type.bits < 32) ||
        (!type.is_float && (opcode->modifiers & MOD_VARIANT)))
        return FLOW_NONE;
    switch (opcode->operation) {
    case OP_ADD:
    case OP_SUB:
    case OP_DIV:
    case OP_NEG:
    case OP_ABS:
    case OP_NOT:
    case OP_RCP_SQRT:
        return FLOW_COMPUTE;
    case OP_XOR: /* compilers merge bit fields with it, and a value may cancel itself */
        return type.bits == 1 ? FLOW_COMPUTE : FLOW_NONE;
    case OP_ARITHMETIC:
        return type.is_float ? FLOW_COMPUTE : FLOW_NONE;
    case OP_MUL:
    case OP_MAD:
        return type.is_float ? FLOW_COMPUTE : instruction->operand_count >= 3 ? FLOW_PRODUCT : FLOW_NONE;
    case OP_MIN:
    case OP_MAX:
        return type.is_float ? FLOW_COMPUTE : FLOW_EXTREME;
    case OP_SHL:
        return instruction->operand_count == 3 && ptx_constant_of(function, &instruction->operands[2], &shift) &&
                       shift <= CG_LONGEST_SCALING_SHIFT
                   ? FLOW_COMPUTE
                   : FLOW_NONE;
    case OP_AND:
    case OP_OR:
        if (type.bits != 1 || instruction->operand_count != 3)
            return FLOW_NONE;
        return opcode->operation == OP_AND ? FLOW_AND : FLOW_OR;
    case OP_SETP:
        return instruction->operand_count == 3 ? FLOW_COMPUTE : FLOW_NONE;
    case OP_CVT:
        return flow_of_conversion(function, instruction);
    default:
        return FLOW_NONE;
    }
}

static bool is_plain_shuffle(const struct ptx_instruction *instruction)
{
    for (uint32_t k = 0; k < instruction->operand_count; k++)
        if (!instruction->operands[k].is_result && instruction->operands[k].kind != OPERAND_REGISTER &&
            instruction->operands[k].kind != OPERAND_INTEGER)
            return false;
    return starts_with(instruction->opcode, "shfl.") && !instruction->guard;
}

static enum ptx_flow flow_of(const struct ptx_function *function, const struct ptx_instruction *instruction)
{
    /* No branch may go among a call's arguments, so nothing is followed there. */
    if (instruction->operand_count < 2 || instruction[0].in_call_sequence || instruction[1].in_call_sequence)
        return FLOW_NONE;
    switch (instruction->opcode->operation) {
    case OP_LOAD:
        return flow_of_load(function, instruction);
    case OP_MOV:
        return instruction->operand_count > 2 && !instruction->operands[1].is_result ? FLOW_PACK : FLOW_COPY;
    case OP_CVTA:
        return FLOW_COPY;
    case OP_SELP:
        return instruction->is_simple && instruction->operand_count == 4 ? FLOW_SELECT : FLOW_NONE;
    case OP_NO_EFFECT:
        return is_plain_shuffle(instruction) ? FLOW_SHUFFLE : FLOW_NONE;
    default:
        return flow_of_arithmetic(function, instruction);
    }
}

static bool writes_memory(const struct ptx_instruction *instruction)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    return opcode->addresses[0].access > CG_ACCESS_READ && opcode->spaces[0] != SPACE_LOCAL &&
           opcode->spaces[0] != SPACE_PARAM;
}

/*
 * Whether more than registers depends on the way that is taken from a block, before the ways join. Functions such as
 * sinf branch on their argument, and their result may yet be dropped.
 */
static bool branch_has_effect(const struct ptx_function *function, const struct ptx_block *from)
{
    uint64_t ahead = 1; /* a bit for each block that is still to be looked at, by its distance in reverse postorder */
    for (uint32_t distance = 0; ahead; distance++) {
        if (!(ahead >> distance & 1U))
            continue;
        ahead &= ~(1ULL << distance);
        if (distance && !ahead)
            return false;
        const struct ptx_block *block = &function->blocks.items[function->order.items[from->order + distance]];
        for (uint32_t i = block->first; distance && i <= block->last; i++)
            if (block->has_exit || writes_memory(&function->instructions.items[i]))
                return true;
        for (uint32_t i = 0; i < block->successors.count; i++) {
            uint32_t next = function->blocks.items[block->successors.items[i]].order;
            if (next <= from->order || next - from->order >= MAX_REGION_BLOCKS)
                return true;
            if (next > block->order)
                ahead |= 1ULL << (next - from->order);
        }
    }
    return false;
}

static bool is_atomic(const struct ptx_opcode *opcode)
{
    return (starts_with(opcode, "atom.") || starts_with(opcode, "red.")) && !strstr(opcode->mnemonic, ".async");
}

/* The other atomics set single bits or whole words, as a first write may. */
bool ptx_is_counting_atomic(const struct ptx_instruction *instruction)
{
    static const char *const operations[] = {".add.", ".inc.", ".dec.", ".min.", ".max."};
    const struct ptx_opcode *opcode = instruction->opcode;
    if (!is_atomic(opcode) || !is_in_filled_space(opcode) || opcode->vector > 1 || instruction->in_call_sequence ||
        (opcode->type.bits != 32 && opcode->type.bits != 64))
        return false;
    for (size_t i = 0; i < CG_COUNT(operations); i++)
        if (strstr(opcode->mnemonic, operations[i]))
            return true;
    return false;
}

enum cg_value_mark ptx_possible_mark(const struct ptx_uses *uses, uint32_t value, enum cg_value_mark mark)
{
    unsigned sources = uses->sources[value];
    if (mark == MARK_NONE || !sources || (mark == MARK_COMPUTED && sources == MAY_BE_COPY))
        return MARK_NONE;
    return sources == MAY_BE_RESULT ? MARK_ANY : mark;
}

static bool is_computed_with(enum ptx_flow flow, const struct ptx_operand *operand)
{
    return flow >= FLOW_COMPUTE || (flow == FLOW_SELECT && operand->slot == 3);
}

enum cg_value_mark ptx_source_mark(const struct ptx_uses *uses, uint32_t instruction, const struct ptx_operand *operand,
                                   enum cg_value_mark mark)
{
    enum ptx_flow flow = uses->flows[instruction];
    if (flow <= FLOW_LOAD || operand->kind != OPERAND_REGISTER || operand->is_result ||
        (flow == FLOW_SHUFFLE && operand->slot != 1))
        return MARK_NONE;
    return ptx_possible_mark(uses, operand->value, is_computed_with(flow, operand) ? MARK_ANY : mark);
}

enum cg_value_mark ptx_used_mark(const struct ptx_uses *uses, uint32_t instruction, const struct ptx_operand *operand)
{
    const struct ptx_instruction *user = &uses->function->instructions.items[instruction];
    const struct ptx_opcode *opcode = user->opcode;
    enum cg_effect effect = CG_EFFECT_NONE;
    if (!operand || operand->kind != OPERAND_REGISTER || operand->is_result || user->in_call_sequence)
        return MARK_NONE;
    if (operand == user->guard)
        effect = uses->decides[instruction] ? CG_EFFECT_DECISION : CG_EFFECT_NONE;
    else if (operand->is_address)
        effect = opcode->addresses[0].measure == MEASURE_TYPE ? CG_EFFECT_ADDRESS : CG_EFFECT_NONE;
    else if (opcode->operation == OP_INDEXED_BRANCH)
        effect = CG_EFFECT_DECISION;
    else if (ptx_is_counting_atomic(user))
        effect = CG_EFFECT_ATOMIC;
    else if (starts_with(opcode, "st.") && writes_memory(user) && opcode->addresses[0].measure == MEASURE_TYPE &&
             operand->slot == 1 && bits_of(uses->function, operand) <= opcode->type.bits)
        effect = CG_EFFECT_STORE;
    return ptx_possible_mark(uses, operand->value, cg_reported_mark(effect));
}

static unsigned sources_of(const struct ptx_uses *uses, const struct ptx_value *value)
{
    unsigned sources = 0;
    if (value->kind == VALUE_PHI) {
        for (uint32_t i = 0; i < ptx_input_count(uses->function, value); i++)
            sources |= uses->sources[value->inputs[i]];
        return sources;
    }
    const struct ptx_instruction *writer = &uses->function->instructions.items[value->instruction];
    enum ptx_flow flow = uses->flows[value->instruction];
    if (flow == FLOW_NONE || (flow == FLOW_SHUFFLE && value->bits == 1))
        return 0;
    for (const struct ptx_operand *operand = writer->operands; operand < writer->operands + writer->operand_count;
         operand++)
        if (ptx_source_mark(uses, value->instruction, operand, MARK_ANY) != MARK_NONE)
            sources |= is_computed_with(flow, operand) ? MAY_BE_RESULT : uses->sources[operand->value];
    return sources | uses->sources[value->previous] | (flow == FLOW_LOAD ? MAY_BE_COPY : 0);
}

/* Values in a loop that is `crowded` get no sources. If the sources don't settle, no value has any. */
static void find_sources(struct ptx_uses *uses, const bool *crowded)
{
    const struct ptx_function *function = uses->function;
    bool changed = true;
    memset(uses->sources, 0, function->values.count);
    for (unsigned round = 0; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        for (uint32_t i = 0; i < function->value_order.count; i++) {
            uint32_t v = function->value_order.items[i];
            uint32_t loop = function->blocks.items[function->values.items[v].defined.block].loop;
            unsigned sources = loop != PTX_NONE && crowded[loop] ? 0 : sources_of(uses, &function->values.items[v]);
            changed |= sources != uses->sources[v];
            uses->sources[v] = (uint8_t)sources;
        }
    }
    if (changed)
        memset(uses->sources, 0, function->values.count);
}

static void want(struct ptx_uses *uses, ptx_indices *pending, uint32_t value, enum cg_value_mark mark)
{
    mark = ptx_possible_mark(uses, value, mark);
    if (mark == MARK_NONE || ptx_is_wanted(uses, value, mark))
        return;
    uses->wanted[value] |= 1U << mark;
    ptx_push(uses->function->arena, pending, value * MARK_NONE + mark);
}

static void find_wanted(struct ptx_uses *uses)
{
    const struct ptx_function *function = uses->function;
    ptx_indices pending = {0};
    memset(uses->wanted, 0, function->values.count);
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const struct ptx_instruction *user = &function->instructions.items[i];
        if (user->guard)
            want(uses, &pending, user->guard->value, ptx_used_mark(uses, i, user->guard));
        for (uint32_t k = 0; k < user->operand_count; k++)
            want(uses, &pending, user->operands[k].value, ptx_used_mark(uses, i, &user->operands[k]));
    }
    while (pending.count) {
        uint32_t next = pending.items[--pending.count];
        const struct ptx_value *value = &function->values.items[next / MARK_NONE];
        const struct ptx_instruction *writer = &function->instructions.items[value->instruction];
        enum cg_value_mark mark = next % MARK_NONE;
        want(uses, &pending, value->previous, mark);
        for (uint32_t i = 0; value->kind == VALUE_PHI && i < ptx_input_count(function, value); i++)
            want(uses, &pending, value->inputs[i], mark);
        for (uint32_t k = 0; value->kind == VALUE_RESULT && k < writer->operand_count; k++)
            want(uses, &pending, writer->operands[k].value,
                 ptx_source_mark(uses, value->instruction, &writer->operands[k], mark));
    }
}

static bool find_crowded_loops(const struct ptx_uses *uses, bool *crowded)
{
    const struct ptx_function *function = uses->function;
    bool any = false;
    for (uint32_t loop = 0; loop < function->loops.count; loop++) {
        const ptx_indices *phis = &function->blocks.items[function->loops.items[loop].header].phis;
        uint32_t marks = 0;
        for (uint32_t i = 0; i < phis->count; i++)
            marks += uses->wanted[phis->items[i]] != 0;
        any |= crowded[loop] = marks > MAX_MARKS_IN_LOOP;
    }
    return any;
}

void ptx_find_uses(struct ptx_uses *uses, const struct ptx_function *function)
{
    struct ptx_arena *arena = function->arena;
    bool *crowded = ptx_new(arena, bool, function->loops.count);
    *uses = (struct ptx_uses){function, ptx_new(arena, uint8_t, function->instructions.count),
                              ptx_new(arena, bool, function->instructions.count),
                              ptx_new(arena, uint8_t, function->values.count),
                              ptx_new(arena, uint8_t, function->values.count)};
    for (uint32_t b = 0; b < function->order.count; b++) {
        const struct ptx_block *block = &function->blocks.items[function->order.items[b]];
        for (uint32_t i = block->first; i <= block->last; i++) {
            const struct ptx_instruction *instruction = &function->instructions.items[i];
            enum ptx_operation operation = instruction->opcode->operation;
            uses->flows[i] = (uint8_t)flow_of(function, instruction);
            uses->decides[i] = instruction->guard && (writes_memory(instruction) || operation == OP_EXIT ||
                                                      (operation == OP_BRANCH && branch_has_effect(function, block)));
        }
    }
    find_sources(uses, crowded);
    find_wanted(uses);
    if (find_crowded_loops(uses, crowded)) {
        find_sources(uses, crowded);
        find_wanted(uses);
    }
}
