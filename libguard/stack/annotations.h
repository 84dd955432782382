/*
 * What a framework says of the call that a stack is captured in. The annotation becomes part of the stack's id, so it
 * goes wherever the stack does: to a buffer, a launch, or a graph's node. Nothing here takes a lock.
 *
 * An annotation is text, which is parsed only for a finding. Each line has these fields, with tabs between them:
 *
 *     tensor    DTYPE ELEMENT_SIZE SHAPE STRIDES    what is being allocated; numbers in a list end with a comma
 *     kernel    NAME                                which the next three kinds of line are about
 *     argument  PARAMETER NAME, then a tensor's fields if it is one
 *     constant  NAME VALUE
 *     config    NAME VALUE
 *     node      NAME running|started                a started node may have ended since
 *     forward   FUNCTION FILE LINE                  the stack that made the node, innermost first
 */
#pragma once

#include "libguard/stack/frame.h"

#define CG_MAX_RANK 8U

struct cg_tensor_form {
    const char *dtype; /* a constant */
    uint32_t element_size, rank;
    const int64_t *shape, *strides; /* in elements */
};

/* Until the thread's next call, its stacks are those of this tensor's allocation. Returns the previous one, or NULL. */
const struct cg_tensor_form *cg_annotate_allocation(const struct cg_tensor_form *tensor);

/* Stores a text for the two functions below. Returns 0, which stands for none, once the store is full. */
uint32_t cg_annotation_keep(const char *text);
/* Each holds until the thread's next call of it, and returns the previous one. */
uint32_t cg_annotate_launch(uint32_t annotation);
uint32_t cg_annotate_node(uint32_t annotation);
/* Ends every thread's node, for those that can't be told when theirs has ended. */
void cg_annotations_end_nodes(void);

/* The stack, with this thread's annotations if it has any and there is room for them. */
cg_stack_id cg_stack_annotated(cg_stack_id stack);
/* The same frames, without annotations. */
cg_stack_id cg_stack_plain(cg_stack_id stack);

/* Each is empty if there is none, and lasts until the process ends. */
struct cg_annotations {
    const char *call, *node; /* `call` is about an allocation or a launch */
};

struct cg_annotations cg_stack_annotations(cg_stack_id stack);
/* Whether the two say the same of their allocations or launches. */
bool cg_annotations_agree(cg_stack_id first, cg_stack_id second);
