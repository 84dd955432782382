/* Writes the PTX that we add to a function, and splices it into the original text. */
#pragma once

#include "libguard/ptx/analysis/provenance.h"

/* The local array in which the exact check is given its addresses. */
#define PTX_SLOTS "__cudaguard_slots"

/* A constant, or one of our own registers. */
struct ptx_term {
    char text[22];
    uint8_t bits; /* 0 for no term */
    bool is_constant;
    int64_t constant;
};

/* The order of what is added at one point. */
enum ptx_phase { PHASE_PRAGMA, PHASE_SNAPSHOT, PHASE_ROOT, PHASE_EDGE, PHASE_CHECK, PHASE_MOVED, PHASE_ARGUMENTS };

struct ptx_insertion {
    uint32_t offset; /* in the input */
    uint32_t position;
    enum ptx_phase phase;
    struct ptx_span text; /* in the job's added code */
};

struct ptx_value_code {
    uint32_t snapshot;             /* 1 + the register that keeps the value wherever its definition dominates, or 0 */
    bool is_moved;                 /* its instruction was moved, and writes the snapshot itself */
    uint32_t generation, computed; /* the register that holds it in that scope of evaluation */
};

struct ptx_code {
    struct ptx_function *function;
    struct ptx_value_code *values;
    PTX_LIST(struct ptx_insertion) insertions;
    struct ptx_point point; /* where code is being added */
    uint32_t generation;
    bool marks_frequencies;
    uint32_t register_counts[4], label_count, slot_count;
};

void ptx_code_start(struct ptx_code *code, struct ptx_function *function);
/* What is emitted from now on goes to `point`, in a new scope of evaluation. */
void ptx_insert_at(struct ptx_code *code, struct ptx_point point, enum ptx_phase phase);
/* Appends the function's body, from its opening brace, with everything that was added. */
void ptx_splice(struct ptx_code *code, struct cg_text *output);

/* The first starts a new line, the second adds to it. */
void ptx_emit(struct ptx_code *code, const char *format, ...) CG_PRINTF(2);
void ptx_continue(struct ptx_code *code, const char *format, ...) CG_PRINTF(2);
struct ptx_term ptx_temporary(struct ptx_code *code, unsigned bits);
struct ptx_term ptx_constant(int64_t value, unsigned bits);
/* A new register that starts as `source`: a term's text, a symbol or a special register. */
struct ptx_term ptx_copy(struct ptx_code *code, const char *source, unsigned bits);
void ptx_assign(struct ptx_code *code, struct ptx_term target, struct ptx_term source);
/* `operation` lacks only the size, which is that of `a`: "min.s". */
struct ptx_term ptx_binary(struct ptx_code *code, const char *operation, struct ptx_term a, struct ptx_term b);
/* These fold constants. */
struct ptx_term ptx_add(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_offset(struct ptx_code *code, struct ptx_term a, int64_t offset);
struct ptx_term ptx_subtract(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_multiply(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_resize(struct ptx_code *code, struct ptx_term a, unsigned bits, bool is_signed);
struct ptx_term ptx_select(struct ptx_code *code, struct ptx_term condition, struct ptx_term a, struct ptx_term b);
/* (a comparison b) or `otherwise`, which may be no term. `comparison` is like "lt", `sign` is 's' or 'u'. */
struct ptx_term ptx_compare(struct ptx_code *code, const char *comparison, char sign, struct ptx_term a,
                            struct ptx_term b, struct ptx_term otherwise);
/* Predicates. No term is neutral to both. */
struct ptx_term ptx_both(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_either(struct ptx_code *code, struct ptx_term a, struct ptx_term b);

uint32_t ptx_new_label(struct ptx_code *code);
void ptx_place_label(struct ptx_code *code, uint32_t label);
/* These start a block: one that runs as often as the original's `block`, and one that runs only after a failure. */
void ptx_mark_hot(struct ptx_code *code, uint32_t block);
void ptx_mark_cold(struct ptx_code *code);
void ptx_branch_if(struct ptx_code *code, struct ptx_term condition, bool wanted, uint32_t label);

/* evaluate.c: the original's values, at other places than where it computes them. */
struct ptx_search {
    const struct ptx_function *function;
    struct ptx_point point;
    /* Asked about each value that is neither there yet nor a formula. May be NULL. */
    bool (*provide)(void *context, uint32_t value);
    void *context;
};

/* Whether the operand's value exists at the point, or a few pure instructions can compute it there. */
bool ptx_can_evaluate(const struct ptx_search *search, const struct ptx_operand *operand);
/* Leaves out the offset of an address. `bits` is the size to give a constant, a symbol or a special register. */
struct ptx_term ptx_evaluate(struct ptx_code *code, const struct ptx_operand *operand, unsigned bits);
/* Forgets what has been computed, since the code that follows may be reached without it. */
void ptx_forget_computed(struct ptx_code *code);
/* A new register that starts as `initial`, and stands for `value` in this scope. */
struct ptx_term ptx_bind(struct ptx_code *code, uint32_t value, struct ptx_term initial);
/* Emits a simple instruction here, and takes it out of its own place. */
void ptx_move_instruction(struct ptx_code *code, uint32_t instruction);
struct ptx_term ptx_snapshot(struct ptx_code *code, uint32_t value);
/* Emits a simple instruction again. Its result stands for the original's in this scope. */
struct ptx_term ptx_recompute(struct ptx_code *code, const struct ptx_instruction *instruction);
/* Writes to the original's register that holds `value`. */
void ptx_set_register(struct ptx_code *code, uint32_t value, struct ptx_term source);
struct ptx_term ptx_numbered_register(unsigned bits, uint32_t number);
uint32_t ptx_reserve_register(struct ptx_code *code, unsigned bits);
const char *ptx_bit_type(unsigned bits);
