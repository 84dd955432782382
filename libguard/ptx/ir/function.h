/*
 * The data that describes one parsed function: its instructions, its control flow and its values.
 *
 * PTX may assign a register many times. In static single assignment (SSA) form, each assignment is a "value" of its
 * own, and a "phi" is the value that a register has where paths with different values join. A "guard" is the predicate
 * in `@%p`. Everything refers to everything else by its index in the lists of struct ptx_function.
 */
#pragma once

#include "libguard/ptx/ir/module.h"

enum ptx_operand_kind {
    OPERAND_OTHER, /* something that we can neither analyse nor write again */
    OPERAND_REGISTER,
    OPERAND_INTEGER,
    OPERAND_FLOAT,
    OPERAND_SYMBOL,
    OPERAND_ARGUMENT, /* a parameter declared for a call; its id is the declaration's serial number */
    OPERAND_SPECIAL,  /* a special register that never changes in a thread, such as %tid.x */
    OPERAND_NAME,     /* a label or a function */
};

/* `slot` is the position among the top-level commas. The members of a vector such as {%r1, %r2} share a slot. */
struct ptx_operand {
    uint8_t kind;
    uint8_t slot;
    bool is_result : 1, is_negated : 1, is_address : 1;
    uint32_t id;    /* the register, declaration or name; for a branch target, the instruction */
    uint32_t value; /* for a register: the value that is read or written */
    struct ptx_span text;
    int64_t integer; /* the integer itself, or the offset added to a register or symbol */
};

struct ptx_instruction {
    const struct ptx_opcode *opcode;
    struct ptx_operand *operands, *guard;
    uint32_t operand_count;
    struct ptx_span text; /* with its guard, its semicolon and any used_bytes_mask pragma before it */
    uint32_t line, block, scope;
    struct ptx_source_line source;
    uint32_t used_bytes; /* the mask from that pragma: a bit for each byte that the program uses */
    bool is_simple;      /* its result is one whole register, and each other operand one register or constant */
    bool is_widened;     /* it has that pragma */
    bool is_branch_target, is_target_list;
    bool in_call_sequence; /* it lies between a call's .param declarations and the call, where no branch may go */
    bool is_removed;
};

struct ptx_register {
    struct ptx_span name;
    uint8_t bits; /* 1, 16, 32 or 64 */
};

struct ptx_block {
    uint32_t first, last; /* its first and last instructions */
    ptx_indices predecessors, successors, phis;
    uint32_t order; /* its position in reverse postorder; PTX_NONE if it is unreachable */
    uint32_t dominator;
    uint32_t enter, leave; /* the blocks that it dominates are tree[enter] to tree[leave - 1] */
    uint32_t loop;         /* the innermost loop that holds it, or PTX_NONE */
    bool has_call, has_exit;
};

struct ptx_loop {
    uint32_t header, parent;
    uint32_t entry;               /* the only block outside that leads to the header, or PTX_NONE */
    uint32_t latch;               /* the only block inside that does, or PTX_NONE */
    uint32_t exiting, exit_count; /* a block that leaves the loop, and how many ways out there are */
    bool is_irregular;            /* it holds a call, which may never return, or a cycle that is no natural loop */
    bool has_inner_loop;
};

/* A place where code can be added. Position 2 * i is just before instruction i, and 2 * i + 1 is just after it. */
struct ptx_point {
    uint32_t block, position;
};

enum ptx_value_kind { VALUE_UNDEFINED, VALUE_RESULT, VALUE_PHI };

struct ptx_value {
    uint8_t kind, bits;
    uint32_t reg;
    uint32_t instruction; /* for a result: the instruction that writes it */
    uint32_t previous;    /* what the register keeps when the instruction's guard is false */
    uint32_t *inputs;     /* for a phi: the value that arrives from each predecessor */
    uint32_t uses;        /* how often instructions read it, and phis that are themselves used */
    struct ptx_point defined;
};

struct ptx_function {
    struct ptx_module *module;
    struct ptx_job *job;
    struct ptx_arena *arena;
    const struct ptx_definition *definition;
    uint64_t parameters_with_roots;                /* a bit for each; see analysis/calls.h */
    PTX_LIST(struct ptx_instruction) instructions; /* the first and the last are the body's braces */
    PTX_LIST(struct ptx_register) registers;
    bool has_scoped_shared;   /* it uses a shared variable that is not always in scope, and so is no OPERAND_SYMBOL */
    uint32_t first_parameter; /* an index into the module's declarations */
    PTX_LIST(struct ptx_block) blocks;
    ptx_indices order; /* the reachable blocks, in reverse postorder */
    ptx_indices tree;  /* the same, in preorder of the dominator tree */
    PTX_LIST(struct ptx_loop) loops;
    PTX_LIST(struct ptx_value) values; /* the first stands for anything undefined */
    ptx_indices value_order;           /* each value follows its inputs, except those from a loop's back edge */
};

static inline const struct ptx_declaration *ptx_symbol(const struct ptx_function *function, uint32_t id)
{
    return &function->module->declarations.items[id];
}

static inline const char *ptx_symbol_name(const struct ptx_function *function, uint32_t id)
{
    return function->module->names.items[ptx_symbol(function, id)->name].text;
}

static inline struct ptx_point ptx_before(const struct ptx_function *function, uint32_t instruction)
{
    return (struct ptx_point){function->instructions.items[instruction].block, 2 * instruction};
}

/* The instruction whose result is `value`. */
static inline const struct ptx_instruction *ptx_writer(const struct ptx_function *function, uint32_t value)
{
    return &function->instructions.items[function->values.items[value].instruction];
}

static inline struct ptx_operand ptx_value_operand(uint32_t value)
{
    return (struct ptx_operand){.kind = OPERAND_REGISTER, .value = value};
}

/* The low `bits` of an integer, sign-extended. */
static inline int64_t ptx_wrap(uint64_t integer, unsigned bits)
{
    return bits && bits < 64 ? (int64_t)(integer << (64 - bits)) >> (64 - bits) : (int64_t)integer;
}
