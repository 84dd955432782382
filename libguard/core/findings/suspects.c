#include "libguard/core/findings/suspects.h"

#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"

struct cg_suspect_list *cg_suspects_begin(void)
{
    static struct cg_suspect_list list;
    list.count = 0;
    list.overflowed = false;
    return &list;
}

/* The buffer as it was when the launch was queued. The host may have freed or replaced it since. */
static struct cg_buffer buffer_at(uint64_t address, cg_tick tick)
{
    const struct cg_block *block = cg_block_at(address);
    struct cg_past_block then = block && block->born < tick ? cg_block_as_past(block) : (struct cg_past_block){0};
    bool is_from_registry = then.born != 0;
    if (!is_from_registry || (block->pool.has_had_pieces && block->kind != CG_BLOCK_PIECE)) {
        const struct cg_past_block *past;
        for (size_t age = 0; (past = cg_history_at(age)); age++) {
            if (address - past->start < past->size && past->born < tick && past->born > then.born) {
                then = *past;
                is_from_registry = false;
            }
        }
    }
    struct cg_buffer buffer = is_from_registry ? cg_block_buffer(block) : cg_past_buffer(then.born ? &then : NULL);
    if (then.died > tick) {
        buffer.freed = false;
        buffer.freed_stack = 0;
    }
    return buffer;
}

void cg_suspects_add(struct cg_suspect_list *list, const struct cg_launch *launch, const struct cg_kernel_args *args)
{
    cg_stack_id stack = args->stack ? args->stack : launch->args.stack;
    for (size_t index = 0; index < list->count; index++)
        if (list->kernels[index] == args->kernel && list->suspects[index].stack == stack)
            return;
    list->overflowed = list->count == CG_MAX_SUSPECTS;
    if (list->overflowed)
        return;
    struct cg_pointer_argument *arguments = list->arguments[list->count];
    size_t count = 0;
    for (size_t index = 0; index < args->pointer_count; index++) {
        struct cg_buffer buffer = buffer_at(args->pointers[index], launch->tick);
        if (buffer.known || args->whole_parameters >> index & 1U)
            arguments[count++] = (struct cg_pointer_argument){args->parameters[index], args->pointers[index], buffer};
    }
    list->kernels[list->count] = args->kernel;
    list->suspects[list->count++] =
        (struct cg_suspect){args->kernel->mangled, stack, launch->graph != NULL, arguments, count};
}

void cg_suspects_show(const struct cg_suspect_list *list, struct cg_finding *finding)
{
    finding->suspects = list->suspects;
    finding->suspect_count = list->count;
    bool is_one_kernel = list->count > 0;
    for (size_t index = 1; index < list->count; index++)
        is_one_kernel &= list->kernels[index] == list->kernels[0];
    if (is_one_kernel) {
        finding->mangled = list->kernels[0]->mangled;
        finding->library = list->kernels[0]->library;
    }
    finding->stack = list->count == 1 ? list->suspects[0].stack : cg_stack_capture();
}
