/* Loads, stores and atomics, and the windows through which generic addresses reach shared and local memory. */
#include "tests/standin/driver/memory.h"
#include "tests/standin/sass/warp.h"

#define ORDERING (BITS(77, 4) | BITS(84, 3)) /* with the hints for eviction */
#define ATOMIC_KIND BITS(87, 4)

typedef uint32_t whole_quad __attribute__((vector_size(16)));

enum { ADD, MIN, MAX, INCREMENT, DECREMENT, AND, OR, XOR, EXCHANGE, COUNT_LANES = 11 };
enum { TYPE_FLOAT32 = 9, TYPE_FLOAT64 = 15 };

/*
 * More letters for layouts:
 *
 *     g s l     the space is global, shared or local; with none, generic
 *     v w       the address may, or must, have a uniform part
 */
static bool has(const struct operation *operation, char letter)
{
    return strchr(operation->row->layout, letter);
}

static enum space space_of(const struct operation *operation)
{
    return has(operation, 'g')   ? SPACE_GLOBAL
           : has(operation, 's') ? SPACE_SHARED
           : has(operation, 'l') ? SPACE_LOCAL
                                 : SPACE_GENERIC;
}

/* Says where the uniform register is, and the bits that make the other one a pair and the uniform one a descriptor. */
static void decode_address(struct operation *operation, unsigned uniform, unsigned wide, unsigned descriptor)
{
    bool on_chip = has(operation, 's') || has(operation, 'l');
    bool has_uniform = (has(operation, 'v') || has(operation, 'w')) && take(operation, USES_UNIFORM, 1);
    operation->offset = sign_extend(take(operation, 40, 24), 24);
    if (has_uniform)
        take_registers(operation, U, UR0, uniform, on_chip ? 1 : 2);
    if (!on_chip && take(operation, 72, 1) && (!has_uniform || take(operation, wide, 1)))
        operation->arguments[A].words = 2;
    operation->has_descriptor = has_uniform && operation->arguments[A].words == 2 && take(operation, descriptor, 1);
    if (has(operation, 'w') && !has_uniform)
        operation->understood = 0;
}

static unsigned take_size(struct operation *operation)
{
    static const uint8_t sizes[8] = {1, 1, 2, 2, 4, 8, 16, 16};
    operation->size = sizes[take(operation, 73, 3)];
    return (operation->size + 3) / 4;
}

/* Without a uniform part, LD and ST have a longer offset. */
static void lengthen_offset(struct operation *operation)
{
    if (space_of(operation) == SPACE_GENERIC && operation->arguments[U].kind == ABSENT)
        operation->offset = sign_extend(take(operation, 32, 32), 32);
}

static void decode_load(struct operation *operation)
{
    operation->arguments[D].words = take_size(operation);
    decode_address(operation, 32, 90, 76);
    lengthen_offset(operation);
}

static void decode_store(struct operation *operation)
{
    take_registers(operation, B, R0, space_of(operation) == SPACE_GENERIC && !has(operation, 'w') ? 64 : 32,
                   take_size(operation));
    decode_address(operation, 64, 90, 76);
    lengthen_offset(operation);
}

static void decode_atomic(struct operation *operation)
{
    unsigned type = take(operation, 73, operation->row->modifiers & BIT(76) ? 4 : 2);
    operation->size = type == TYPE_FLOAT32 || type < 2 ? 4 : 8;
    operation->arguments[B].words = operation->arguments[C].words = operation->arguments[D].words = operation->size / 4;
    decode_address(operation, 64, has(operation, 'd') ? 70 : 90, 71);
}

static void *within(void *memory, uint64_t memory_size, uint64_t offset, uint64_t size)
{
    return offset <= memory_size && size <= memory_size - offset ? (char *)memory + offset : NULL;
}

static enum space window_of(uint64_t address)
{
    return address - SHARED_WINDOW < WINDOW_SIZE  ? SPACE_SHARED
           : address - LOCAL_WINDOW < WINDOW_SIZE ? SPACE_LOCAL
                                                  : SPACE_GLOBAL;
}

/* NULL after a fault. */
static void *reach(struct lane *lane, enum space space, uint64_t address, unsigned size)
{
    const struct running_block *block = lane->warp->block;
    uint32_t stack_size = block->routine->stack_size;
    if (space == SPACE_GENERIC) {
        space = window_of(address);
        address = space == SPACE_GLOBAL ? address : address % WINDOW_SIZE;
    }
    void *bytes = NULL;
    if (space == SPACE_SHARED)
        bytes = within(block->shared, block->shared_size, (uint32_t)address, size);
    else if (space == SPACE_LOCAL)
        bytes = within(lane->stack - stack_size, stack_size, (uint32_t)address - (STACK_TOP - stack_size), size);
    else if (address - (uintptr_t)block->bank0 < block->routine->banks[0]->sh_size ||
             devices_can_touch(block->grid->devices, address))
        bytes = host_view(address);
    if (address % size || !bytes)
        fault(lane->warp, address % size ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS);
    return address % size ? NULL : bytes;
}

static uint64_t address_of(struct lane *lane)
{
    if (lane->operation->has_descriptor && lane->u != DESCRIPTOR)
        undefined(lane->warp, "%s doesn't hold the descriptor", register_name(lane->operation->arguments[U].value));
    return lane->a + (lane->operation->has_descriptor ? 0 : lane->u) + lane->operation->offset;
}

static void *accessed_bytes(struct lane *lane)
{
    return reach(lane, space_of(lane->operation), address_of(lane), lane->operation->size);
}

#define MOVE_AS(type) (*(volatile type *)to = *(const volatile type *)from)

/* As one access, like a device's, since the host or another stream may be writing the same bytes. */
static void move_whole(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint8_t))
        MOVE_AS(uint8_t);
    else if (size == sizeof(uint16_t))
        MOVE_AS(uint16_t);
    else if (size == sizeof(uint32_t))
        MOVE_AS(uint32_t);
    else if (size == sizeof(uint64_t))
        MOVE_AS(uint64_t);
    else
        MOVE_AS(whole_quad);
}

static void extend_loaded(struct lane *lane)
{
    if (lane->operation->size < 4 && FLAG(73))
        lane->d = sign_extend(lane->d, 8 * lane->operation->size);
}

static void load(struct lane *lane)
{
    const void *bytes = accessed_bytes(lane);
    if (bytes)
        move_whole(&lane->d, bytes, lane->operation->size);
    extend_loaded(lane);
}

static void store(struct lane *lane)
{
    void *bytes = accessed_bytes(lane);
    if (bytes)
        move_whole(bytes, &lane->b, lane->operation->size);
}

static uint64_t combine_integers(struct lane *lane, uint64_t old)
{
    uint64_t value = lane->b, bits = 8 * lane->operation->size;
    unsigned kind = FIELD(87, has(lane->operation, 'd') ? 4 : 3);
    bool is_less = FLAG(73) ? sign_extend(value, bits) < sign_extend(old, bits) : value < old;
    uint64_t results[] = {[ADD] = old + value,
                          [MIN] = is_less ? value : old,
                          [MAX] = is_less ? old : value,
                          [INCREMENT] = old >= value ? 0 : old + 1,
                          [DECREMENT] = !old || old > value ? value : old - 1,
                          [AND] = old & value,
                          [OR] = old | value,
                          [XOR] = old ^ value,
                          [EXCHANGE] = value};
    if (kind > EXCHANGE && kind != COUNT_LANES)
        unknown(lane);
    return kind > EXCHANGE ? old + 1 : results[kind];
}

static uint64_t combine_floats(struct lane *lane, uint64_t old)
{
    if (FIELD(73, 4) != TYPE_FLOAT32 && FIELD(73, 4) != TYPE_FLOAT64)
        unknown(lane);
    return add_floats(old, lane->b, lane->operation->size);
}

static uint64_t swap_if_equal(struct lane *lane, uint64_t old)
{
    return old == lane->b ? lane->c : old;
}

/* The predicate says that it was done. On a device, some kinds aren't in shared memory. */
static void update(struct lane *lane, uint64_t (*combine)(struct lane *lane, uint64_t old))
{
    void *bytes = accessed_bytes(lane);
    while (bytes && !lane->x) {
        move_whole(&lane->d, bytes, lane->operation->size);
        uint64_t old = lane->d, wanted = combine(lane, old);
        lane->x = lane->operation->size == 4 ? __sync_bool_compare_and_swap((uint32_t *)bytes, old, wanted)
                                             : __sync_bool_compare_and_swap((uint64_t *)bytes, old, wanted);
    }
}

static void atomic(struct lane *lane)
{
    update(lane, combine_integers);
}

static void atomic_float(struct lane *lane)
{
    update(lane, combine_floats);
}

/* CAST gives whether it stored. */
static void compare_and_swap(struct lane *lane)
{
    update(lane, swap_if_equal);
    if (FLAG(87))
        lane->d = lane->d == lane->b;
}

/* Reading past a bank doesn't fault. */
uint128 read_constant(const struct running_block *block, unsigned bank, uint32_t offset, unsigned size)
{
    const struct instance *instance = &block->grid->instance;
    const Elf64_Shdr *section = bank < CG_COUNT(block->routine->banks) ? block->routine->banks[bank] : NULL;
    const void *bytes = NULL;
    uint128 value = 0;
    if (bank == 3 && instance->constants)
        bytes = within(host_view(instance->constants), CONSTANT_BANK_SIZE, offset, size);
    else if (section)
        bytes = within(bank ? instance->image + section->sh_offset : block->bank0, section->sh_size, offset, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static void decode_constant(struct operation *operation)
{
    operation->arguments[D].words = take_size(operation);
    operation->offset = sign_extend(take(operation, 38, 16), 16);
    if (operation->size > sizeof(uint64_t))
        operation->understood = 0;
}

static void load_constant(struct lane *lane)
{
    const struct argument *index = &lane->operation->arguments[A];
    bool is_direct = index->kind == ABSENT || is_constant_register(index->value);
    uint32_t offset = is_direct ? (uint16_t)lane->operation->offset : lane->a + lane->operation->offset;
    if (offset % lane->operation->size)
        fault(lane->warp, CUDA_ERROR_MISALIGNED_ADDRESS);
    lane->d = read_constant(lane->warp->block, FIELD(54, 5), offset, lane->operation->size);
    extend_loaded(lane);
}

static void decode_copy(struct operation *operation)
{
    take_size(operation);
    take_registers(operation, B, R0, 16, 1);
    take_registers(operation, U, UR0, 64, 2);
    operation->arguments[A].words += take(operation, 70, 1);
    operation->has_descriptor = take(operation, 76, 1);
    operation->offset = sign_extend(take(operation, 32, 12), 12);
}

/* LDGSTS, done at once. With ZFILL, the low bits of the address count the bytes that aren't read. */
static void copy_to_shared(struct lane *lane)
{
    unsigned size = lane->operation->size;
    uint64_t address = address_of(lane), unread = FLAG(82) ? address % size : 0;
    void *to = reach(lane, SPACE_SHARED, lane->b + sign_extend(FIELD(44, 20), 20), size);
    const void *from = lane->p ? reach(lane, SPACE_GLOBAL, address - unread, size) : NULL;
    if (to)
        memset(to, 0, size);
    if (to && from)
        memcpy(to, from, size - unread);
}

static void decode_matrices(struct operation *operation)
{
    operation->arguments[D].words = 1 << cg_min(take(operation, 72, 2), 2);
    decode_address(operation, 32, 0, 0);
}

/* Eight lanes give the rows of each matrix, and each lane gets two of its 64 numbers. */
static void load_matrices(struct lane *lane)
{
    if (lane->warp->executing != UINT32_MAX) {
        undefined(lane->warp, "only lanes 0x%08x of a split warp reach LDSM together", lane->warp->executing);
        return;
    }
    for (unsigned i = 0; i < 2U * lane->operation->arguments[D].words; i++) {
        unsigned row = lane->number / 4, column = lane->number % 4 * 2 + i % 2;
        struct lane *owner = &lane->warp->lanes[i / 2 * 8 + (FLAG(78) ? column : row)];
        const uint16_t *numbers = reach(lane, SPACE_SHARED, address_of(owner), sizeof(uint128));
        lane->d |= numbers ? (uint128)numbers[FLAG(78) ? row : column] << 16 * i : 0;
    }
}

static void decode_query(struct operation *operation)
{
    decode_address(operation, 32, 90, 76);
}

static void query_space(struct lane *lane)
{
    static const enum space spaces[] = {SPACE_GLOBAL, SPACE_LOCAL, SPACE_SHARED, SPACE_SHARED};
    lane->x = window_of(address_of(lane)) == spaces[FIELD(73, 2)];
    if (lane->operation->arguments[D].value != RZ)
        unknown(lane);
}

static void fence(struct lane *lane)
{
    __sync_synchronize();
}

const struct opcode_row access_rows[] = {
    {0x980, "LD", "dav", GLOBAL, ORDERING | BITS(68, 2), load, decode_load},
    {0x381, "LDG", "dxag", GLOBAL, ORDERING | BITS(68, 2), load, decode_load},
    {0x981, "LDG", "dxagw", GLOBAL, ORDERING | BITS(68, 2), load, decode_load},
    {0x983, "LDL", "dalv", GLOBAL, BITS(84, 3), load, decode_load},
    {0x984, "LDS", "dasv", SHARED, 0, load, decode_load},
    {0x385, "ST", "a", GLOBAL, ORDERING, store, decode_store},
    {0x985, "ST", "aw", GLOBAL, ORDERING, store, decode_store},
    {0x386, "STG", "ag", GLOBAL, ORDERING, store, decode_store},
    {0x986, "STG", "agw", GLOBAL, ORDERING, store, decode_store},
    {0x387, "STL", "al", GLOBAL, BITS(84, 3), store, decode_store},
    {0x987, "STL", "alw", GLOBAL, BITS(84, 3), store, decode_store},
    {0x388, "STS", "as", SHARED, 0, store, decode_store},
    {0x988, "STS", "asw", SHARED, 0, store, decode_store},
    {0x38a, "ATOM", "dxab", GLOBAL, ORDERING | ATOMIC_KIND, atomic, decode_atomic},
    {0x98a, "ATOM", "dxabw", GLOBAL, ORDERING | ATOMIC_KIND, atomic, decode_atomic},
    {0x3a2, "ATOM", "dxab", GLOBAL, ORDERING | BIT(76), atomic_float, decode_atomic},
    {0x9a2, "ATOM", "dxabw", GLOBAL, ORDERING | BIT(76), atomic_float, decode_atomic},
    {0x38b, "ATOM.CAS", "dxabc", GLOBAL, ORDERING | BITS(87, 2), compare_and_swap, decode_atomic},
    {0x3a8, "ATOMG", "dxabg", GLOBAL, ORDERING | ATOMIC_KIND, atomic, decode_atomic},
    {0x9a8, "ATOMG", "dxabgw", GLOBAL, ORDERING | ATOMIC_KIND, atomic, decode_atomic},
    {0x3a3, "ATOMG", "dxabg", GLOBAL, ORDERING | BIT(76), atomic_float, decode_atomic},
    {0x9a3, "ATOMG", "dxabgw", GLOBAL, ORDERING | BIT(76), atomic_float, decode_atomic},
    {0x3a9, "ATOMG.CAS", "dxabcg", GLOBAL, ORDERING, compare_and_swap, decode_atomic},
    {0x98e, "REDG", "abgv", GLOBAL, ORDERING | BITS(87, 3), atomic, decode_atomic},
    {0x9a6, "REDG", "abgv", GLOBAL, ORDERING | BIT(76), atomic_float, decode_atomic},
    {0x38c, "ATOMS", "dabs", SHARED, ATOMIC_KIND, atomic, decode_atomic},
    {0x98c, "ATOMS", "dabsw", SHARED, ATOMIC_KIND, atomic, decode_atomic},
    {0xf8c, "ATOMS.POPC", "dasw", SHARED, ATOMIC_KIND, atomic, decode_atomic},
    {0x38d, "ATOMS.CAS", "dabcs", SHARED, BITS(87, 2), compare_and_swap, decode_atomic},
    {0xb82, "LDC", "da", CONSTANT, BITS(54, 5), load_constant, decode_constant},
    {0xab9, "ULDC", "d", UNIFORM_MOVE, BITS(54, 5), load_constant, decode_constant},
    {0xabb, "ULDC", "da", UNIFORM_MOVE, BITS(54, 5) | BIT(USES_UNIFORM), load_constant, decode_constant},
    {0xfae, "LDGSTS", "ap", GLOBAL, BITS(44, 20) | BITS(71, 2) | BITS(81, 2) | ORDERING | BIT(USES_UNIFORM),
     copy_to_shared, decode_copy},
    {0x83b, "LDSM", "dasv", SHARED, BIT(78), load_matrices, decode_matrices},
    {0x3aa, "QSPC", "dxa", GLOBAL, BITS(73, 2), query_space, decode_query},
    {0x9aa, "QSPC", "dxaw", GLOBAL, BITS(73, 2), query_space, decode_query},
    {0x992, "MEMBAR", "", GLOBAL, BITS(76, 5), fence, NULL},
    {0},
};
