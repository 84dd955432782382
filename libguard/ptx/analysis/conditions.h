/* Finds what the branches on the way to a block say about the function's values. */
#pragma once

#include "libguard/ptx/ir/values.h"

#define PTX_MAX_CONDITIONS 12U

/* The statement `left comparison right`. */
struct ptx_test {
    const struct ptx_operand *left, *right;
    enum ptx_comparison comparison;
    struct ptx_type type;
};

/* Predicates that are all true. Those that don't fit are left out. */
struct ptx_conditions {
    struct ptx_condition {
        struct ptx_operand predicate;
        uint32_t block; /* the block whose branch tests it */
    } items[PTX_MAX_CONDITIONS];
    uint32_t count;
};

/* Adds a true predicate or, if it is a conjunction, its parts. */
void ptx_add_condition(const struct ptx_function *function, struct ptx_condition condition,
                       struct ptx_conditions *conditions);
void ptx_add_edge_conditions(const struct ptx_function *function, uint32_t from, uint32_t to,
                             struct ptx_conditions *conditions);
/* Adds the conditions of the edge from the block's dominator, if that is the only way in. */
void ptx_add_entry_conditions(const struct ptx_function *function, uint32_t block, struct ptx_conditions *conditions);
/* The nearest conditions that hold in `block` and, unless `next` is PTX_NONE, on the edge from there to `next`. */
struct ptx_conditions ptx_conditions_at(const struct ptx_function *function, uint32_t block, uint32_t next);
/* False if the predicate is no comparison of two integers. */
bool ptx_read_test(const struct ptx_function *function, const struct ptx_operand *predicate, struct ptx_test *test);
/* The same statement with its sides swapped. */
struct ptx_test ptx_mirrored(struct ptx_test test);
