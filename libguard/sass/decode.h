/* Decodes what the patcher needs of an instruction: the registers that it reads and writes, and its addresses. */
#pragma once

#include "libguard/sass/family.h"
#include "libguard/sass/opcodes.h"
#include "libguard/sass/registers.h"

enum sass_operand_kind { OPERAND_NONE, OPERAND_REGISTER, OPERAND_IMMEDIATE, OPERAND_CONSTANT };

struct sass_operand {
    uint8_t kind;
    uint8_t bank;
    bool is_negated;
    uint32_t value; /* a register, a number, or an offset in the bank */
};

/* The address is (base << shift) + uniform + offset. */
struct sass_address {
    uint8_t space; /* CG_SPACE_NONE for a generic address */
    uint8_t access;
    uint8_t bank;
    uint8_t size;
    uint8_t lanes; /* only the warp's first so many use their address */
    uint8_t shift;
    uint8_t guard, condition; /* the access happens if both predicates are true */
    bool has_wide_base;       /* the base is a pair of registers */
    bool is_generic;          /* the planner's: this stands for the threads whose generic address is in `space` */
    bool is_compare_and_swap;
    bool has_size_in_address; /* the low bits of a partial copy's address say how many bytes it leaves out */
    uint16_t base, uniform;   /* SASS_RZ and SASS_URZ if there is none */
    int32_t offset;
};

/* Each set errs on the safe side. An opcode that we don't know reads everything, and may write anything. */
struct sass_instruction {
    sass_word word;
    struct sass_opcode opcode; /* its `d` and `traits` are those of this very instruction */
    uint8_t guard;
    uint16_t result;
    struct sass_operand operands[3]; /* a, b and c of an arithmetic instruction */
    struct sass_set reads;
    struct sass_set writes;      /* may be written */
    struct sass_set sure_writes; /* are written, if the guard is true */
};

void sass_decode(struct sass_instruction *instruction, sass_word word, const struct sass_family *family);
/* The operand that the instruction only copies to its result, if it is such a one. */
struct sass_operand sass_moved_operand(const struct sass_instruction *instruction);
/* False if the instruction has no such address. A copy has two. */
bool sass_decode_address(struct sass_address *address, sass_word word, unsigned nth, const struct sass_family *family);
/* Adds the registers and predicates that the address depends on. */
void sass_add_address(struct sass_set *set, const struct sass_address *address);
/* Whether the address has 64 bits. The others lie in a window: shared, local or constant memory. */
bool sass_is_wide(const struct sass_address *address);

/* Whether the address is at a constant offset from the stack pointer. */
static inline bool sass_is_in_frame(const struct sass_address *address)
{
    return address->space == CG_SPACE_LOCAL && address->base == SASS_STACK_POINTER && address->uniform == SASS_URZ;
}
