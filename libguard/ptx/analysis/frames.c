/*
 * nvcc merges a function's local arrays into one variable, __local_depot. It takes the address of each with `add.u64 r,
 * %SP, offset` and does all other arithmetic with add.s64, so those instructions show where arrays start. This file
 * collects the starts, and lets each array end where the next known one starts.
 */
#include "libguard/ptx/analysis/frames.h"

#include <stdlib.h>
#include <string.h>

#define MAX_FRAME_BYTES (1 << 24)

bool ptx_selects_frame_array(const struct ptx_function *function, const struct ptx_instruction *instruction)
{
    const struct ptx_operand *operands = instruction->operands;
    return instruction->opcode->operation == OP_ADD && instruction->operand_count == 3 &&
           (ptx_span_is(function->job, operands[1].text, "%SP") ||
            ptx_span_is(function->job, operands[1].text, "%SPL")) &&
           operands[2].kind == OPERAND_INTEGER && operands[2].integer >= 0 && operands[2].integer < MAX_FRAME_BYTES &&
           strcmp(instruction->opcode->mnemonic, "add.u64") == 0;
}

static int compare_offsets(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

void ptx_find_frame_offsets(struct ptx_facts *facts)
{
    const struct ptx_function *function = facts->function;
    ptx_indices *offsets = &facts->frame_offsets;
    uint32_t frame = PTX_NONE;
    for (uint32_t value = 0; value < function->values.count; value++) {
        if (facts->origins[value].array) {
            frame = facts->origins[value].root;
            ptx_push(function->arena, offsets, ptx_array_offset(facts->origins[value]));
        }
    }
    if (frame == PTX_NONE)
        return;
    const ptx_indices *described = &function->module->names.items[ptx_symbol(function, frame)->name].debug_offsets;
    ptx_spend(function->job, described->count);
    for (uint32_t i = 0; i < described->count; i++)
        ptx_push(function->arena, offsets, described->items[i]);
    qsort(offsets->items, offsets->count, sizeof *offsets->items, compare_offsets);
}

uint64_t ptx_array_size(const struct ptx_facts *facts, struct ptx_origin origin)
{
    uint64_t end = ptx_symbol(facts->function, origin.root)->size;
    const ptx_indices *offsets = &facts->frame_offsets;
    for (uint32_t low = 0, high = origin.array ? offsets->count : 0; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (offsets->items[middle] > ptx_array_offset(origin)) {
            end = cg_min(end, offsets->items[middle]);
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return end - cg_min(end, ptx_array_offset(origin));
}
