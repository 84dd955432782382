/*
 * The checks of one function. Each access has an exact check, which is a call. Unless the settings ask for plain
 * checks, those calls are gathered at a few checkpoints, behind filters that pass only when all of them would.
 */
#pragma once

#include "libguard/ptx/checks/exact_check.h"
#include "libguard/ptx/emit/code.h"

#define PTX_MAX_GUARDS 4

/* What one instruction touches at one of its addresses. */
struct ptx_access {
    uint32_t instruction, site;
    enum ptx_measure measure;
    enum ptx_space space;
    struct ptx_origin origin;
    const struct ptx_operand *address;
    struct ptx_operand base; /* the address is base + offset */
    int64_t offset;
    uint32_t unused_bytes; /* at the start of a widened load */
    uint32_t size;         /* of the rest; 0 if it is known only at run time */
    uint32_t alignment;
    bool may_overhang; /* part of an emulated small atomic: one byte in bounds is enough */
};

/* Predicates that are all true when an access happens. */
struct ptx_guards {
    struct ptx_operand items[PTX_MAX_GUARDS];
    uint32_t count;
};

/* Accesses at constant offsets from one base, under the same guards. */
struct ptx_group {
    PTX_LIST(const struct ptx_access *) members;
    const struct ptx_access *leader; /* the member with the largest alignment; if it is aligned, all are */
    struct ptx_guards guards;
    int64_t low, high; /* the bytes touched, from the base; without the size, if that varies */
};

typedef PTX_LIST(struct ptx_group) ptx_groups;

struct ptx_checkpoint {
    struct ptx_point point;
    ptx_groups groups;
    ptx_indices early_loads; /* instructions moved here, because addresses depend on them */
};

/* A loop goes on while `counter` compares so with `limit`. */
struct ptx_loop_test {
    struct ptx_operand condition, counter, limit;
    enum ptx_comparison comparison;
    struct ptx_type type;
};

/* What is done ahead of a loop. */
struct ptx_loop_plan {
    bool has_entry, is_counted;
    struct ptx_point point;
    struct ptx_operand entered; /* the predicate under which the loop follows that point, if there is one */
    struct ptx_loop_test test;
    ptx_indices counters;                        /* phis that change by the same step in each iteration */
    ptx_groups groups;                           /* checked for all iterations at once */
    PTX_LIST(const struct ptx_access *) lookups; /* checked inside, against bounds that are fetched here */
};

struct ptx_root {
    struct ptx_term address; /* 64 bits, or 32 for a symbol in its own window */
    struct ptx_term extent;  /* a size, or a PTX_EXTENT_ marker */
};

/* It holds in one scope of evaluation. */
struct ptx_symbol_root {
    uint32_t generation;
    enum ptx_space space;
    struct ptx_origin origin;
    struct ptx_root root;
};

struct ptx_bounds {
    struct ptx_term start, end;
    int64_t size; /* if it is a constant other than 0; then there is no term for the end */
};

struct ptx_value_checks {
    struct ptx_root *carried;
    struct ptx_lookup *lookup;
    uint32_t evolution; /* in its innermost loop; see induction.c */
    struct ptx_term *step;
    bool step_is_counted; /* the step was found with the number of iterations known */
};

struct ptx_checks {
    struct ptx_function *function;
    struct ptx_exact_check *exact_check;
    enum ptx_calling calling;
    struct ptx_facts facts;
    struct ptx_code code;
    PTX_LIST(struct ptx_access) accesses;          /* in reverse postorder */
    PTX_LIST(struct ptx_checkpoint) * checkpoints; /* for each block, by rising position */
    struct ptx_loop_plan *loops;
    struct ptx_value_checks *values;
    PTX_LIST(struct ptx_lookup *) unfinished_lookups;
    uint32_t *regions;          /* for each block; it changes wherever a loop starts or ends */
    ptx_indices roots_to_carry; /* values whose carried roots are used but not yet computed */
    struct ptx_symbol_root last_symbol_root;
    uint32_t checked_count, unchecked_count;
};

/* rewrite.c: runs the passes that only look. */
void ptx_analyse(struct ptx_checks *checks, struct ptx_function *function, struct ptx_exact_check *exact_check);

/* accesses.c */
void ptx_find_accesses(struct ptx_checks *checks);
bool ptx_is_proved_aligned(const struct ptx_checks *checks, const struct ptx_access *access);
/* Whether the address is aligned if its root is. */
bool ptx_has_aligned_offset(const struct ptx_checks *checks, const struct ptx_access *access);
bool ptx_is_proved_safe(const struct ptx_checks *checks, const struct ptx_access *access);

/* sizes.c. False if the instruction's operands make no sense. */
bool ptx_measure_access(const struct ptx_function *function, struct ptx_access *access);
/* What a varying size depends on, or NULL. */
const struct ptx_operand *ptx_size_operand(const struct ptx_function *function, const struct ptx_access *access);
struct ptx_term ptx_emit_size(struct ptx_code *code, const struct ptx_access *access);

/* plan.c */
void ptx_plan_checks(struct ptx_checks *checks);

/* groups.c */
struct ptx_group *ptx_find_group(const ptx_groups *groups, const struct ptx_access *access,
                                 const struct ptx_guards *guards);
void ptx_add_to_groups(struct ptx_checks *checks, ptx_groups *groups, const struct ptx_access *access,
                       const struct ptx_guards *guards);

/* induction.c */
void ptx_analyse_loop(struct ptx_checks *checks, uint32_t loop);
bool ptx_is_invariant(const struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand);
/* What a counter is on entry, or else in the next iteration. */
struct ptx_operand ptx_counter_input(const struct ptx_checks *checks, uint32_t loop, uint32_t phi, bool on_entry);
/* The operand to which an exact formula only adds something invariant, or NULL. */
const struct ptx_operand *ptx_incremented_operand(const struct ptx_checks *checks, uint32_t loop,
                                                  const struct ptx_instruction *formula);
/* Whether the operand changes by the same step in each iteration of a counted loop, unless something wraps around. */
bool ptx_is_affine(struct ptx_checks *checks, uint32_t loop, const struct ptx_operand *operand);

/* A loop's iterations, as seen from its entry. `is_unsure` is true wherever the other terms may be wrong. */
struct ptx_loop_range {
    struct ptx_checks *checks;
    uint32_t loop;
    struct ptx_term repeats; /* the number of the last iteration; 32 bits */
    struct ptx_term is_unsure;
};

/* How far an affine address gets below and above its first value. */
struct ptx_reach {
    struct ptx_term down, up, step;
};

/* sweeps.c. From here on, operands evaluate to what they are in the first iteration. */
struct ptx_loop_range ptx_start_loop_range(struct ptx_checks *checks, uint32_t loop);
struct ptx_reach ptx_address_reach(struct ptx_loop_range *range, const struct ptx_operand *base, unsigned bits);
/* Binds the loop's counters to new registers, as they are on entry. The result has one for each counter. */
struct ptx_term *ptx_bind_counters(struct ptx_checks *checks, uint32_t loop);
/* Moves those registers on to the next iteration. */
void ptx_advance_counters(struct ptx_checks *checks, uint32_t loop, const struct ptx_term *registers);

/* roots.c */
bool ptx_can_find_root(const struct ptx_search *search, struct ptx_origin origin);
/* The root as an address in `space`. With no root, `address` itself serves to find bounds for a filter. */
struct ptx_root ptx_emit_root(struct ptx_checks *checks, struct ptx_origin origin, enum ptx_space space,
                              struct ptx_term address);
/* Adds the code that brings roots through phis, selects and calls, for those that have been asked for. */
void ptx_carry_roots(struct ptx_checks *checks);

/* bounds.c */
bool ptx_has_bounds(const struct ptx_checks *checks, const struct ptx_access *access);
bool ptx_needs_lookup(const struct ptx_checks *checks, const struct ptx_access *access);
/* Whether a lookup made earlier will serve at `point`. */
bool ptx_knows_bounds(const struct ptx_checks *checks, const struct ptx_access *access, struct ptx_point point);
bool ptx_has_window_check(const struct ptx_access *access);
/*
 * Starts to fetch bounds that hold from `valid_from` on, unless that has been done. Finishing is a step of its own, so
 * that several lookups wait for memory together. `address` is needed only if the access has no root.
 */
struct ptx_lookup *ptx_start_bounds(struct ptx_checks *checks, const struct ptx_access *access, struct ptx_term address,
                                    struct ptx_point valid_from);
void ptx_finish_lookups(struct ptx_checks *checks);
/* No terms if the access has no bounds. */
struct ptx_bounds ptx_bounds_of(const struct ptx_lookup *lookup);

/* A group's terms at the place being written. */
struct ptx_group_terms {
    struct ptx_term base, guard, size;
    struct ptx_term first, last; /* the bytes touched, from the base; without the size, if that varies */
    struct ptx_lookup *lookup;
    bool is_merged; /* an earlier group's terms cover it */
};

/* groups.c: lets one filter serve groups that differ only in offsets and guards, as a masked tile's do. */
void ptx_merge_guarded_groups(struct ptx_checks *checks, const ptx_groups *groups, struct ptx_group_terms *terms);

/* exact.c */
struct ptx_group_terms ptx_evaluate_group(struct ptx_checks *checks, const struct ptx_group *group);
/* The result is not 0 if one of the accesses is likely to fault. A group's own filter fails only if its guards hold. */
struct ptx_term ptx_emit_exact_checks(struct ptx_checks *checks, const ptx_groups *groups, bool guards_hold);

/* filters.c */
void ptx_emit_checks(struct ptx_checks *checks);

/* fusion.c */
void ptx_keep_products_with_sums(struct ptx_checks *checks);

/* callers.c */
void ptx_note_call(struct ptx_exact_check *exact_check, const struct ptx_function *function,
                   const struct ptx_instruction *call, uint32_t callee);
void ptx_use_caller_lines(struct ptx_exact_check *exact_check, const struct ptx_module *module);

#define PTX_CLONE_SUFFIX "$cudaguard"

/* How this unit calls a function. */
struct ptx_convention {
    uint64_t with_roots; /* a bit for each parameter whose root is passed too */
    bool has_clone;      /* the calls go to a copy, and the function itself keeps its signature */
};

/* calls.c */
bool ptx_has_unseen_callers(const struct ptx_module *module, const struct ptx_definition *definition);
void ptx_pass_roots(struct ptx_checks *checks);
struct ptx_root ptx_load_passed_root(struct ptx_code *code, uint32_t parameter);
struct ptx_convention ptx_convention_of(const struct ptx_module *module, uint32_t name);
void ptx_declare_root_parameters(uint64_t with_roots, struct cg_text *output);

static inline unsigned ptx_address_bits(const struct ptx_access *access)
{
    return ptx_is_window(access->space) ? 32 : 64;
}

static inline bool ptx_has_static_size(const struct ptx_declaration *symbol)
{
    return symbol->sizing == SIZE_KNOWN && symbol->size <= INT32_MAX && symbol->space != SPACE_PARAM;
}
