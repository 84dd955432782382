/* Moves, loads, stores and atomics, and the windows through which generic addresses reach each space. */
#include "kernels/lanes.h"
#include "tests/standin/driver/memory.h"
#include "tests/standin/interpreter/machine.h"

#include <string.h>

#define WINDOW_SIZE (1ULL << 24)
/* Far from anything that the host maps. */
#define WINDOWS 0x300000000000ULL
#define LONGEST_ACCESS 32U

typedef unsigned __int128 wide_value;

static uint64_t window(const struct thread *thread, enum space space)
{
    if (space == SPACE_CONST)
        return thread->block->grid->instance.constants;
    return space == SPACE_GLOBAL ? 0 : WINDOWS + space * WINDOW_SIZE;
}

static enum space space_of(const struct thread *thread, uint64_t generic)
{
    uint64_t constants = window(thread, SPACE_CONST);
    if (constants && generic - constants < CONSTANT_BANK_SIZE)
        return SPACE_CONST;
    uint64_t space = (generic - WINDOWS) / WINDOW_SIZE;
    return space == SPACE_SHARED || space == SPACE_LOCAL || space == SPACE_PARAM ? space : SPACE_GLOBAL;
}

static void *within(void *memory, uint64_t memory_size, uint64_t offset, uint64_t size)
{
    return offset <= memory_size && size <= memory_size - offset ? (char *)memory + offset : NULL;
}

static void *find_bytes(const struct thread *thread, enum space space, uint64_t address, uint64_t size)
{
    static _Alignas(cg_whole_pair) uint8_t zeros[LONGEST_ACCESS];
    const struct grid *grid = thread->block->grid;
    uint32_t offset = (uint32_t)address;
    if (space == SPACE_GLOBAL)
        return devices_can_touch(grid->devices, address) ? host_view(address) : NULL;
    if (space == SPACE_SHARED)
        return within(thread->block->shared, thread->block->shared_end, offset, size);
    if (space == SPACE_LOCAL || (space == SPACE_PARAM && offset >= LOCAL_BASE))
        return within(thread->stack.items, thread->stack.count + STACK_SLACK, offset - LOCAL_BASE, size);
    /* Reading past a constant bank doesn't fault. */
    void *bytes = space == SPACE_PARAM ? within(grid->arguments, grid->kernel->argument_size, offset - PARAM_BASE, size)
                                       : within(host_view(grid->instance.constants), CONSTANT_BANK_SIZE, offset, size);
    return bytes ? bytes : zeros;
}

/* NULL after a fault. */
static void *reach(struct thread *thread, enum space space, const struct operand *operand, uint64_t size)
{
    uint64_t address = read_operand(thread, operand);
    if (space == SPACE_GENERIC && operand->kind == OPERAND_SYMBOL) {
        space = operand->symbol->space;
    } else if (space == SPACE_GENERIC) {
        space = space_of(thread, address);
        address -= window(thread, space);
    }
    bool aligned = size == 0 || address % size == 0;
    void *bytes = aligned ? find_bytes(thread, space, address, size) : NULL;
    if (!bytes)
        raise_fault(thread, aligned ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_MISALIGNED_ADDRESS);
    return bytes;
}

static unsigned lane_count(const struct operand *operand)
{
    return operand->kind == OPERAND_LIST ? operand->index : 1;
}

static const struct operand *lane(const struct operand *operand, unsigned index)
{
    return operand->kind == OPERAND_LIST ? &operand->items[index] : operand;
}

/* A 128-bit register has two slots. */
static struct operand upper_half(const struct operand *operand)
{
    struct operand half = *operand;
    half.index++;
    return half;
}

static wide_value read_wide(const struct thread *thread, const struct operand *operand)
{
    struct operand half = upper_half(operand);
    bool has_half = operand->kind == OPERAND_REGISTER && operand->bits > 64;
    return read_operand(thread, operand) | (has_half ? (wide_value)read_operand(thread, &half) << 64 : 0);
}

static void write_wide(struct thread *thread, const struct operand *operand, wide_value value)
{
    struct operand half = upper_half(operand);
    write_operand(thread, operand, (uint64_t)value);
    if (operand->bits > 64)
        write_operand(thread, &half, (uint64_t)(value >> 64));
}

/* Also packs and unpacks lists. */
static void execute_mov(struct thread *thread, const struct instruction *instruction)
{
    const struct operand *to = &instruction->operands[0];
    const struct operand *from = &instruction->operands[1];
    wide_value value = from->kind == OPERAND_LIST ? 0 : read_wide(thread, from);
    if (from->kind == OPERAND_LIST)
        for (unsigned i = 0, bits = instruction->type.bits / from->index; i < from->index; i++)
            value |= (wide_value)low_bits(read_operand(thread, lane(from, i)), bits) << i * bits;
    for (unsigned i = 0; i < lane_count(to); i++)
        write_wide(thread, lane(to, i), value >> i * (instruction->type.bits / lane_count(to)));
}

#define MOVE_AS(type) (*(volatile type *)to = *(const volatile type *)from)

/*
 * As one access, like a device's, since the host or another stream may be writing the same bytes. A memcpy may be
 * compiled to a loop over words. Both ends are aligned to the size.
 */
static void move_whole(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint16_t))
        MOVE_AS(uint16_t);
    else if (size == sizeof(uint32_t))
        MOVE_AS(uint32_t);
    else if (size == sizeof(uint64_t))
        MOVE_AS(uint64_t);
    else if (size == sizeof(cg_whole_pair))
        MOVE_AS(cg_whole_pair);
    else
        memcpy(to, from, size);
}

static void execute_ld(struct thread *thread, const struct instruction *instruction)
{
    const struct operand *to = &instruction->operands[0];
    size_t size = instruction->type.bits / 8U;
    _Alignas(cg_whole_pair) uint8_t loaded[LONGEST_ACCESS] = {0};
    const void *bytes = reach(thread, instruction->space, &instruction->operands[1], size * lane_count(to));
    if (!bytes)
        return;
    move_whole(loaded, bytes, cg_min(size * lane_count(to), sizeof loaded));
    for (unsigned i = 0; i < lane_count(to); i++) {
        wide_value value = 0;
        move_whole(&value, loaded + i * size, size);
        write_wide(thread, lane(to, i), size > sizeof(uint64_t) ? value : extend((uint64_t)value, instruction->type));
    }
}

static void execute_st(struct thread *thread, const struct instruction *instruction)
{
    const struct operand *from = &instruction->operands[1];
    size_t size = instruction->type.bits / 8U;
    _Alignas(cg_whole_pair) uint8_t stored[LONGEST_ACCESS] = {0};
    void *bytes = reach(thread, instruction->space, &instruction->operands[0], size * lane_count(from));
    for (unsigned i = 0; i < lane_count(from); i++) {
        wide_value value = read_wide(thread, lane(from, i));
        move_whole(stored + i * size, &value, size);
    }
    if (bytes)
        move_whole(bytes, stored, size * lane_count(from));
}

#define SWAP_IF_UNCHANGED(type) __sync_bool_compare_and_swap((type *)bytes, (type)old, (type)wanted)

static bool swap_if_unchanged(void *bytes, size_t size, uint64_t old, uint64_t wanted)
{
    if (size == sizeof(uint16_t))
        return SWAP_IF_UNCHANGED(uint16_t);
    return size == sizeof(uint32_t) ? SWAP_IF_UNCHANGED(uint32_t) : SWAP_IF_UNCHANGED(uint64_t);
}

/* `operands` starts at the address. */
static uint64_t update(struct thread *thread, const struct instruction *instruction, const struct operand *operands)
{
    size_t size = instruction->type.bits / 8U;
    if (size > sizeof(uint64_t) || operands[1].kind == OPERAND_LIST) {
        raise_unsupported(thread, instruction);
        return 0;
    }
    void *bytes = reach(thread, instruction->space, &operands[0], size);
    uint64_t operand = low_bits(read_operand(thread, &operands[1]), instruction->type.bits);
    uint64_t old = 0;
    for (bool done = !bytes; !done;) {
        move_whole(&old, bytes, size);
        if (HAS(instruction, cas))
            done = old != operand || swap_if_unchanged(bytes, size, old, read_operand(thread, &operands[2]));
        else
            done = swap_if_unchanged(bytes, size, old, combine(instruction, old, operand));
    }
    return old;
}

static void execute_atom(struct thread *thread, const struct instruction *instruction)
{
    write_operand(thread, &instruction->operands[0], update(thread, instruction, &instruction->operands[1]));
}

static void execute_red(struct thread *thread, const struct instruction *instruction)
{
    update(thread, instruction, instruction->operands);
}

/* cp.async, done at once. Its commits and waits have no addresses, and nothing left to do. */
static void execute_cp(struct thread *thread, const struct instruction *instruction)
{
    const struct operand *operands = instruction->operands;
    if (HAS(instruction, bulk))
        raise_unsupported(thread, instruction);
    if (HAS(instruction, bulk) || instruction->operand_count < 3)
        return;
    uint64_t size = read_operand(thread, &operands[2]);
    uint64_t wanted = size;
    if (instruction->operand_count > 3 && operands[3].bits == 1)
        wanted = read_operand(thread, &operands[3]) ? 0 : size;
    else if (instruction->operand_count > 3 && operands[3].bits < 64)
        wanted = cg_min(size, read_operand(thread, &operands[3]));
    void *to = reach(thread, SPACE_SHARED, &operands[0], size);
    const void *from = wanted ? reach(thread, SPACE_GLOBAL, &operands[1], size) : NULL;
    if (to)
        memset(to, 0, size);
    if (to && from)
        memcpy(to, from, wanted);
}

/* tex.1d with an integer coordinate. A texel outside the texture reads as 0. */
static void execute_tex(struct thread *thread, const struct instruction *instruction)
{
    const struct operand *to = &instruction->operands[0], *from = &instruction->operands[1];
    if (lane(from, 1)->kind == OPERAND_LIST || instruction->source_type.class != TYPE_SIGNED) {
        raise_unsupported(thread, instruction);
        return;
    }
    struct operand texel = {OPERAND_NUMBER, .addend = texel_address(read_operand(thread, lane(from, 0)),
                                                                    (uint32_t)read_operand(thread, lane(from, 1)))};
    const uint32_t *value = texel.addend ? reach(thread, SPACE_GLOBAL, &texel, sizeof *value) : NULL;
    for (unsigned i = 0; i < lane_count(to); i++)
        write_operand(thread, lane(to, i), value && i == 0 ? *value : 0);
}

static void execute_cvta(struct thread *thread, const struct instruction *instruction)
{
    uint64_t address = read_operand(thread, &instruction->operands[1]);
    uint64_t base = window(thread, instruction->space);
    write_operand(thread, &instruction->operands[0], HAS(instruction, to) ? address - base : address + base);
}

static void execute_isspacep(struct thread *thread, const struct instruction *instruction)
{
    enum space space = space_of(thread, read_operand(thread, &instruction->operands[1]));
    bool also_global = space == SPACE_PARAM || space == SPACE_CONST;
    write_operand(thread, &instruction->operands[0],
                  space == instruction->space || (also_global && instruction->space == SPACE_GLOBAL));
}

static void execute_fence(struct thread *thread, const struct instruction *instruction)
{
    __sync_synchronize();
}

const struct opcode memory_opcodes[] = {
    {"mov", execute_mov, NULL},
    {"ld", execute_ld, NULL},
    {"ldu", execute_ld, NULL},
    {"st", execute_st, NULL},
    {"atom", execute_atom, NULL},
    {"red", execute_red, NULL},
    {"cp", execute_cp, NULL},
    {"cvta", execute_cvta, NULL},
    {"isspacep", execute_isspacep, NULL},
    {"fence", execute_fence, NULL},
    {"membar", execute_fence, NULL},
    {"tex", execute_tex, NULL},
    {0},
};
