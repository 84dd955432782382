/* Writes the PTX that we add to a function, and splices it into the original text. */
#pragma once

#include "libguard/ptx/ir/function.h"

/* The local array in which the exact check is given its addresses. */
#define PTX_SLOTS "__cudaguard_slots"

/* A constant, or one of our own registers. */
struct ptx_term {
    char text[22];
    uint8_t bits; /* 0 for no term */
    bool is_constant;
    int64_t constant;
};

static const struct ptx_term ptx_no_term = {0};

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
#define ptx_emit(code, ...) ptx_continue(code, "\n\t" __VA_ARGS__)
void ptx_continue(struct ptx_code *code, const char *format, ...) CG_PRINTF(2);
/* A temporary is a new register. The first two functions are its two halves, for callers that keep the number. */
uint32_t ptx_reserve_register(struct ptx_code *code, unsigned bits);
struct ptx_term ptx_numbered_register(unsigned bits, uint32_t number);
const char *ptx_bit_type(unsigned bits);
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

/* One of our registers, which holds the program's `value` from where it is computed onwards. */
struct ptx_term ptx_snapshot(struct ptx_code *code, uint32_t value);
/* Forgets which values have been computed again, because the code that follows may be reached without them. */
void ptx_forget_computed(struct ptx_code *code);
