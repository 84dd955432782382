/* Measures each kind of access: plain loads and stores, asynchronous copies, mbarriers and matrix fragments. */
#include "libguard/ptx/checks/sizes.h"
#include "libguard/ptx/checks/tiles.h"

#define MAX_SIZE (1 << 28)
#define MAX_VECTOR_BYTES 32U
#define ROW_BYTES 16U
#define WARP_SIZE 32U

/* A wmma matrix in memory: `lines` rows or columns of `length` elements each. */
struct matrix {
    unsigned lines, length;
};

static struct matrix matrix_of(const struct ptx_opcode *opcode)
{
    unsigned rows = opcode->modifiers & MOD_MATRIX_B ? opcode->k : opcode->m;
    unsigned columns = opcode->modifiers & MOD_MATRIX_A ? opcode->k : opcode->n;
    return opcode->modifiers & MOD_COLUMNS ? (struct matrix){columns, rows} : (struct matrix){rows, columns};
}

/* In ldmatrix and stmatrix, only this many lanes give the address of a row. The others may hold any address. */
static unsigned lanes_with_rows(const struct ptx_opcode *opcode)
{
    return (opcode->m == 16 && opcode->n == 16 ? 16 : 8) * opcode->vector;
}

static unsigned bits_of(const struct ptx_function *function, const struct ptx_operand *operand)
{
    return operand->kind == OPERAND_REGISTER ? function->registers.items[operand->id].bits : 32;
}

const struct ptx_operand *ptx_size_operand(const struct ptx_function *function, const struct ptx_access *access)
{
    const struct ptx_instruction *instruction = &function->instructions.items[access->instruction];
    const struct ptx_operand *fourth = ptx_operand_in(instruction, 3);
    switch (access->measure) {
    case MEASURE_COPY_SOURCE:
        /* The fourth operand may also be a cache policy. */
        if (fourth && (!(instruction->opcode->modifiers & MOD_CACHE_HINT) || ptx_operand_in(instruction, 4)))
            return fourth;
        return ptx_operand_in(instruction, 2);
    case MEASURE_COPY:
    case MEASURE_BULK:
    case MEASURE_FRAGMENT:
        return ptx_operand_in(instruction, 2);
    case MEASURE_FILL:
        return ptx_operand_in(instruction, 1);
    case MEASURE_TILE_A:
    case MEASURE_TILE_B:
        return access->address;
    default:
        return NULL;
    }
}

/* A bit for each byte of a vector's elements, but for `_` and, if `if_read`, for results that nothing reads. */
static uint32_t bytes_of_elements(const struct ptx_function *function, const struct ptx_instruction *instruction,
                                  bool if_read)
{
    const struct ptx_opcode *opcode = instruction->opcode;
    unsigned element = opcode->source_type.bits / 8, first = opcode->operation != OP_LOAD;
    uint64_t mask = 0;
    if (element * opcode->vector > MAX_VECTOR_BYTES || first + opcode->vector > instruction->operand_count)
        return 0;
    for (uint32_t i = 0; i < opcode->vector; i++) {
        const struct ptx_operand *operand = &instruction->operands[first + i];
        bool is_unread = if_read && operand->kind == OPERAND_REGISTER && !function->values.items[operand->value].uses;
        if (!is_unread && !ptx_span_is(function->job, operand->text, "_"))
            mask |= ((1ULL << element) - 1) << (i * element);
    }
    return (uint32_t)mask;
}

/*
 * Compilers may widen a load past an array's end. PTX 8.3 has a pragma with a bit for each byte that is used; before
 * it, unused results tell. For a 32-byte vector nvcc 13.0 writes the pragma with no bits, so the results tell there
 * too, but of the last element only the first byte is sure to be used. The result is 0 if all bytes count.
 */
static uint32_t used_bytes(const struct ptx_function *function, const struct ptx_instruction *instruction,
                           enum cg_access kind)
{
    if (instruction->used_bytes || instruction->opcode->vector == 1 || kind == CG_ACCESS_ATOMIC)
        return instruction->used_bytes;
    bool is_load = instruction->opcode->operation == OP_LOAD;
    if (!is_load && kind != CG_ACCESS_WRITE)
        return 0;
    uint32_t mask =
        bytes_of_elements(function, instruction, is_load && (instruction->is_widened || function->module->isa < 83));
    if (instruction->is_widened && mask)
        mask &= UINT32_MAX >> ((unsigned)__builtin_clz(mask) + instruction->opcode->source_type.bits / 8U - 1);
    return mask;
}

static void keep_used_bytes(struct ptx_access *access, uint32_t mask)
{
    mask &= access->size < 32 ? (1U << access->size) - 1 : UINT32_MAX;
    if (mask) {
        access->unused_bytes = (uint32_t)__builtin_ctz(mask);
        access->size = 32 - (uint32_t)__builtin_clz(mask) - access->unused_bytes;
    }
}

static bool measure_fragment(const struct ptx_function *function, const struct ptx_operand *stride,
                             struct ptx_access *access)
{
    const struct ptx_opcode *opcode = function->instructions.items[access->instruction].opcode;
    struct matrix matrix = matrix_of(opcode);
    int64_t pitch = matrix.length;
    access->alignment = (uint32_t)cg_max(opcode->type.bits / 8, 1);
    if (!matrix.lines || !matrix.length || !opcode->type.bits)
        return false;
    if ((!stride || ptx_constant_of(function, stride, &pitch)) && pitch >= 0 &&
        pitch < MAX_SIZE / (opcode->type.bits * matrix.lines))
        access->size = (uint32_t)((pitch * (matrix.lines - 1) + matrix.length) * opcode->type.bits / 8);
    return access->size || stride;
}

static bool measure_copy(const struct ptx_function *function, const struct ptx_operand *size, struct ptx_access *access)
{
    const struct ptx_instruction *instruction = &function->instructions.items[access->instruction];
    int64_t bytes = ROW_BYTES;
    if (!size || (access->measure != MEASURE_BULK && access->measure != MEASURE_FILL &&
                  !ptx_constant_of(function, ptx_operand_in(instruction, 2) ?: size, &bytes)))
        return false;
    access->alignment = access->measure == MEASURE_FILL ? sizeof(uint64_t) : (uint32_t)bytes;
    if (bits_of(function, size) > 1 && ptx_constant_of(function, size, &bytes) && bytes > 0 && bytes < MAX_SIZE)
        access->size = (uint32_t)bytes;
    return !(instruction->opcode->modifiers & MOD_PARTIAL);
}

static bool apply_rule(const struct ptx_function *function, struct ptx_access *access)
{
    const struct ptx_instruction *instruction = &function->instructions.items[access->instruction];
    const struct ptx_opcode *opcode = instruction->opcode;
    switch (access->measure) {
    case MEASURE_TYPE:
        access->size = access->alignment = opcode->vector * opcode->source_type.bits / 8;
        keep_used_bytes(access, used_bytes(function, instruction, access->kind));
        return true;
    case MEASURE_BARRIER:
        access->size = access->alignment = sizeof(uint64_t);
        return true;
    case MEASURE_RESPONSE:
        access->size = access->alignment = ROW_BYTES;
        return true;
    case MEASURE_TENSOR_MAP:
        access->size = 128;
        access->alignment = 1;
        return true;
    case MEASURE_MATRIX_ROW:
        access->size = lanes_with_rows(opcode) < WARP_SIZE ? 0 : ROW_BYTES;
        access->alignment = ROW_BYTES;
        return true;
    case MEASURE_TILE_A:
    case MEASURE_TILE_B:
        access->alignment = 1;
        return true;
    case MEASURE_FRAGMENT:
        return measure_fragment(function, ptx_size_operand(function, access), access);
    default:
        return measure_copy(function, ptx_size_operand(function, access), access);
    }
}

bool ptx_measure_access(const struct ptx_function *function, struct ptx_access *access)
{
    const struct ptx_operand *size = ptx_size_operand(function, access);
    struct ptx_search search = {function, ptx_before(function, access->instruction), NULL, NULL};
    return apply_rule(function, access) && (!size || ptx_can_evaluate(&search, size)) && access->alignment &&
           access->alignment <= 128 && !(access->alignment & (access->alignment - 1));
}

static struct ptx_term emit_fragment_size(struct ptx_code *code, const struct ptx_opcode *opcode,
                                          struct ptx_term stride)
{
    struct matrix matrix = matrix_of(opcode);
    struct ptx_term elements = ptx_multiply(code, stride, ptx_constant(matrix.lines - 1, 32));
    elements = ptx_offset(code, elements, matrix.length);
    if (opcode->type.bits >= 8)
        return ptx_multiply(code, elements, ptx_constant(opcode->type.bits / 8, 32));
    return ptx_binary(code, "div.u", elements, ptx_constant(8 / opcode->type.bits, 32));
}

struct ptx_term ptx_emit_size(struct ptx_code *code, const struct ptx_access *access)
{
    const struct ptx_opcode *opcode = code->function->instructions.items[access->instruction].opcode;
    struct ptx_term nothing = ptx_constant(0, 32), whole = ptx_constant(access->alignment, 32);
    if (ptx_is_tile(access))
        return ptx_emit_tile_size(code, access);
    if (access->measure == MEASURE_MATRIX_ROW) {
        struct ptx_term lane = ptx_copy(code, "%laneid", 32), lanes = ptx_constant(lanes_with_rows(opcode), 32);
        return ptx_select(code, ptx_compare(code, "lt", 'u', lane, lanes, ptx_no_term), whole, nothing);
    }
    const struct ptx_operand *operand = ptx_size_operand(code->function, access);
    struct ptx_term size = ptx_evaluate(code, operand, bits_of(code->function, operand));
    if (size.bits == 1)
        return ptx_select(code, size, nothing, whole);
    size = ptx_resize(code, size, 32, false);
    return access->measure == MEASURE_FRAGMENT ? emit_fragment_size(code, opcode, size) : size;
}
