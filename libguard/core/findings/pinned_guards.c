#include "libguard/core/findings/pinned_guards.h"

#include "libguard/core/findings/records.h"
#include "libguard/core/findings/suspects.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"

static uint8_t canary_at(const struct cg_block *block, uint64_t address)
{
    return (uint8_t)(CG_CANARY(block->serial) >> address % sizeof(uint32_t) * 8);
}

void cg_pinned_guard_write(const struct cg_block *block)
{
    for (uint64_t at = cg_block_end(block); at < block->raw + block->raw_size; at++)
        *(uint8_t *)(uintptr_t)at = canary_at(block, at);
}

/* If a call that we don't see has freed the memory, reading it could crash the program. */
static bool is_still_allocated(const struct cg_block *block)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR};
    unsigned type = 0;
    CUdeviceptr start = 0;
    CG_IN_CONTEXT(block->context);
    return cg_core.driver->cuPointerGetAttributes(CG_COUNT(attributes), attributes, (void *[]){&type, &start},
                                                  block->raw + block->raw_size - 1) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_HOST && start == block->raw;
}

static struct cg_range find_damage(const struct cg_block *block)
{
    struct cg_range damage = {0};
    for (uint64_t at = cg_block_end(block); at < block->raw + block->raw_size; at++)
        if (*(const uint8_t *)(uintptr_t)at != canary_at(block, at))
            damage = (struct cg_range){damage.start ? damage.start : at, at + 1};
    return damage;
}

static void report(const struct cg_block *block, struct cg_range damage)
{
    struct cg_suspect_list *list = cg_suspects_begin();
    for (struct cg_launch_cursor cursor = {.context = block->context}; cg_launch_log_next(&cursor);)
        if (cursor.launch->tick > block->born && cg_may_access_unchecked(cursor.args) &&
            cg_kernel_was_given(cursor.args, block->start, block->size))
            cg_suspects_add(list, cursor.launch, cursor.args);
    struct cg_finding finding = {.kind = CG_KIND_OUT_OF_BOUNDS,
                                 .detector = CG_DETECTOR_CANARY,
                                 .access = CG_ACCESS_WRITE,
                                 .space = CG_SPACE_HOST,
                                 .has_address = true,
                                 .address = damage.start,
                                 .size = damage.end - damage.start,
                                 .device = -1,
                                 .allocation = cg_block_buffer(block),
                                 .note = "The buffer is pinned, so the writer may be the host's own code."};
    /* Even a single launch stays a suspect, and isn't named as the culprit. */
    cg_suspects_rank_as_writers(list, block->start, block->size);
    finding.suspects = list->suspects;
    finding.suspect_count = list->count;
    finding.stack = cg_stack_capture();
    cg_submit(&finding);
}

void cg_pinned_guard_check(struct cg_block *block)
{
    if (block->kind != CG_BLOCK_PINNED || block->raw_size == block->size || !cg_context_works(block->context) ||
        block->context->closing || !is_still_allocated(block))
        return;
    struct cg_range damage = find_damage(block);
    if (!damage.end)
        return;
    /* A checked kernel writes its record before the bad write, so a record that explains this damage is there now. */
    for (struct cg_context *context = cg_contexts; context; context = context->next)
        cg_records_read(context);
    if (!block->blame.explained)
        report(block, damage);
    cg_pinned_guard_write(block);
}

void cg_pinned_guards_check(const struct cg_context *context)
{
    for (struct cg_block *block = cg_allocation_from(0); block; block = cg_allocation_from(block->high))
        if (block->context == context)
            cg_pinned_guard_check(block);
}
