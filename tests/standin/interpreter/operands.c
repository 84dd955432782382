/* Values of registers, symbols and special registers. */
#include "tests/standin/driver/streams.h"
#include "tests/standin/interpreter/machine.h"

#include <string.h>
#include <time.h>

// clang-format off
#define EACH_SPECIAL(X)                                                                                                \
    X(tid) X(ntid) X(ctaid) X(nctaid) X(laneid) X(warpid) X(nwarpid) X(smid) X(nsmid) X(gridid) X(lanemask_eq)         \
    X(lanemask_lt) X(lanemask_le) X(lanemask_gt) X(lanemask_ge) X(clock) X(clock64) X(globaltimer)                     \
    X(dynamic_smem_size) X(total_smem_size) X(aggr_smem_size) X(envreg1) X(envreg2) X(cluster_ctarank)                 \
    X(cluster_nctarank)
// clang-format on

#define SPECIAL_ENUMERATOR(name) SPECIAL_##name,
enum special { EACH_SPECIAL(SPECIAL_ENUMERATOR) };

int find_special_register(const char *name, size_t length)
{
#define SPECIAL_NAME(name) "%" #name,
    static const char *const names[] = {EACH_SPECIAL(SPECIAL_NAME)};
    for (size_t i = 0; i < CG_COUNT(names); i++)
        if (strncmp(names[i], name, length) == 0 && names[i][length] == '\0')
            return (int)i;
    return -1;
}

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t read_special(const struct thread *thread, enum special special, unsigned axis)
{
    const struct block_state *block = thread->block;
    uint32_t lane_bit = 1U << thread->number % WARP_SIZE;
    switch (special) {
    case SPECIAL_tid:
        return thread->index[axis];
    case SPECIAL_ntid:
        return block->grid->threads[axis];
    case SPECIAL_ctaid:
        return block->index[axis];
    case SPECIAL_nctaid:
        return block->grid->blocks[axis];
    case SPECIAL_laneid:
        return thread->number % WARP_SIZE;
    case SPECIAL_warpid:
        return thread->number / WARP_SIZE;
    case SPECIAL_nwarpid:
        return 2 * MAX_THREADS_PER_BLOCK / WARP_SIZE;
    case SPECIAL_nsmid:
        return MULTIPROCESSORS;
    case SPECIAL_cluster_nctarank:
        return 1;
    case SPECIAL_lanemask_eq:
        return lane_bit;
    case SPECIAL_lanemask_lt:
        return lane_bit - 1;
    case SPECIAL_lanemask_le:
        return lane_bit * 2 - 1;
    case SPECIAL_lanemask_gt:
        return ~(lane_bit * 2 - 1);
    case SPECIAL_lanemask_ge:
        return ~(lane_bit - 1);
    case SPECIAL_clock:
    case SPECIAL_clock64:
    case SPECIAL_globaltimer:
        return nanoseconds();
    case SPECIAL_dynamic_smem_size:
        return block->grid->dynamic_shared_size;
    case SPECIAL_total_smem_size:
        return block->shared_size;
    case SPECIAL_aggr_smem_size:
        return block->shared_end;
    default:
        return 0;
    }
}

uint64_t variable_address(const struct instance *instance, const struct symbol *variable)
{
    return (variable->space == SPACE_CONST ? instance->constants : instance->globals) + variable->place;
}

/* For the symbols whose addresses are the same in every thread. */
static uint64_t static_address(const struct instance *instance, const struct symbol *symbol)
{
    if (symbol->kind == SYMBOL_FUNCTION)
        return (uintptr_t)symbol;
    return symbol->space == SPACE_GLOBAL ? variable_address(instance, symbol) : symbol->place;
}

uint64_t symbol_address(const struct thread *thread, const struct symbol *symbol)
{
    switch (symbol->space) {
    case SPACE_SHARED:
        return thread->block->shared_addresses[symbol->place];
    case SPACE_LOCAL:
        return LOCAL_BASE + thread->frame.stack + symbol->place;
    case SPACE_PARAM:
        return PARAM_BASE + symbol->place;
    default:
        return static_address(&thread->block->grid->instance, symbol);
    }
}

void instance_initialise(const struct instance *instance)
{
    if (instance->globals)
        memset(host_view(instance->globals), 0, instance->program->global_size);
    if (instance->constants)
        memset(host_view(instance->constants), 0, CONSTANT_BANK_SIZE);
    for (size_t i = 0; i < instance->program->initial_values.count; i++) {
        const struct initial_value *initial = &instance->program->initial_values.items[i];
        const struct operand *operand = &initial->value;
        uint64_t value = operand->addend;
        if (operand->kind == OPERAND_SYMBOL)
            value += operand->generic ? variable_address(instance, operand->symbol)
                                      : static_address(instance, operand->symbol);
        value >>= initial->shift;
        memcpy(host_view(variable_address(instance, initial->variable) + initial->offset), &value,
               cg_min(initial->size, sizeof value));
    }
}

uint64_t read_operand(const struct thread *thread, const struct operand *operand)
{
    switch (operand->kind) {
    case OPERAND_REGISTER:
        return (low_bits(thread->registers.items[thread->frame.registers + operand->index], operand->bits) ^
                operand->negated) +
               operand->addend;
    case OPERAND_SYMBOL:
        return symbol_address(thread, operand->symbol) + operand->addend;
    case OPERAND_SPECIAL:
        return read_special(thread, operand->index, operand->bits);
    default:
        return operand->addend;
    }
}

void write_operand(struct thread *thread, const struct operand *operand, uint64_t value)
{
    if (operand->kind == OPERAND_REGISTER)
        thread->registers.items[thread->frame.registers + operand->index] = value;
}

void write_pair(struct thread *thread, const struct operand *operand, uint64_t value, bool predicate)
{
    write_operand(thread, operand->kind == OPERAND_LIST ? &operand->items[0] : operand, value);
    if (operand->kind == OPERAND_LIST)
        write_operand(thread, &operand->items[1], predicate);
}
