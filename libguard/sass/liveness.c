#include "libguard/sass/liveness.h"

#define FIRST_ARGUMENT 4U
#define DRIVER_ARGUMENTS 18U /* what a call such as vprintf may take, up to the return address in R20 and R21 */

static void step_back(struct sass_set *live, const struct sass_function *function, uint32_t index)
{
    const struct sass_instruction *instruction = &function->instructions[index];
    enum sass_role role = instruction->opcode.role;
    if (instruction->guard == SASS_TRUE)
        sass_remove(live, &instruction->sure_writes);
    sass_unite(live, &instruction->reads);
    if (role == ROLE_EXTERNAL_CALL)
        sass_add(live, FIRST_ARGUMENT, function->source->calls_linked_code ? SASS_RZ : DRIVER_ARGUMENTS);
    if (role == ROLE_RETURN && !function->source->is_kernel)
        *live = SASS_EVERY_REGISTER;
}

static bool update_block(struct sass_set *sets, const struct sass_function *function, const struct sass_block *block)
{
    struct sass_set live = {0};
    SASS_EACH_EDGE (edge, function, block)
        sass_unite(&live, &sets[function->blocks.items[edge->to].first]);
    bool has_grown = false;
    for (uint32_t index = block->end; index-- > block->first;) {
        step_back(&live, function, index);
        has_grown = sass_unite(&sets[index], &live);
    }
    return has_grown;
}

struct sass_set *sass_find_live(const struct sass_function *function)
{
    struct sass_set *sets = calloc(function->count, sizeof *sets);
    for (bool has_grown = sets; has_grown;) {
        has_grown = false;
        for (size_t i = function->blocks.count; i--;)
            has_grown |= update_block(sets, function, &function->blocks.items[i]);
    }
    /* A return has no edges, or each call would keep alive what any other needs. So subroutines get all that now. */
    struct sass_set after_calls = {0};
    CG_VECTOR_EACH (edge, &function->edges)
        if (sets && edge->is_after_call)
            sass_unite(&after_calls, &sets[function->blocks.items[edge->to].first]);
    CG_VECTOR_EACH (block, &function->blocks)
        for (uint32_t index = block->first; sets && block->is_in_subroutine && index < block->end; index++)
            sass_unite(&sets[index], &after_calls);
    return sets;
}
