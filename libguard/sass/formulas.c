#include "libguard/sass/formulas.h"

#define MAX_SCALE (1U << 20)
#define MAX_OFFSET (1 << 24)
#define SHIFT_TYPE SASS_FIELD(73, 4)
#define RIGHT_SIGNED_32 0xaU

enum { LOW, HIGH };

/* One word of a sum: kept + (added << shift). */
struct addition {
    struct sass_operand kept, added;
    uint16_t copy; /* of `kept` */
    unsigned shift;
    unsigned low; /* of a shifted addition: the word whose top bits go into the high one */
};

static uint16_t plain(unsigned reg)
{
    return (uint16_t)(reg == SASS_URZ ? SASS_RZ : reg);
}

static bool is_register(struct sass_operand operand)
{
    return operand.kind == OPERAND_REGISTER && !operand.is_negated;
}

static bool is_zero(struct sass_operand operand)
{
    return operand.kind == OPERAND_NONE || (operand.kind == OPERAND_IMMEDIATE && !operand.value) ||
           (is_register(operand) && plain(operand.value) == SASS_RZ);
}

static uint16_t root_word(const struct sass_rewind *rewind, unsigned word)
{
    const struct sass_origin *origin = rewind->origin;
    return origin->has_root ? sass_copy_of(origin->bank, origin->offset + word * sizeof(uint32_t)) : UINT16_MAX;
}

bool sass_rewind_is_whole(const struct sass_rewind *rewind)
{
    for (size_t predicate = 0; predicate < CG_COUNT(rewind->carries); predicate++)
        if (rewind->carries[predicate])
            return false;
    const struct sass_formula *formula = &rewind->formula;
    return (formula->index[HIGH] == SASS_RZ || rewind->high_scale == formula->scale) && formula->scale <= MAX_SCALE &&
           rewind->offset <= MAX_OFFSET && rewind->offset >= -MAX_OFFSET;
}

static void update(struct sass_rewind *rewind)
{
    struct sass_formula *formula = &rewind->formula;
    bool is_open = formula->kind == BASE_UNKNOWN && sass_is_wide(rewind->address) && sass_rewind_is_whole(rewind);
    if (is_open && rewind->copies[LOW] == root_word(rewind, LOW) && rewind->copies[HIGH] == root_word(rewind, HIGH)) {
        formula->kind = BASE_ROOT;
        formula->base[LOW] = formula->base[HIGH] = SASS_RZ;
    }
    /* Of two 64-bit values that are simply added, either may be the pointer. */
    if (is_open && rewind->origin->may_be_loaded && rewind->copies[LOW] == SASS_LOADED_LOW &&
        rewind->copies[HIGH] == SASS_LOADED_HIGH && formula->base[LOW] < SASS_RZ && formula->base[HIGH] < SASS_RZ &&
        (formula->scale != 1 || !sass_has_wide_index(formula)))
        formula->kind = BASE_LOADED;

    rewind->inputs = (struct sass_set){0};
    for (unsigned word = LOW; word <= HIGH; word++) {
        sass_add(&rewind->inputs, formula->base[word], 1);
        sass_add(&rewind->inputs, formula->index[word], 1);
    }
    sass_add(&rewind->inputs, sass_predicate_register(rewind->address->guard), 1);
    sass_add(&rewind->inputs, sass_predicate_register(rewind->address->condition), 1);
    for (unsigned predicate = 0; predicate < CG_COUNT(rewind->carries); predicate++)
        sass_add(&rewind->inputs, SASS_P0 + predicate, !!rewind->carries[predicate]);
}

void sass_rewind_start(struct sass_rewind *rewind, const struct sass_address *address, const struct sass_origin *origin)
{
    uint16_t high = address->has_wide_base && address->base != SASS_RZ ? address->base + 1 : SASS_RZ;
    struct sass_formula formula = {{address->base, high}, {SASS_RZ, SASS_RZ}, 0, BASE_UNKNOWN};
    if (address->uniform != SASS_URZ || address->shift) {
        bool is_pair = address->uniform != SASS_URZ && sass_is_wide(address);
        formula = (struct sass_formula){{plain(address->uniform), is_pair ? plain(address->uniform + 1U) : SASS_RZ},
                                        {address->base, high},
                                        address->base == SASS_RZ ? 0 : 1U << address->shift,
                                        BASE_UNKNOWN};
    }
    *rewind = (struct sass_rewind){.formula = formula,
                                   .offset = address->offset,
                                   .address = address,
                                   .origin = origin,
                                   .high_scale = formula.scale,
                                   .copies = {origin->copies[2], origin->copies[3]}};
    update(rewind);
}

static bool undo_move(struct sass_rewind *rewind, unsigned result, struct sass_operand moved, uint16_t copy)
{
    struct sass_formula *formula = &rewind->formula;
    if (!is_register(moved) && !is_zero(moved))
        return false;
    uint16_t source = is_zero(moved) ? SASS_RZ : (uint16_t)moved.value;
    for (unsigned word = LOW; word <= HIGH; word++) {
        rewind->copies[word] = formula->base[word] == result ? copy : rewind->copies[word];
        formula->base[word] = formula->base[word] == result ? source : formula->base[word];
        formula->index[word] = formula->index[word] == result ? source : formula->index[word];
    }
    return formula->kind != BASE_LOADED || source < SASS_RZ;
}

static bool undo_sign(struct sass_formula *formula, const struct sass_instruction *instruction)
{
    const struct sass_operand *operands = instruction->operands;
    unsigned result = instruction->result;
    if (sass_get(instruction->word, SHIFT_TYPE) != RIGHT_SIGNED_32 ||
        !sass_get(instruction->word, SASS_TAKES_HIGH_WORD) || operands[1].kind != OPERAND_IMMEDIATE ||
        operands[1].value != 31 || operands[2].kind != OPERAND_REGISTER || operands[2].value != formula->index[LOW] ||
        result == formula->index[LOW] || result == formula->base[LOW] || result == formula->base[HIGH])
        return false;
    formula->index[HIGH] = SASS_SIGN;
    return true;
}

/* A formula has one index, so all that is added to it must be the same value. */
static bool take_index(struct sass_rewind *rewind, unsigned word, unsigned reg)
{
    uint16_t *index = &rewind->formula.index[word];
    bool is_unset = *index == SASS_RZ && !(word == LOW ? rewind->formula.scale : rewind->high_scale);
    *index = is_unset ? plain(reg) : *index;
    return *index == plain(reg);
}

static bool undo_wide_product(struct sass_rewind *rewind, const struct sass_instruction *instruction,
                              const struct sass_origin *origin)
{
    const struct sass_operand *operands = instruction->operands;
    struct sass_formula *formula = &rewind->formula;
    if (formula->base[LOW] != instruction->result || formula->base[HIGH] != instruction->result + 1 ||
        !sass_rewind_is_whole(rewind) || sass_get(instruction->word, SASS_ADDS_CARRY) ||
        sass_get(instruction->word, SASS_PREDICATE_OUT) != SASS_TRUE || !is_register(operands[0]) ||
        operands[1].kind != OPERAND_IMMEDIATE || operands[1].value - 1 >= MAX_SCALE || !is_register(operands[2]) ||
        is_zero(operands[2]))
        return false;
    if (!take_index(rewind, LOW, operands[0].value) ||
        !take_index(rewind, HIGH, sass_get(instruction->word, SASS_IS_SIGNED) ? SASS_SIGN : SASS_RZ))
        return false;
    formula->scale += operands[1].value;
    rewind->high_scale += operands[1].value;
    for (unsigned word = LOW; word <= HIGH; word++) {
        formula->base[word] = (uint16_t)(operands[2].value + word);
        rewind->copies[word] = origin->copies[2 + word];
    }
    return true;
}

static bool read_shifted_addition(struct addition *addition, const struct sass_instruction *instruction,
                                  const struct sass_origin *origin, unsigned word)
{
    const struct sass_operand *operands = instruction->operands;
    struct sass_operand added = operands[word == LOW ? 0 : 2];
    added.is_negated = false;
    if (word == HIGH && sass_get(instruction->word, SASS_IS_SIGNED))
        added = (struct sass_operand){.kind = OPERAND_REGISTER, .value = SASS_SIGN};
    *addition = (struct addition){operands[1], added, origin->copies[1],
                                  (unsigned)sass_get(instruction->word, SASS_SHIFT_COUNT), operands[0].value};
    bool has_shift = addition->shift;
    /* A shift by 1 leaves only the sign in the high word, as no shift does, and ptxas uses it for that. */
    addition->shift -= addition->shift == 1 && added.value == SASS_SIGN;
    return has_shift && 1U << addition->shift <= MAX_SCALE && is_register(operands[0]) && is_register(added) &&
           sass_get(instruction->word, SASS_TAKES_HIGH_WORD) == word;
}

static bool read_addition(struct addition *addition, const struct sass_rewind *rewind,
                          const struct sass_instruction *instruction, const struct sass_origin *origin, unsigned word)
{
    const struct sass_operand *operands = instruction->operands;
    size_t kept = 0, added = 1;
    if (instruction->opcode.role == ROLE_SHIFT_ADD)
        return read_shifted_addition(addition, instruction, origin, word);
    if (instruction->opcode.role == ROLE_MULTIPLY_ADD) {
        added = 2;
        if (word == LOW || instruction->opcode.c != 1 ||
            !(is_zero(operands[0]) || (operands[1].kind == OPERAND_IMMEDIATE && operands[1].value == 1)))
            return false;
    } else if (instruction->opcode.role != ROLE_ADD || !instruction->opcode.c || !is_zero(operands[2]) ||
               sass_get(instruction->word, SASS_SECOND_OUT) != SASS_TRUE ||
               (word == HIGH && sass_get(instruction->word, SASS_SECOND_IN) != SASS_FALSE)) {
        return false;
    }
    if (is_register(operands[added]) && (is_zero(operands[kept]) || origin->copies[added] == root_word(rewind, word) ||
                                         operands[kept].value == rewind->formula.index[word])) {
        kept = added;
        added = 0;
    }
    *addition = (struct addition){operands[kept], operands[added], origin->copies[kept], 0, 0};
    return true;
}

static bool undo_addition(struct sass_rewind *rewind, const struct sass_instruction *instruction,
                          const struct sass_origin *origin)
{
    struct sass_formula *formula = &rewind->formula;
    unsigned word = formula->base[HIGH] == instruction->result ? HIGH : LOW;
    uint64_t out = sass_get(instruction->word, SASS_PREDICATE_OUT), in = sass_get(instruction->word, SASS_PREDICATE_IN);
    uint64_t carry = word == LOW ? out : in;
    struct addition addition;
    if (formula->base[word] != instruction->result || formula->base[LOW] == formula->base[HIGH] ||
        instruction->result == SASS_RZ || sass_get(instruction->word, SASS_ADDS_CARRY) != word || carry >= SASS_TRUE ||
        (word == HIGH && out != SASS_TRUE) || !read_addition(&addition, rewind, instruction, origin, word) ||
        !is_register(addition.kept))
        return false;
    bool doubles_signed =
        word == LOW && addition.shift == 1 && rewind->carries[carry] == 1 && formula->index[HIGH] == SASS_SIGN;
    if (!doubles_signed && rewind->carries[carry] != (word == LOW ? addition.shift + 1 : 0))
        return false;
    rewind->high_scale += doubles_signed;
    bool is_shifted = instruction->opcode.role == ROLE_SHIFT_ADD;
    rewind->carries[carry] = word == LOW ? 0 : (uint8_t)(addition.shift + 1);
    formula->base[word] = plain(addition.kept.value);
    rewind->copies[word] = addition.copy;
    if (addition.added.kind == OPERAND_IMMEDIATE) {
        rewind->offset = (int64_t)((uint64_t)rewind->offset + ((uint64_t)addition.added.value << 32 * word));
        return true;
    }
    if (!is_register(addition.added) || !take_index(rewind, word, addition.added.value) ||
        (is_shifted && !take_index(rewind, LOW, addition.low)))
        return is_zero(addition.added) && !is_shifted;
    *(word == LOW ? &formula->scale : &rewind->high_scale) += (unsigned)!is_zero(addition.added) << addition.shift;
    return true;
}

static bool undo(struct sass_rewind *rewind, const struct sass_instruction *instruction,
                 const struct sass_origin *origin)
{
    struct sass_formula *formula = &rewind->formula;
    struct sass_operand moved = sass_moved_operand(instruction);
    if (moved.kind != OPERAND_NONE)
        return undo_move(rewind, instruction->result, moved, origin->copies[instruction->opcode.c ? 2 : 1]);
    if (instruction->opcode.role == ROLE_SHIFT)
        return undo_sign(formula, instruction);
    struct sass_set kept = {0};
    sass_add(&kept, formula->index[LOW], 1);
    sass_add(&kept, formula->index[HIGH], 1);
    sass_add(&kept, sass_predicate_register(rewind->address->guard), 1);
    sass_add(&kept, sass_predicate_register(rewind->address->condition), 1);
    if (formula->kind != BASE_UNKNOWN || sass_overlap(&kept, &instruction->writes))
        return false;
    if (instruction->opcode.role == ROLE_MULTIPLY_ADD && instruction->opcode.d == 2)
        return undo_wide_product(rewind, instruction, origin);
    return undo_addition(rewind, instruction, origin);
}

bool sass_rewind_step(struct sass_rewind *rewind, const struct sass_instruction *instruction,
                      const struct sass_origin *operands)
{
    if (!sass_overlap(&rewind->inputs, &instruction->writes))
        return true;
    if (!sass_is_wide(rewind->address) || sass_is_uniform(instruction->word) ||
        (instruction->guard != SASS_TRUE && instruction->guard != rewind->address->guard) ||
        !undo(rewind, instruction, operands))
        return false;
    update(rewind);
    return true;
}
