/* Runs one instruction: all lanes read their arguments, then compute, then write. */
#include "tests/standin/sass/warp.h"

#include <stdarg.h>
#include <stdio.h>

#define RESERVED_REGISTERS 2

const Elf64_Shdr *code_at(const struct running_block *block, uint64_t address)
{
    const struct cubin *cubin = block->grid->instance.program->cubin;
    if (address - CODE_BASE - block->routine->text->sh_offset < block->routine->text->sh_size)
        return block->routine->text;
    for (const Elf64_Shdr *section = cubin->sections; section < cubin->sections + cubin->section_count; section++)
        if (section->sh_flags & SHF_EXECINSTR && address - CODE_BASE - section->sh_offset < section->sh_size)
            return section;
    return NULL;
}

void fault(struct warp *warp, CUresult error)
{
    if (warp->block->fault == CUDA_SUCCESS)
        warp->block->fault = error;
}

void undefined(struct warp *warp, const char *format, ...)
{
    const struct cubin *cubin = warp->block->grid->instance.program->cubin;
    char problem[200], message[500];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(problem, sizeof problem, format, values);
    va_end(values);
    (void)snprintf(message, sizeof message, "%.200s+0x%x: %s", cubin->section_names + warp->text->sh_name,
                   place_in_section(warp), problem);
    if (warp->block->fault == CUDA_SUCCESS)
        complain(message);
    fault(warp, CUDA_ERROR_ILLEGAL_INSTRUCTION);
}

static uint128 fetch(const struct warp *warp)
{
    return word_at(warp->block->grid->instance.image + (warp->address - CODE_BASE));
}

void unknown(struct lane *lane)
{
    uint128 word = fetch(lane->warp);
    undefined(lane->warp, "the interpreter lacks the instruction 0x%016lx 0x%016lx", (uint64_t)word,
              (uint64_t)(word >> 64));
}

const char *register_name(unsigned number)
{
    static _Thread_local char name[16];
    unsigned file = number >= UP0 ? UP0 : number >= P0 ? P0 : number >= UR0 ? UR0 : R0;
    (void)snprintf(name, sizeof name, "%s%c%u", is_uniform_register(file) ? "U" : "", file >= P0 ? 'P' : 'R',
                   number - file);
    return name;
}

static void check_registers(struct warp *warp, const struct operation *operation)
{
    unsigned count = warp->block->routine->registers;
    for (const struct argument *argument = operation->arguments; argument < operation->arguments + SLOTS; argument++) {
        if (argument->kind != REGISTERS || is_constant_register(argument->value))
            continue;
        unsigned last = argument->value + argument->words - 1;
        if (argument->value % argument->words || is_constant_register(last))
            undefined(warp, "%s can't start %u registers", register_name(argument->value), argument->words);
        else if (last < RZ && last + RESERVED_REGISTERS >= count)
            undefined(warp, "R%u is beyond what a count of %u registers allows", last, count);
    }
}

static uint128 read_argument(struct lane *lane, enum slot slot)
{
    const struct argument *argument = &lane->operation->arguments[slot];
    if (argument->kind == ABSENT || argument->kind == IMMEDIATE)
        return argument->value;
    if (argument->kind == IN_BANK)
        return read_constant(lane->warp->block, argument->bank, argument->value, argument->words * 4);
    uint16_t numbers[8];
    uint128 value = argument->kind == REGISTERS && (argument->value == PT || argument->value == UPT);
    for (unsigned i = 0, count = registers_of(argument, numbers); i < count; i++) {
        uint32_t word = lane->registers[numbers[i]];
        if (is_uniform_register(numbers[i]) && word != lane->warp->uniform[numbers[i]])
            undefined(lane->warp, "another part of a split warp has changed %s", register_name(numbers[i]));
        value |= (uint128)word << (argument->kind == REGISTERS ? 32 * i : numbers[i] % 8U);
    }
    return value;
}

static bool read_predicate(struct lane *lane, enum slot slot)
{
    return read_argument(lane, slot) != lane->operation->arguments[slot].negated;
}

static void write_argument(struct lane *lane, enum slot slot, uint128 value)
{
    struct warp *warp = lane->warp;
    const struct argument *argument = &lane->operation->arguments[slot];
    uint16_t numbers[8];
    for (unsigned i = 0, count = registers_of(argument, numbers); i < count; i++) {
        uint32_t word = argument->kind == REGISTERS ? value >> 32 * i : value >> numbers[i] % 8 & 1;
        if (!is_uniform_register(numbers[i]))
            lane->registers[numbers[i]] = word;
        else if (lane->number == (unsigned)__builtin_ctz(warp->executing))
            EACH_LANE (other, warp->active)
                warp->lanes[other].registers[numbers[i]] = warp->uniform[numbers[i]] = word;
    }
}

void step(struct warp *warp)
{
    struct lane *first = &warp->lanes[__builtin_ctz(warp->active)];
    struct operation operation;
    const Elf64_Shdr *text = code_at(warp->block, first->next);
    if (first->next % INSTRUCTION_SIZE || !text) {
        undefined(warp, "the next instruction is outside the code");
        return;
    }
    warp->address = first->next;
    warp->text = text;
    if (!decode(&operation, fetch(warp))) {
        unknown(first);
        return;
    }
    check_registers(warp, &operation);
    if (warp->block->fault != CUDA_SUCCESS)
        return;
    warp->executing = 0;
    EACH_LANE (number, warp->active) {
        struct lane *lane = &warp->lanes[number];
        lane->operation = &operation;
        lane->next += INSTRUCTION_SIZE;
        warp->executing |= (uint32_t)read_predicate(lane, G) << number;
    }
    check_hazards(warp, &operation);
    EACH_LANE (number, warp->executing) {
        struct lane *lane = &warp->lanes[number];
        lane->a = read_argument(lane, A);
        lane->b = read_argument(lane, B);
        lane->c = read_argument(lane, C);
        lane->u = read_argument(lane, U);
        lane->p = read_predicate(lane, P);
        lane->q = read_predicate(lane, Q);
        lane->r = read_predicate(lane, R);
        lane->d = lane->x = lane->y = 0;
    }
    EACH_LANE (number, warp->executing)
        if (warp->block->fault == CUDA_SUCCESS)
            operation.row->execute(&warp->lanes[number]);
    EACH_LANE (number, warp->executing) {
        struct lane *lane = &warp->lanes[number];
        write_argument(lane, D, lane->d);
        write_argument(lane, Y, lane->y);
        write_argument(lane, X, lane->x);
    }
    if (operation.unit == BRANCH) {
        regroup(warp, warp->active);
        warp->active = 0;
    }
}
