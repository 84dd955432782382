/*
 * Finds the bytes that a wgmma descriptor stands for, by the PTX manual's "canonical layouts". A tile has 64 rows for
 * operand A and N for B, of 32 bytes each, in groups of eight rows. Swizzling moves bytes only within a line of 32, 64
 * or 128 bytes, so it is ignored but for the length of that line.
 */
#include "libguard/ptx/checks/tiles.h"

enum {
    /* Addresses and strides are 14-bit fields, in units of 16 bytes. */
    FIELD_MASK = 0x3fff,
    UNIT_SHIFT = 4,
    LEADING_SHIFT = 16, /* in the low word */
    MODE_SHIFT = 30,    /* in the high word, which starts with the other stride */
    GROUP_ROWS = 8,
    ROW_UNITS = 2,
};

#define MAX_STEPS 8U     /* instructions followed back from a descriptor */
#define MAX_SEARCHED 16U /* earlier accesses that a tile is compared with */

enum { SLOT_A = 1, SLOT_B = 2, SLOT_TRANSPOSE = 6 };

const struct ptx_operand *ptx_tile_descriptor(const struct ptx_instruction *wgmma, enum ptx_measure tile)
{
    const struct ptx_operand *operand = ptx_operand_in(wgmma, tile == MEASURE_TILE_A ? SLOT_A : SLOT_B);
    bool is_vector =
        operand && operand + 1 < wgmma->operands + wgmma->operand_count && operand[1].slot == operand->slot;
    return is_vector ? NULL : operand;
}

/*
 * A descriptor is built with shifts and masks, which lose the root of its address. But a kernel with no calls can get
 * at shared memory only by naming it, and most that use wgmma name just one array.
 */
struct ptx_origin ptx_find_tile_origin(const struct ptx_facts *facts)
{
    const struct ptx_function *function = facts->function;
    struct ptx_origin none = {.kind = ORIGIN_MIXED}, found = none;
    if (!function->definition->is_kernel || function->definition->has_call)
        return none;
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const struct ptx_instruction *instruction = &function->instructions.items[i];
        for (uint32_t k = 0; k < instruction->operand_count; k++) {
            const struct ptx_operand *operand = &instruction->operands[k];
            if (operand->kind != OPERAND_SYMBOL || ptx_symbol(function, operand->id)->space != SPACE_SHARED)
                continue;
            if (ptx_has_root(found) && found.root != operand->id)
                return none;
            found = ptx_origin_of(facts, operand);
        }
    }
    return function->has_scoped_shared ? none : found;
}

static struct ptx_term field(struct ptx_code *code, struct ptx_term word, unsigned shift)
{
    if (shift)
        word = ptx_binary(code, "shr.u", word, ptx_constant(shift, 32));
    return ptx_binary(code, "and.b", word, ptx_constant(FIELD_MASK, 32));
}

static struct ptx_term in_bytes(struct ptx_code *code, struct ptx_term units)
{
    return ptx_binary(code, "shl.b", units, ptx_constant(UNIT_SHIFT, 32));
}

struct ptx_term ptx_emit_tile_address(struct ptx_code *code, const struct ptx_access *access)
{
    return in_bytes(code, field(code, ptx_resize(code, ptx_evaluate(code, access->address, 64), 32, false), 0));
}

static unsigned rows_of(const struct ptx_instruction *wgmma, enum ptx_measure tile)
{
    return tile == MEASURE_TILE_A ? wgmma->opcode->m : wgmma->opcode->n;
}

/* The last two operands say whether A and B are transposed. A has none if it is in registers. */
static bool is_transposed(const struct ptx_instruction *wgmma, enum ptx_measure tile)
{
    bool follows_a = tile == MEASURE_TILE_B && ptx_tile_descriptor(wgmma, MEASURE_TILE_A);
    const struct ptx_operand *flag = ptx_operand_in(wgmma, SLOT_TRANSPOSE + follows_a);
    return flag && flag->integer;
}

/* A descriptor as the sum of a value, a constant, and a high word that is another value or 0. */
struct parts {
    uint32_t value, high;
    uint64_t constant;
};

/* Whether the instruction is an `or` that sets only bits above all those of its first operand. */
static bool sets_higher_bits(const struct ptx_facts *facts, const struct ptx_instruction *formula, uint64_t bits)
{
    struct ptx_range range =
        ptx_range_of(facts, &formula->operands[1], (struct ptx_origin){0}, formula->opcode->type.bits);
    return formula->opcode->operation == OP_OR && range.is_bounded && range.low >= 0 &&
           (uint64_t)range.high < (bits & -bits);
}

static struct parts take_apart(const struct ptx_facts *facts, const struct ptx_operand *descriptor)
{
    const struct ptx_function *function = facts->function;
    struct parts parts = {.value = descriptor->value};
    for (unsigned step = 0; step < MAX_STEPS && function->values.items[parts.value].kind == VALUE_RESULT; step++) {
        const struct ptx_instruction *writer = ptx_writer(function, parts.value);
        const struct ptx_operand *operands = writer->operands;
        enum ptx_operation operation = writer->opcode->operation;
        int64_t constant = 0;
        if (writer->guard || writer->operand_count < 2 || operands[1].kind != OPERAND_REGISTER || operands[1].is_result)
            break;
        if (operation == OP_MOV && writer->operand_count == 3 && operands[2].kind == OPERAND_REGISTER && !step)
            parts.high = operands[2].value; /* mov.b64 descriptor, {low, high} */
        else if (!ptx_is_integer_arithmetic(function, writer))
            break;
        else if (writer->operand_count == 3 && ptx_constant_of(function, &operands[2], &constant) &&
                 (operation == OP_ADD || sets_higher_bits(facts, writer, (uint64_t)constant)))
            parts.constant += (uint64_t)ptx_wrap((uint64_t)constant, writer->opcode->type.bits);
        else if (operation != OP_CVT || writer->opcode->source_type.bits != 32 ||
                 writer->opcode->source_type.is_signed || writer->opcode->type.bits != 64)
            break;
        parts.value = operands[1].value;
    }
    return parts;
}

void ptx_describe_tile(const struct ptx_checks *checks, struct ptx_access *tile)
{
    const struct ptx_instruction *instructions = checks->function->instructions.items,
                                 *wgmma = &instructions[tile->instruction];
    tile->tile_layout = rows_of(wgmma, tile->measure) << 2 | (uint32_t)is_transposed(wgmma, tile->measure) << 1 | 1;
    if (tile->address->kind != OPERAND_REGISTER)
        return;
    struct parts own = take_apart(&checks->facts, tile->address);
    for (uint32_t i = checks->accesses.count; i-- && checks->accesses.count - i <= MAX_SEARCHED;) {
        const struct ptx_access *earlier = &checks->accesses.items[i];
        if (earlier->tile_layout != tile->tile_layout || instructions[earlier->instruction].block != wgmma->block ||
            earlier->address->kind != OPERAND_REGISTER)
            continue;
        struct parts other = take_apart(&checks->facts, earlier->address);
        /* A carry out of the address field would mean an address past any GPU's shared memory. */
        if (own.value == other.value && own.high == other.high && own.constant - other.constant < FIELD_MASK / 2) {
            tile->address = earlier->address;
            tile->base = earlier->base;
            tile->offset = (int64_t)(own.constant - other.constant) << UNIT_SHIFT;
            return;
        }
    }
}

struct ptx_term ptx_emit_tile_size(struct ptx_code *code, const struct ptx_access *access)
{
    const struct ptx_instruction *wgmma = &code->function->instructions.items[access->instruction];
    int64_t groups = rows_of(wgmma, access->measure) / GROUP_ROWS;
    struct ptx_term descriptor = ptx_evaluate(code, access->address, 64), last_group = ptx_constant(groups - 1, 32);
    struct ptx_term high = ptx_resize(code, ptx_binary(code, "shr.u", descriptor, ptx_constant(32, 32)), 32, false);
    struct ptx_term leading = field(code, ptx_resize(code, descriptor, 32, false), LEADING_SHIFT);
    struct ptx_term stride = field(code, high, 0);

    /* With no swizzle, a group is two blocks of eight units, `leading` apart. */
    struct ptx_term groups_before = ptx_multiply(code, stride, last_group);
    struct ptx_term plain = ptx_offset(code, ptx_add(code, groups_before, leading), GROUP_ROWS);

    /* Modes 1, 2 and 3 have lines of 8, 4 and 2 units, and a group has eight lines. */
    struct ptx_term mode = ptx_binary(code, "shr.u", high, ptx_constant(MODE_SHIFT, 32));
    struct ptx_term line_shift = ptx_subtract(code, ptx_constant(4, 32), mode);
    struct ptx_term swizzled = ptx_binary(code, "shl.b", ptx_constant(GROUP_ROWS - 1, 32), line_shift);
    if (is_transposed(wgmma, access->measure)) {
        /* Each unit of a line then belongs to another group, and the second half of the rows is `stride` further on. */
        struct ptx_term full = ptx_binary(code, "shr.u", last_group, line_shift);
        struct ptx_term rest =
            ptx_subtract(code, ptx_constant(groups, 32), ptx_binary(code, "shl.b", full, line_shift));
        swizzled = ptx_add(code, ptx_add(code, swizzled, stride), rest);
        swizzled = ptx_add(code, swizzled, ptx_multiply(code, full, leading));
    } else {
        swizzled = ptx_offset(code, ptx_add(code, swizzled, groups_before), ROW_UNITS);
    }
    struct ptx_term is_plain = ptx_compare(code, "eq", 'u', mode, ptx_constant(0, 32), ptx_no_term);
    return in_bytes(code, ptx_select(code, is_plain, plain, swizzled));
}
