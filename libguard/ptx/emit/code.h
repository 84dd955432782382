/*
 * Writes the PTX that we add to a function. The original text is kept: new code is collected as "insertions" at points
 * in it, and spliced in at the end. New code computes in registers of its own, and reads the program's values through
 * "snapshots", which are copies made where each value is computed.
 */
#pragma once

#include "libguard/ptx/ir/function.h"

/* The local array through which the exact check (see checks/exact_check.h) is given its addresses. */
#define PTX_SLOTS "__cudaguard_slots"

/* An operand of the code that we write: a constant, or one of our own registers. */
struct ptx_term {
    char text[22];
    uint8_t bits; /* 0 only in ptx_no_term, which stands for an absent operand */
    bool is_constant : 1;
    bool is_fixed : 1; /* known to be made from constants and symbols alone, so the same in every thread */
    int64_t constant;
};

static const struct ptx_term ptx_no_term = {0};

/* Insertions at the same point appear in this order, whichever pass made them first. */
enum ptx_phase {
    PHASE_PRAGMA,
    PHASE_FILL,
    PHASE_SNAPSHOT,
    PHASE_ROOT,
    PHASE_EDGE,
    PHASE_CHECK,
    PHASE_MARKS,
    PHASE_MOVED,
    PHASE_ARGUMENTS,
    PHASE_COPY
};

struct ptx_insertion {
    uint32_t offset; /* in the input */
    uint32_t position;
    enum ptx_phase phase;
    struct ptx_span text;        /* in the job's added code */
    const struct ptx_copy *copy; /* for PHASE_COPY, in place of text; see copies.h */
};

struct ptx_value_code {
    uint32_t snapshot;             /* 1 + the number of its snapshot register, or 0 */
    bool is_moved;                 /* its instruction was moved, and writes the snapshot itself */
    uint32_t generation, computed; /* register `computed` holds the value while `generation` is the current one */
};

struct ptx_code {
    struct ptx_function *function;
    struct ptx_value_code *values;
    PTX_LIST(struct ptx_insertion) insertions;
    struct ptx_point point; /* where code is being added */
    uint32_t generation;    /* raised by ptx_forget_computed() */
    uint32_t varying_reads; /* how often ptx_evaluate() was asked for more than constants and symbols */
    bool marks_frequencies;
    bool *is_rare; /* for each block: whether it has a copy that runs in its place, for most threads */
    uint32_t register_counts[4], label_count, slot_count;
};

void ptx_code_start(struct ptx_code *code, struct ptx_function *function);
/* Sends what is emitted from now on to `point`, and calls ptx_forget_computed(). */
void ptx_insert_at(struct ptx_code *code, struct ptx_point point, enum ptx_phase phase);
/* Takes back what has been emitted since ptx_insert_at(), which must be called again before more is. */
void ptx_discard_insertion(struct ptx_code *code);
void ptx_declare_temporaries(const struct ptx_code *code, struct cg_text *output);
/* Appends the function's body, from its opening brace, with everything that was added. */
void ptx_splice(struct ptx_code *code, struct cg_text *output);

/* ptx_emit() starts a new line of PTX, and ptx_continue() adds to that line. */
#define ptx_emit(code, ...) ptx_continue(code, "\n\t" __VA_ARGS__)
void ptx_continue(struct ptx_code *code, const char *format, ...) CG_PRINTF(2);
/* For text that is written elsewhere: append it to the result of the first, and then call the second. */
struct cg_text *ptx_start_line(struct ptx_code *code);
void ptx_end_text(struct ptx_code *code);
/* ptx_temporary() makes a new register. The two functions before it are its steps, for callers that keep the number. */
uint32_t ptx_reserve_register(struct ptx_code *code, unsigned bits);
struct ptx_term ptx_numbered_register(unsigned bits, uint32_t number);
struct ptx_term ptx_temporary(struct ptx_code *code, unsigned bits);
const char *ptx_bit_type(unsigned bits);
struct ptx_term ptx_constant(int64_t value, unsigned bits);
/* A new register that starts as `source`: a term's text, a symbol or a special register. */
struct ptx_term ptx_copy(struct ptx_code *code, const char *source, unsigned bits);
void ptx_assign(struct ptx_code *code, struct ptx_term target, struct ptx_term source);
/* `operation` is a mnemonic without its size, such as "min.s". The size is that of `a`. */
struct ptx_term ptx_binary(struct ptx_code *code, const char *operation, struct ptx_term a, struct ptx_term b);
/* These emit nothing where the result is a constant or one of the operands. */
struct ptx_term ptx_add(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_offset(struct ptx_code *code, struct ptx_term a, int64_t offset);
struct ptx_term ptx_subtract(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_multiply(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_resize(struct ptx_code *code, struct ptx_term a, unsigned bits, bool is_signed);
struct ptx_term ptx_select(struct ptx_code *code, struct ptx_term condition, struct ptx_term a, struct ptx_term b);
/*
 * Computes (a comparison b) || otherwise. `comparison` is like "lt", `sign` is 's' or 'u'; `otherwise` may be absent.
 */
struct ptx_term ptx_compare(struct ptx_code *code, const char *comparison, char sign, struct ptx_term a,
                            struct ptx_term b, struct ptx_term otherwise);
/* The `and` and the `or` of two predicates. If one is absent, the result is the other. */
struct ptx_term ptx_both(struct ptx_code *code, struct ptx_term a, struct ptx_term b);
struct ptx_term ptx_either(struct ptx_code *code, struct ptx_term a, struct ptx_term b);

uint32_t ptx_new_label(struct ptx_code *code);
void ptx_place_label(struct ptx_code *code, uint32_t label);
/* These emit frequency pragmas: a hot block runs as often as the program's `block`, a cold one only after a failure. */
void ptx_mark_hot(struct ptx_code *code, uint32_t block);
void ptx_mark_cold(struct ptx_code *code);
/* A rare block is one that a correct program may run, but seldom does. */
void ptx_mark_rare(struct ptx_code *code, uint32_t block);
uint32_t ptx_frequency_of(const struct ptx_function *function, uint32_t block);
void ptx_branch_if(struct ptx_code *code, struct ptx_term condition, bool wanted, uint32_t label);

/* One of our registers, which holds the program's `value` from where it is computed onwards. */
struct ptx_term ptx_snapshot(struct ptx_code *code, uint32_t value);
/* Forgets which values have been computed again, because the code that follows may be reached without them. */
void ptx_forget_computed(struct ptx_code *code);
