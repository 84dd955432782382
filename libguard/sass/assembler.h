/*
 * The instructions that our stubs are made of. A "wide" value is a pair of registers, named by the first. Of an
 * arithmetic instruction's operands, only b may be a number or a uniform register.
 */
#pragma once

#include "libguard/sass/schedule.h"

enum sass_comparison {
    SASS_LESS = 1,
    SASS_EQUAL,
    SASS_AT_MOST,
    SASS_GREATER,
    SASS_UNEQUAL,
    SASS_AT_LEAST,
    SASS_UNSIGNED = 8, /* a flag */
};

/* How a comparison's result is combined with another predicate. */
struct sass_combination {
    bool is_or;
    unsigned predicate;
};

#define SASS_ALONE ((struct sass_combination){false, SASS_TRUE})
#define SASS_AND(predicate) ((struct sass_combination){false, predicate})
#define SASS_OR(predicate) ((struct sass_combination){true, predicate})

enum sass_atomic { SASS_ATOMIC_ADD = 0, SASS_ATOMIC_OR = 6, SASS_ATOMIC_EXCHANGE = 8 };
enum sass_special { SASS_LANE = 0, SASS_THREAD_X = 0x21, SASS_BLOCK_X = 0x25 };

static inline struct sass_operand sass_register(unsigned reg)
{
    return (struct sass_operand){.kind = OPERAND_REGISTER, .value = reg};
}

static inline struct sass_operand sass_negated(unsigned reg)
{
    return (struct sass_operand){.kind = OPERAND_REGISTER, .is_negated = true, .value = reg};
}

/* As a wide operand, it is extended by its sign. */
static inline struct sass_operand sass_number(int64_t value)
{
    return (struct sass_operand){.kind = OPERAND_IMMEDIATE, .value = (uint32_t)value};
}

/* Sets the guard of the instructions that follow, and returns `code`. */
struct sass_code *sass_when(struct sass_code *code, unsigned predicate);

void sass_move(struct sass_code *code, unsigned d, struct sass_operand b);
void sass_move_wide(struct sass_code *code, unsigned d, struct sass_operand b);
void sass_add3(struct sass_code *code, unsigned d, unsigned a, struct sass_operand b, unsigned c);
/* These take a predicate to use for the carry. */
void sass_add_wide(struct sass_code *code, unsigned d, unsigned a, struct sass_operand b, unsigned carry);
void sass_compare_wide(struct sass_code *code, unsigned p, unsigned a, unsigned comparison, struct sass_operand b,
                       struct sass_combination with, unsigned carry);
/* The same for a wide value in any two registers. */
void sass_compare_words(struct sass_code *code, unsigned p, const unsigned a[2], unsigned comparison,
                        struct sass_operand b, struct sass_combination with, unsigned carry);
/* The wide d = a * scale + the wide c. */
void sass_multiply_add(struct sass_code *code, unsigned d, unsigned a, uint32_t scale, unsigned c);
void sass_multiply_add_signed(struct sass_code *code, unsigned d, unsigned a, uint32_t scale, unsigned c);
/* The same on single registers. */
void sass_multiply_add_word(struct sass_code *code, unsigned d, unsigned a, uint32_t scale, unsigned c);
/* d = (a << count) + b */
void sass_shift_add(struct sass_code *code, unsigned d, unsigned a, unsigned count, struct sass_operand b);
void sass_and(struct sass_code *code, unsigned d, unsigned a, struct sass_operand b);
/* d = the low word of high:low >> count */
void sass_shift_right(struct sass_code *code, unsigned d, unsigned low, unsigned high, struct sass_operand count);
void sass_shift_right_signed(struct sass_code *code, unsigned d, unsigned a, unsigned count);

void sass_compare(struct sass_code *code, unsigned p, unsigned a, unsigned comparison, struct sass_operand b,
                  struct sass_combination with);
/* p = (a & b) != 0 || otherwise */
void sass_test_bits(struct sass_code *code, unsigned p, unsigned a, struct sass_operand b, unsigned otherwise);
void sass_copy_predicate(struct sass_code *code, unsigned p, unsigned from);
/* p = whether `from` is true in any thread of the warp that is here */
void sass_any(struct sass_code *code, unsigned p, unsigned from);
/* p = whether the wide, generic address is in global, shared or local memory, as `space` says */
void sass_is_in(struct sass_code *code, unsigned p, unsigned address, unsigned space);
void sass_save_predicates(struct sass_code *code, unsigned d);
void sass_restore_predicates(struct sass_code *code, unsigned a);
void sass_read_special(struct sass_code *code, unsigned d, unsigned special);

/* `d` may be a uniform register if `index` is SASS_RZ. */
void sass_load_constant(struct sass_code *code, unsigned d, unsigned bytes, unsigned bank, unsigned index,
                        size_t offset);
/* `offset` is from the stack pointer. */
void sass_load_stack(struct sass_code *code, unsigned d, unsigned bytes, int32_t offset);
void sass_store_stack(struct sass_code *code, int32_t offset, unsigned bytes, unsigned data);
/* A strong load doesn't use what the multiprocessor has cached. */
void sass_load(struct sass_code *code, unsigned d, unsigned bytes, unsigned address, size_t offset, bool is_strong);
void sass_store(struct sass_code *code, unsigned address, size_t offset, unsigned bytes, unsigned data);
void sass_atomic(struct sass_code *code, unsigned d, enum sass_atomic operation, unsigned address, size_t offset,
                 unsigned data);
/* Orders the thread's earlier stores before its later ones, as the host sees them. */
void sass_fence(struct sass_code *code);
