#include "libguard/sass/speculation.h"

#define MAX_DISTANCE 512U

/* The registers that the block reads before it writes them, if it is a whole loop. */
static struct sass_set carried_by(const struct sass_function *function, const struct sass_block *block)
{
    struct sass_set carried = {0};
    bool is_loop = false;
    SASS_EACH_EDGE (edge, function, block)
        is_loop |= &function->blocks.items[edge->to] == block;
    for (uint32_t index = block->end; is_loop && block->end - block->first <= MAX_DISTANCE && index-- > block->first;) {
        sass_remove(&carried, &function->instructions[index].writes);
        sass_unite(&carried, &function->instructions[index].reads);
    }
    return carried;
}

bool sass_is_surely_used(const struct sass_function *function, const struct sass_block *block, uint32_t index)
{
    const struct sass_instruction *load = &function->instructions[index];
    struct sass_set loaded = load->sure_writes, computed = {0};
    for (const struct sass_instruction *at = load + 1;
         at < function->instructions + block->end && at < load + MAX_DISTANCE; at++) {
        enum sass_role role = at->opcode.role;
        bool uses_it = (sass_overlap(&at->reads, &loaded) || sass_overlap(&at->reads, &computed)) &&
                       (at->guard == SASS_TRUE || at->guard == load->guard);
        if (uses_it && role == ROLE_ACCESS)
            return true;
        sass_remove(&loaded, &at->writes);
        sass_remove(&computed, &at->writes);
        if (uses_it && role != ROLE_SELECT && role != ROLE_UNKNOWN)
            sass_add(role == ROLE_MOVE ? &loaded : &computed, at->result, at->opcode.d);
    }
    struct sass_set carried = carried_by(function, block);
    return sass_overlap(&computed, &carried);
}
