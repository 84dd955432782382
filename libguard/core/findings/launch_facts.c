#include "libguard/core/findings/launch_facts.h"

#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"
#include "libguard/stack/annotations.h"

#include <string.h>

/* The root tells two views of one buffer apart. Without one, any pointer into the buffer may be the source. */
static struct cg_launch_facts facts_of(const struct cg_kernel_args *args, const struct cg_device_record *record)
{
    struct cg_launch_facts facts = {.shape = args->shape, .parameter_count = (unsigned)args->kernel->parameter_count};
    unsigned matches = 0;
    for (size_t index = 0; record->space == CG_SPACE_GLOBAL && index < args->pointer_count; index++) {
        uint64_t pointer = args->pointers[index];
        if (record->root ? pointer != record->root
                         : pointer - record->bounds.start >= record->bounds.end - record->bounds.start)
            continue;
        facts.has_parameter = ++matches == 1 && args->whole_parameters >> index & 1U;
        facts.parameter = args->parameters[index];
        facts.pointer = pointer;
    }
    facts.has_same_tensors = facts.has_parameter;
    return facts;
}

static bool has_block(struct cg_launch_shape shape, const uint32_t block[3])
{
    return !shape.grid[0] || (block[0] < shape.grid[0] && block[1] < shape.grid[1] && block[2] < shape.grid[2]);
}

/* A pool gives one address to tensor after tensor, and the record has only its bounds. */
static bool had_another_tensor(const struct cg_buffer *buffer, cg_tick first, cg_tick last)
{
    const struct cg_block *block = cg_block_at(buffer->address);
    struct cg_past_block now = block ? cg_block_as_past(block) : (struct cg_past_block){0};
    size_t age = 0;
    for (const struct cg_past_block *past = &now; past; past = cg_history_at(age++))
        if (past->start == buffer->address && past->size == buffer->size && past->born < last &&
            (!past->died || past->died > first) && !cg_annotations_agree(past->stack, buffer->stack))
            return true;
    return !cg_history_reaches_back_to(first) && !(now.start == buffer->address && now.born < first);
}

void cg_add_launch_facts(struct cg_finding *finding, const struct cg_device_record *record,
                         struct cg_launch_cursor likeliest, bool is_in_kernel)
{
    const struct cg_kernel_args *named = likeliest.launch ? likeliest.args : NULL;
    uint64_t start = record->bounds.start, size = record->bounds.end - start;
    struct cg_launch_facts *facts = &finding->launch;
    cg_tick first = UINT64_MAX, last = 0;
    for (struct cg_launch_cursor cursor = {.context = likeliest.context}; named && cg_launch_log_next(&cursor);) {
        const struct cg_kernel_args *args = cursor.args;
        if (!cg_launch_may_be_running(cursor.launch) || args->kernel->module != named->kernel->module ||
            (record->passed.kind == CG_PASSED_PIECE && record->passed.number != (uint32_t)cursor.launch->first_tick))
            continue;
        bool is_same_kernel = strcmp(args->kernel->mangled, finding->mangled) == 0;
        if ((is_in_kernel && !is_same_kernel) || !has_block(args->shape, record->block) ||
            cg_kernel_was_given(named, start, size) != cg_kernel_was_given(args, start, size))
            continue;
        struct cg_launch_facts own = facts_of(args, record);
        if (!last)
            *facts = own;
        if (memcmp(&facts->shape, &own.shape, sizeof own.shape) != 0)
            facts->shape = (struct cg_launch_shape){0};
        facts->has_parameter &= is_same_kernel && own.has_parameter && own.parameter == facts->parameter;
        facts->has_same_tensors &= own.pointer == facts->pointer && cg_annotations_agree(args->stack, named->stack);
        first = cg_min(first, cursor.launch->tick);
        last = cg_max(last, cursor.launch->tick);
    }
    cg_stack_id plain = cg_stack_plain(finding->allocation.stack);
    if (plain == finding->allocation.stack)
        return;
    /* The labels of a graph's bounds say whose they are. */
    bool is_by_bounds = record->passed.kind == CG_PASSED_BUFFER || record->passed.kind == CG_PASSED_PIECE;
    if (record->passed.kind == CG_PASSED_VIEW ||
        (is_by_bounds && (!last || had_another_tensor(&finding->allocation, first, last))))
        finding->allocation.stack = plain;
}
