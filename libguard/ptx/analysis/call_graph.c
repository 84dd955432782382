/* Spreads each function's `reached_from` flags to the functions that it calls, until nothing changes. */
#include "libguard/ptx/analysis/call_graph.h"
#include "libguard/ptx/analysis/calls.h"

static uint8_t own_flags(const struct ptx_module *module, const struct ptx_definition *definition)
{
    uint8_t flags = definition->has_setmaxnreg ? FROM_SETMAXNREG : 0;
    if (definition->is_kernel && (definition->is_excluded || definition->has_failed))
        return flags | FROM_UNCHECKED;
    return flags | (ptx_has_unseen_callers(module, definition) ? FROM_CHECKED : 0);
}

void ptx_find_reaching_kernels(struct ptx_module *module)
{
    struct ptx_definition *definitions = module->definitions.items;
    ptx_indices pending = {0};
    for (uint32_t i = 0; i < module->definitions.count; i++) {
        definitions[i].reached_from = own_flags(module, &definitions[i]);
        ptx_push(&module->job->module_arena, &pending, i);
    }
    while (pending.count) {
        const struct ptx_definition *caller = &definitions[pending.items[--pending.count]];
        for (uint32_t i = 0; i < caller->callees.count; i++) {
            uint32_t callee = module->names.items[caller->callees.items[i]].definition;
            if (callee == PTX_NONE || !(caller->reached_from & ~definitions[callee].reached_from))
                continue;
            definitions[callee].reached_from |= caller->reached_from;
            ptx_push(&module->job->module_arena, &pending, callee);
        }
    }
}
