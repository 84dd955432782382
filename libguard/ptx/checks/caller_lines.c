/*
 * With -G nothing is inlined, so an access in a library function such as atomicAdd has no line of the user's. If all
 * calls to that function go back to one such line, its accesses are reported with that line.
 */
#include "libguard/ptx/checks/caller_lines.h"
#include "libguard/ptx/analysis/calls.h"

#define MAX_CALL_DEPTH 16

/* Marks a function that is called from several lines. One with no known call yet has line 0. */
static const struct ptx_source_line several = {.file = PTX_NONE, .line = PTX_NONE};

void ptx_note_call(struct ptx_exact_check *exact_check, const struct ptx_function *function,
                   const struct ptx_instruction *call, uint32_t callee)
{
    const struct ptx_module *module = function->module;
    struct ptx_call noted = {(uint32_t)(function->definition - module->definitions.items),
                             module->names.items[callee].definition, call->source};
    if (noted.callee != PTX_NONE)
        ptx_push(&module->job->module_arena, &exact_check->calls, noted);
}

static bool merge_line(struct ptx_source_line *known, struct ptx_source_line line)
{
    if (!line.line || known->line == several.line || (known->file == line.file && known->line == line.line))
        return false;
    *known = known->line ? several : line;
    return true;
}

/* A portability layer's line is kept, and the report finds the user's on the host. */
static bool needs_caller(const struct ptx_module *module, uint32_t file, uint32_t line)
{
    return !line || (module->files.items[file].is_library && !module->files.items[file].is_portability_layer);
}

void ptx_use_caller_lines(struct ptx_exact_check *exact_check, const struct ptx_module *module)
{
    struct ptx_arena *arena = &module->job->module_arena;
    struct ptx_source_line *lines = ptx_new(arena, struct ptx_source_line, module->definitions.count);
    uint32_t *bodies = ptx_new(arena, uint32_t, module->definitions.count), body_count = 0;
    for (uint32_t i = 0; i < module->definitions.count; i++) {
        if (module->definitions.items[i].has_body)
            bodies[body_count++] = i;
        if (ptx_has_unseen_callers(module, &module->definitions.items[i]))
            lines[i] = several;
    }
    bool changed = true;
    for (int round = 0; changed && round < MAX_CALL_DEPTH; round++) {
        changed = false;
        for (uint32_t i = 0; i < exact_check->calls.count; i++) {
            const struct ptx_call *call = &exact_check->calls.items[i];
            changed |= merge_line(&lines[call->callee], needs_caller(module, call->source.file, call->source.line)
                                                            ? lines[call->caller]
                                                            : call->source);
        }
    }
    for (uint32_t i = 0; !changed && i < exact_check->sites.count; i++) {
        struct cg_site *site = &exact_check->sites.items[i];
        struct ptx_source_line line = lines[bodies[site->function]];
        if (line.line && line.line != several.line && needs_caller(module, site->file, site->line)) {
            site->file = line.file;
            site->line = line.line;
        }
    }
}
