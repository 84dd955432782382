#include "libguard/sass/decode.h"

#define NEGATES_A SASS_BIT(72)
#define NEGATES_AT_32 SASS_BIT(63)
#define NEGATES_AT_64 SASS_BIT(75)
#define HAS_64_BIT_ADDRESS SASS_BIT(72)
#define MATRIX_COUNT SASS_FIELD(72, 2)
#define FLOAT_ATOMIC_TYPE SASS_FIELD(73, 4)
#define SHARED_SHIFT SASS_FIELD(78, 2)
#define CONSTANT_MODE SASS_FIELD(78, 2)
#define LOAD_CONDITION SASS_FIELD(64, 4)
#define COPY_FILLS_WITH_ZEROS SASS_BIT(82)
#define CLOCK_HAS_64_BITS SASS_BIT(80)
#define CONVERTED_SIZE SASS_FIELD(75, 2) /* its logarithm, in bytes */
#define SPARSE_METADATA SASS_FIELD(40, 8)
#define LONGEST_UNIFORM_RUN 8U
#define WARP_SIZE 32U

static unsigned register_at(sass_word word, unsigned place)
{
    return (unsigned)sass_get(word, SASS_FIELD(place, 8));
}

static unsigned uniform_at(sass_word word, unsigned place)
{
    return SASS_UR0 + (unsigned)sass_get(word, SASS_FIELD(place, 6));
}

static unsigned size_of(sass_word word, enum sass_sizing sizing, const struct sass_family *family)
{
    static const uint8_t plain[8] = {1, 1, 2, 2, 4, 8, 16};
    static const uint8_t floats[16] = {4, 8, 16, 4, 8, 16, 0, 0, 0, 4, 8, 16, 4, 8, 16, 8};
    switch (sizing) {
    case SIZING_LOAD_STORE:
        return plain[sass_get(word, SASS_ACCESS_TYPE)];
    case SIZING_ATOMIC:
        return family->atomic_bytes[sass_get(word, SASS_ACCESS_TYPE)];
    case SIZING_FLOAT_ATOMIC:
        return floats[sass_get(word, FLOAT_ATOMIC_TYPE)];
    default:
        return sass_get(word, MATRIX_COUNT) < 3 ? 16 : 0;
    }
}

bool sass_is_wide(const struct sass_address *address)
{
    return address->space == CG_SPACE_GLOBAL || address->space == CG_SPACE_NONE;
}

static bool is_copy(struct sass_address_layout layout)
{
    return !layout.result && !layout.data;
}

static uint8_t condition_of(sass_word word, struct sass_address_layout layout, bool is_wide)
{
    if (!is_wide || layout.access != CG_ACCESS_READ)
        return SASS_TRUE;
    /* A load's field counts the predicates backwards, so that 0 means "always". */
    return (uint8_t)(is_copy(layout) ? sass_get(word, SASS_PREDICATE_IN) : sass_get(word, LOAD_CONDITION) ^ SASS_TRUE);
}

bool sass_decode_address(struct sass_address *address, sass_word word, unsigned nth, const struct sass_family *family)
{
    struct sass_address_layout layout = sass_layout_of(word, nth);
    if (!layout.opcode)
        return false;
    bool has_uniform = layout.uniform && sass_get(word, SASS_HAS_UNIFORM) &&
                       !(family->has_descriptors && layout.descriptor && sass_get(word, SASS_BIT(layout.descriptor)));
    *address = (struct sass_address){
        .space = layout.space,
        .access = layout.access,
        .size = (uint8_t)size_of(word, layout.sizing, family),
        .lanes = layout.sizing == SIZING_MATRICES ? 8U << sass_get(word, MATRIX_COUNT) : WARP_SIZE,
        .guard = (uint8_t)sass_get(word, SASS_GUARD),
        .is_compare_and_swap = layout.compared,
        .base = (uint16_t)(layout.base ? register_at(word, layout.base) : SASS_RZ),
        .uniform = (uint16_t)(has_uniform ? uniform_at(word, layout.uniform) : SASS_URZ),
        .offset = (int32_t)sass_get_signed(word, layout.offset),
    };
    bool is_wide = sass_is_wide(address);
    address->condition = condition_of(word, layout, is_wide);
    address->has_wide_base = is_wide && (!has_uniform || sass_get(word, SASS_BIT(layout.wide_base)));
    address->has_size_in_address = is_wide && is_copy(layout) && sass_get(word, COPY_FILLS_WITH_ZEROS);
    if (layout.space == CG_SPACE_SHARED && layout.sizing != SIZING_MATRICES && !is_copy(layout)) {
        uint64_t scale = sass_get(word, SHARED_SHIFT);
        address->shift = (uint8_t)(scale ? scale + 1 : 0);
    }
    if (layout.space == CG_SPACE_CONSTANT) {
        address->bank = (uint8_t)sass_get(word, SASS_CONSTANT_BANK);
        if (address->base == SASS_RZ && address->uniform == SASS_URZ)
            address->offset = (int32_t)sass_get(word, layout.offset);
        return address->size && !sass_get(word, CONSTANT_MODE);
    }
    return address->size && (!is_wide || is_copy(layout) || sass_get(word, HAS_64_BIT_ADDRESS));
}

void sass_add_address(struct sass_set *set, const struct sass_address *address)
{
    sass_add(set, address->base, address->has_wide_base ? 2 : 1);
    sass_add(set, address->uniform, sass_is_wide(address) ? 2 : 1);
    sass_add(set, sass_predicate_register(address->guard), 1);
    sass_add(set, sass_predicate_register(address->condition), 1);
}

static bool decode_access(struct sass_instruction *instruction, const struct sass_family *family)
{
    sass_word word = instruction->word;
    struct sass_address address;
    if (!sass_decode_address(&address, word, 0, family))
        return false;
    struct sass_address_layout layout = sass_layout_of(word, 0);
    bool is_uniform = !layout.base;
    unsigned count = layout.sizing == SIZING_MATRICES ? address.lanes / 8U : (address.size + 3U) / 4;
    sass_add_address(&instruction->reads, &address);
    if (layout.descriptor && sass_get(word, SASS_HAS_UNIFORM))
        sass_add(&instruction->reads, uniform_at(word, layout.uniform), 2);
    if (layout.data)
        sass_add(&instruction->reads, register_at(word, layout.data), count);
    if (layout.compared)
        sass_add(&instruction->reads, register_at(word, layout.compared), count);
    if (layout.result) {
        instruction->result =
            (uint16_t)(is_uniform ? uniform_at(word, layout.result) : register_at(word, layout.result));
        instruction->opcode.d = (uint8_t)count;
    }
    /* A spinning compare-and-swap gives only whether it succeeded. */
    if (layout.compared && count > 1)
        instruction->opcode.traits |= TRAIT_AT_MOST;
    instruction->opcode.traits |= is_uniform ? 0 : TRAIT_QUEUED;
    if (sass_decode_address(&address, word, 1, family))
        sass_add_address(&instruction->reads, &address);
    return true;
}

static struct sass_operand operand_at(sass_word word, unsigned place, bool is_uniform, struct sass_field negates)
{
    return (struct sass_operand){.kind = OPERAND_REGISTER,
                                 .is_negated = sass_get(word, negates),
                                 .value = is_uniform ? uniform_at(word, place) : register_at(word, place)};
}

/* The operand at bit 32, which the form describes. */
static struct sass_operand special_operand(sass_word word, enum sass_form form, bool is_uniform)
{
    if (form == FORM_IMMEDIATE_B || form == FORM_IMMEDIATE_C)
        return (struct sass_operand){.kind = OPERAND_IMMEDIATE, .value = (uint32_t)sass_get(word, SASS_IMMEDIATE)};
    if (form == FORM_CONSTANT_B || form == FORM_CONSTANT_C)
        return (struct sass_operand){OPERAND_CONSTANT, (uint8_t)sass_get(word, SASS_CONSTANT_BANK),
                                     sass_get(word, NEGATES_AT_32), (uint32_t)sass_get(word, SASS_CONSTANT_OFFSET)};
    return operand_at(word, SASS_B.at, is_uniform || form != FORM_REGISTERS, NEGATES_AT_32);
}

static void decode_arithmetic(struct sass_instruction *instruction)
{
    sass_word word = instruction->word;
    const struct sass_opcode *opcode = &instruction->opcode;
    bool is_uniform = sass_is_uniform(word);
    enum sass_form form = opcode->traits & TRAIT_NO_FORM ? FORM_REGISTERS : sass_get(word, SASS_FORM);
    bool is_swapped = opcode->c && (form == FORM_IMMEDIATE_C || form == FORM_CONSTANT_C || form == FORM_UNIFORM_C);
    struct sass_operand *operands = instruction->operands;
    operands[0] = operand_at(word, SASS_A.at, is_uniform, NEGATES_A);
    operands[is_swapped ? 2 : 1] = special_operand(word, form, is_uniform);
    operands[is_swapped ? 1 : 2] = operand_at(word, SASS_C.at, is_uniform, NEGATES_AT_64);
    const uint8_t widths[] = {opcode->a, opcode->b, opcode->c};
    for (size_t i = 0; i < CG_COUNT(widths); i++) {
        if (!widths[i])
            operands[i] = (struct sass_operand){0};
        if (operands[i].kind == OPERAND_REGISTER)
            sass_add(&instruction->reads, operands[i].value, widths[i]);
    }
    bool has_uniform_result = is_uniform || opcode->traits & TRAIT_UNIFORM_D;
    instruction->result = (uint16_t)(has_uniform_result ? uniform_at(word, SASS_D.at) : register_at(word, SASS_D.at));
    if (opcode->traits & TRAIT_ANY_UNIFORM && sass_get(word, SASS_HAS_UNIFORM)) {
        static const uint8_t places[] = {24, 32, 40, 64};
        for (size_t i = 0; i < CG_COUNT(places); i++)
            sass_add(&instruction->reads, uniform_at(word, places[i]), LONGEST_UNIFORM_RUN);
    }
    if (opcode->c >= 4)
        sass_add(&instruction->reads, (unsigned)sass_get(word, SPARSE_METADATA), 1);
}

static void decode_predicates(struct sass_instruction *instruction)
{
    const struct sass_field fields[] = {SASS_PREDICATE_OUT, SASS_SECOND_OUT, SASS_PREDICATE_IN, SASS_SECOND_IN,
                                        SASS_THIRD_IN};
    for (size_t i = 0; i < CG_COUNT(fields); i++)
        if (instruction->opcode.traits >> i & 1)
            sass_add(1U << i < TRAIT_IN ? &instruction->writes : &instruction->reads,
                     sass_predicate_register((unsigned)sass_get(instruction->word, fields[i])), 1);

    enum sass_role role = instruction->opcode.role;
    if (role != ROLE_READ_PREDICATES && role != ROLE_WRITE_PREDICATES)
        return;
    struct sass_operand mask = instruction->operands[1];
    for (unsigned predicate = 0; predicate < SASS_TRUE; predicate++)
        if (mask.kind != OPERAND_IMMEDIATE || mask.value >> predicate & 1)
            sass_add(role == ROLE_READ_PREDICATES ? &instruction->reads : &instruction->writes, SASS_P0 + predicate, 1);
    instruction->opcode.traits |= mask.kind == OPERAND_IMMEDIATE ? 0 : TRAIT_AT_MOST;
}

void sass_decode(struct sass_instruction *instruction, sass_word word, const struct sass_family *family)
{
    *instruction = (struct sass_instruction){
        .word = word, .opcode = sass_opcode_of(word), .guard = (uint8_t)sass_get(word, SASS_GUARD), .result = SASS_RZ};
    struct sass_opcode *opcode = &instruction->opcode;
    if (opcode->role != ROLE_ACCESS && opcode->role != ROLE_LOAD_CONSTANT)
        decode_arithmetic(instruction);
    else if (!decode_access(instruction, family))
        opcode->role = ROLE_UNKNOWN;
    if (opcode->role == ROLE_UNKNOWN) {
        instruction->reads = instruction->writes = SASS_EVERY_REGISTER;
        *opcode = (struct sass_opcode){.traits = TRAIT_SLOW | (sass_may_access(word) ? TRAIT_UNCHECKED : 0)};
        return;
    }
    if ((opcode->role == ROLE_READ_CLOCK && !sass_get(word, CLOCK_HAS_64_BITS)) ||
        (opcode->traits & TRAIT_CONVERTS && 1U << sass_get(word, CONVERTED_SIZE) < sizeof(uint64_t)))
        opcode->d = 1;
    /* A uniform instruction's predicates are uniform too, and we never use those. */
    if (!sass_is_uniform(word)) {
        decode_predicates(instruction);
        sass_add(&instruction->reads, sass_predicate_register(instruction->guard), 1);
    }
    sass_add(&instruction->writes, instruction->result, opcode->d);
    if (!(opcode->traits & TRAIT_AT_MOST))
        instruction->sure_writes = instruction->writes;
    else if (opcode->d && opcode->d <= 8 && opcode->traits & TRAIT_SLOW)
        sass_add(&instruction->sure_writes, instruction->result, 1);
}

struct sass_operand sass_moved_operand(const struct sass_instruction *instruction)
{
    const struct sass_operand *operands = instruction->operands;
    const struct sass_opcode *opcode = &instruction->opcode;
    /* ptxas also moves by adding a product with 0, which runs in another unit. */
    bool is_product_with_0 = opcode->role == ROLE_MULTIPLY_ADD && opcode->c == 1 && operands[0].value == SASS_RZ &&
                             !sass_get(instruction->word, SASS_ADDS_CARRY) && !operands[2].is_negated;
    if (opcode->role == ROLE_MOVE && opcode->b)
        return operands[1];
    return is_product_with_0 ? operands[2] : (struct sass_operand){0};
}
