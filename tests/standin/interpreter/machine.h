/* The state of a running block, for the files that implement instructions. */
#pragma once

#include "tests/standin/interpreter/program.h"

#define WARP_SIZE 32U
/* Where the variables of each space start, as on an H100. */
#define SHARED_BASE 1024U
#define PARAM_BASE 0x210U
#define LOCAL_BASE 0xf00000U
/* Stack on each side of the frames, which a stray access reaches without a fault. */
#define STACK_SLACK 512U
/* What registers and on-chip memory hold before they are written. */
#define JUNK_BYTE 0xcd

struct frame {
    const struct function *function;
    size_t next;      /* instruction */
    size_t registers; /* its first slot */
    size_t stack;     /* its first byte */
};

enum thread_state { THREAD_RUNNING, THREAD_AT_WARP_STEP, THREAD_AT_BARRIER, THREAD_EXITED };

struct thread {
    struct block_state *block;
    unsigned number, index[3];
    enum thread_state state;
    const struct instruction *waiting_at;
    bool carry;
    struct frame frame;
    CG_VECTOR(struct frame) callers;
    CG_VECTOR(uint64_t) registers;
    CG_VECTOR(uint8_t) stack;
};

struct block_state {
    const struct grid *grid;
    unsigned index[3], thread_count;
    struct thread *threads;
    uint8_t *shared;
    uint64_t *shared_addresses; /* by the variable's number */
    uint64_t shared_size, shared_end;
    CUresult fault;
};

/* Each ends with an empty row. */
extern const struct opcode arithmetic_opcodes[], memory_opcodes[], control_opcodes[], collective_opcodes[];

static inline uint64_t low_bits(uint64_t value, unsigned bits)
{
    return bits >= 64 ? value : value & ((1ULL << bits) - 1);
}

static inline uint64_t extend(uint64_t value, struct type type)
{
    if (type.class != TYPE_SIGNED)
        return low_bits(value, type.bits);
    return (uint64_t)((int64_t)(value << (64 - type.bits)) >> (64 - type.bits));
}

double float_value(uint64_t bits, struct type type);
uint64_t float_bits(double value, struct type type);
/* For atomics and reductions, by the instruction's modifier. */
uint64_t combine(const struct instruction *instruction, uint64_t old, uint64_t operand);

uint64_t read_operand(const struct thread *thread, const struct operand *operand);
void write_operand(struct thread *thread, const struct operand *operand, uint64_t value);
/* Writes `d` or `d|p`. */
void write_pair(struct thread *thread, const struct operand *operand, uint64_t value, bool predicate);
/* -1 if the name is none of them. */
int find_special_register(const char *name, size_t length);
uint64_t symbol_address(const struct thread *thread, const struct symbol *symbol);

void raise_fault(struct thread *thread, CUresult fault);
void raise_unsupported(struct thread *thread, const struct instruction *instruction);
bool is_system_call(const char *name);
void enter_function(struct thread *thread, const struct function *function);
void leave_function(struct thread *thread, const struct instruction *instruction);

/* Call when none of the warp's or block's threads can run. False if that changed nothing. */
bool finish_warp_steps(struct thread *warp, unsigned size);
bool finish_barriers(struct block_state *block);
