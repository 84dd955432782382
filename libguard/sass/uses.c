#include "libguard/sass/uses.h"

#include "libguard/instrument/uses.h"

#define MAX_STEPS 1024U
#define MAX_BLOCKS 16U
#define MEMORY_ORDER SASS_FIELD(77, 4)
#define READ_ONLY_ORDER 4U /* from sm_80 on */
#define ATOMIC_OPERATION SASS_FIELD(87, 3)
#define ATOMIC_EXCHANGES SASS_BIT(90) /* in an atomic that has a result */
#define AWAITS_EARLIER_GRID 0x02eU
#define FIRST_ORDERING_OPERATION 0x11aU

enum { A = 1, B = 2, C = 4 };

/* By SASS_OPERATION: the operands that floating-point instructions compute with. The decoder may list more. */
static const uint8_t float_operands[512] = {
    [0x009] = A | B,     /* FMNMX */
    [0x020] = A | B,     /* FMUL */
    [0x021] = A | B,     /* FADD */
    [0x023] = A | B | C, /* FFMA */
    [0x028] = A | B,     /* DMUL */
    [0x029] = A | C,     /* DADD */
    [0x02b] = A | B | C, /* DFMA */
    [0x030] = A | B,     /* HADD2 */
    [0x031] = A | B | C, /* HFMA2 */
    [0x032] = A | B,     /* HMUL2 */
    [0x035] = A | B | C, /* HFMA2.MMA */
    [0x03e] = B,         /* F2FP */
    [0x045] = B,         /* I2FP */
    [0x104] = B,         /* F2F */
    [0x108] = B,         /* MUFU */
};

/* The registers that surely have each mark. The load's guard is among the first while it keeps its value. */
struct marks {
    struct sass_set of[MARK_NONE];
};

struct search {
    const struct sass_function *function;
    unsigned guard; /* of the load */
    unsigned steps, block_count;
    bool has_use;
    struct {
        uint32_t number;
        bool is_pending;
        struct marks marks; /* on every way in so far */
    } blocks[MAX_BLOCKS];
};

static bool is_zero(struct sass_operand operand)
{
    return operand.kind == OPERAND_NONE || (operand.kind == OPERAND_IMMEDIATE && !operand.value) ||
           (operand.kind == OPERAND_REGISTER && (operand.value == SASS_RZ || operand.value == SASS_URZ));
}

/* ptxas also moves and packs values with integer arithmetic, and a factor in a register may be a mask of 0 or 1. */
static unsigned computed_operands(const struct sass_instruction *instruction)
{
    const struct sass_operand *operands = instruction->operands;
    sass_word word = instruction->word;
    bool scales = operands[1].kind == OPERAND_IMMEDIATE && operands[1].value &&
                  operands[1].value <= 1U << CG_LONGEST_SCALING_SHIFT &&
                  (operands[1].value > 1 || !is_zero(operands[2]));
    switch (instruction->opcode.role) {
    case ROLE_ADD:
        return is_zero(operands[0]) + is_zero(operands[1]) + is_zero(operands[2]) < 2 ? A | B | C : 0;
    case ROLE_SHIFT_ADD:
        return sass_get(word, SASS_TAKES_HIGH_WORD) || sass_get(word, SASS_SHIFT_COUNT) > CG_LONGEST_SCALING_SHIFT ||
                       is_zero(operands[0]) || is_zero(operands[1])
                   ? 0
                   : A | B;
    case ROLE_MULTIPLY_ADD:
        if (instruction->opcode.c > instruction->opcode.d || is_zero(operands[0]) || is_zero(operands[1]))
            return 0;
        return scales ? A | C : C;
    default:
        return float_operands[sass_get(word, SASS_OPERATION)];
    }
}

static bool has_mark(const struct marks *marks, enum cg_value_mark mark, unsigned first, unsigned count)
{
    struct sass_set registers = {0};
    sass_add(&registers, first, count);
    return sass_overlap(&marks->of[mark], &registers);
}

static bool is_counting_atomic(sass_word word, const struct sass_address *address)
{
    return address->access == CG_ACCESS_ATOMIC && !address->is_compare_and_swap && !sass_get(word, ATOMIC_OPERATION) &&
           !(sass_layout_of(word, 0).result && sass_get(word, ATOMIC_EXCHANGES));
}

static bool is_use(const struct search *search, const struct marks *marks, const struct sass_instruction *instruction)
{
    struct sass_address address;
    if (instruction->opcode.role != ROLE_ACCESS ||
        !sass_decode_address(&address, instruction->word, 0, search->function->source->family) ||
        address.space != CG_SPACE_GLOBAL || address.condition != SASS_TRUE)
        return false;
    if (has_mark(marks, cg_reported_mark(CG_EFFECT_ADDRESS), address.base, 1))
        return true;
    unsigned place = sass_layout_of(instruction->word, 0).data;
    enum cg_effect effect = address.access == CG_ACCESS_WRITE                 ? CG_EFFECT_STORE
                            : is_counting_atomic(instruction->word, &address) ? CG_EFFECT_ATOMIC
                                                                              : CG_EFFECT_NONE;
    return effect && place &&
           has_mark(marks, cg_reported_mark(effect), (unsigned)sass_get(instruction->word, SASS_FIELD(place, 8)),
                    address.size / 4U);
}

static void pass_on(struct marks *marks, const struct sass_instruction *instruction, bool surely_runs)
{
    const struct sass_opcode *opcode = &instruction->opcode;
    const uint8_t widths[] = {opcode->a, opcode->b, opcode->c};
    struct sass_operand moved = sass_moved_operand(instruction);
    unsigned operands = computed_operands(instruction);
    bool is_computed = false;
    for (unsigned i = 0; i < CG_COUNT(widths); i++)
        is_computed |= operands >> i & 1 && instruction->operands[i].kind == OPERAND_REGISTER &&
                       has_mark(marks, MARK_ANY, instruction->operands[i].value, widths[i]);
    for (enum cg_value_mark mark = 0; mark < MARK_NONE; mark++) {
        bool gets_it = is_computed || (moved.kind == OPERAND_REGISTER && has_mark(marks, mark, moved.value, 1));
        gets_it &= instruction->result < SASS_RZ && (surely_runs || has_mark(marks, mark, instruction->result, 1));
        sass_remove(&marks->of[mark], &instruction->writes);
        sass_add(&marks->of[mark], instruction->result, gets_it);
    }
}

/* Keeps for a block only the marks that every way into it has. False if there are too many blocks. */
static bool enter(struct search *search, uint32_t number, const struct marks *marks)
{
    unsigned at = 0;
    while (at < search->block_count && search->blocks[at].number != number)
        at++;
    if (at == MAX_BLOCKS)
        return false;
    __typeof__(*search->blocks) *block = &search->blocks[at];
    if (at == search->block_count)
        search->blocks[search->block_count++] = (__typeof__(*block)){number, true, *marks};
    for (enum cg_value_mark mark = 0; mark < MARK_NONE; mark++) {
        struct sass_set lost = block->marks.of[mark];
        sass_remove(&lost, &marks->of[mark]);
        sass_remove(&block->marks.of[mark], &lost);
        block->is_pending |= sass_next(&lost, 0) < SASS_REGISTERS;
    }
    return true;
}

/* Goes from `index` to a use or to the block's end. False if a thread may get away without a use. */
static bool follow(struct search *search, const struct sass_block *block, uint32_t index, struct marks marks)
{
    const struct sass_function *function = search->function;
    for (; index < block->end; index++) {
        const struct sass_instruction *instruction = &function->instructions[index];
        bool surely_runs =
            instruction->guard == SASS_TRUE || (instruction->guard == search->guard &&
                                                sass_has(&marks.of[MARK_ANY], sass_predicate_register(search->guard)));
        if (surely_runs && is_use(search, &marks, instruction))
            return search->has_use = true;
        pass_on(&marks, instruction, surely_runs);
        if (++search->steps > MAX_STEPS || instruction->opcode.role > ROLE_BRANCH ||
            sass_next(&marks.of[MARK_ANY], 0) >= SASS_RZ)
            return false;
    }
    SASS_EACH_EDGE (edge, function, block)
        if (!enter(search, edge->to, &marks))
            return false;
    return block->first_edge < block->end_edge;
}

static bool is_surely_used(const struct sass_function *function, const struct sass_block *block, uint32_t index,
                           unsigned reg)
{
    struct search search = {.function = function, .guard = function->instructions[index].guard};
    struct marks marks = {0};
    sass_add(&marks.of[MARK_ANY], reg, 1);
    sass_add(&marks.of[MARK_ANY], sass_predicate_register(search.guard), 1);
    if (!follow(&search, block, index + 1, marks))
        return false;
    for (unsigned at = 0; at < search.block_count;) {
        if (!search.blocks[at].is_pending) {
            at++;
            continue;
        }
        search.blocks[at].is_pending = false;
        block = &function->blocks.items[search.blocks[at].number];
        if (!follow(&search, block, block->first, search.blocks[at].marks))
            return false;
        at = 0;
    }
    return search.has_use;
}

unsigned sass_used_word(const struct sass_function *function, const struct sass_block *block, uint32_t index,
                        unsigned size)
{
    const struct sass_instruction *access = &function->instructions[index];
    const struct sass_family *family = function->source->family;
    struct sass_address address;
    if (!sass_decode_address(&address, access->word, 0, family) || address.space != CG_SPACE_GLOBAL ||
        address.condition != SASS_TRUE || size < sizeof(uint32_t))
        return 0;
    if (address.access != CG_ACCESS_READ)
        return is_counting_atomic(access->word, &address);
    /* An ordered load may be polling a flag that is yet to be set. */
    uint64_t order = sass_get(access->word, MEMORY_ORDER);
    if (order != family->weak && (family->weak || order != READ_ONLY_ORDER))
        return 0;
    unsigned word = (unsigned)cg_min(size / sizeof(uint32_t), access->opcode.d);
    while (word && !is_surely_used(function, block, index, access->result + word - 1U))
        word--;
    return word;
}

bool sass_lets_memory_change(const struct sass_instruction *instruction)
{
    uint64_t operation = sass_get(instruction->word, SASS_OPERATION);
    enum sass_role role = instruction->opcode.role;
    if (role == ROLE_ACCESS || role == ROLE_LOAD_CONSTANT)
        return sass_layout_of(instruction->word, 0).access != CG_ACCESS_READ;
    return role == ROLE_UNKNOWN || operation >= FIRST_ORDERING_OPERATION || operation == AWAITS_EARLIER_GRID;
}
