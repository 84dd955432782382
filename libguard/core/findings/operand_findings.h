/* Findings about the buffers that a library call was given, and about the indices and pointers in them. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"
#include "libguard/core/state/operand.h"

/* The operand leaves `block`, or that is freed. `stack` is the call's. */
void cg_operand_report(const char *api, const struct cg_operand *operand, const struct cg_block *block,
                       cg_stack_id stack);

/* A check of an operand's contents that is about to be queued. */
struct cg_contents_check {
    const char *api;
    struct cg_operand operand;
    struct cg_buffer buffer; /* that holds the operand */
    struct cg_mark queued;
    uint64_t output; /* an address in the buffer that a bad index may make the call overrun, or 0 */
    cg_stack_id stack;
    uint32_t number;
};

/* Keeps the check until its record may come, and takes over `operand.sizes`. Returns its number, which is never 0. */
uint32_t cg_contents_check_add(struct cg_contents_check check);
void cg_contents_report(struct cg_context *context, const struct cg_device_record *record);
