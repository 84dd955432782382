#include "libguard/core/findings/suspects.h"

#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"
#include "libguard/options/kernel_names.h"
#include "libguard/stack/annotations.h"

#include <string.h>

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
        if (list->kernels[index] == args->kernel &&
            cg_stack_plain(list->suspects[index].stack) == cg_stack_plain(stack))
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
    list->checked[list->count] = args->checked;
    list->suspects[list->count++] =
        (struct cg_suspect){args->kernel->mangled, stack, launch->graph != NULL, arguments, count, false};
}

/* Whether the parameter's type, in a demangled name, ends as `float const*` does. */
static bool points_to_const(const char *kernel, unsigned parameter)
{
    static const char ending[] = " const*";
    const char *list = kernel + cg_kernel_instance_length(kernel);
    int depth = 0;
    for (const char *at = list; *at; at++) {
        depth += (strchr("(<{", *at) != NULL) - (strchr(")>}", *at) != NULL);
        if (((*at == ',' && depth == 1) || !at[1]) && parameter-- == 0)
            return (size_t)(at - list) > strlen(ending) && strncmp(at - strlen(ending), ending, strlen(ending)) == 0;
    }
    return false;
}

static bool was_given_to_write(const struct cg_suspect *suspect, uint64_t start, uint64_t size)
{
    char *kernel = cg_demangle(suspect->mangled);
    bool may_write = false;
    for (size_t index = 0; index < suspect->argument_count; index++) {
        const struct cg_pointer_argument *argument = &suspect->arguments[index];
        may_write |= argument->value - start <= size && !(kernel && points_to_const(kernel, argument->parameter));
    }
    free(kernel);
    return may_write;
}

void cg_suspects_rank_as_writers(struct cg_suspect_list *list, uint64_t start, uint64_t size)
{
    int scores[CG_MAX_SUSPECTS];
    list->suspects[0].newest = true;
    for (size_t index = 0; index < list->count; index++) {
        struct cg_suspect suspect = list->suspects[index];
        int score = 2 * was_given_to_write(&suspect, start, size) + !list->checked[index];
        size_t place = index;
        for (; place && scores[place - 1] < score; place--) {
            list->suspects[place] = list->suspects[place - 1];
            scores[place] = scores[place - 1];
        }
        list->suspects[place] = suspect;
        scores[place] = score;
    }
    list->suspects[0].newest = false;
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
