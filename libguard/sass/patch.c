#include "libguard/sass/patch.h"

#include "libguard/sass/edits.h"
#include "libguard/sass/lines.h"

#include <stdio.h>
#include <string.h>

#define BANK_SIZE 65536U
/* Frames don't grow, so a stack of unknown depth needs only the room that comes with any percentage. */
#define SAME_FRAMES 100U

struct job {
    const struct cg_sass_settings *settings;
    struct cg_unit *unit;
    struct sass_module module;
    struct sass_editor editor;
    struct sass_lines lines;
    cg_cubin_names names;
    CG_VECTOR(struct cg_site) sites;
};

bool cg_sass_knows(unsigned arch)
{
    return sass_family_of(arch);
}

bool cg_sass_is_proven(unsigned arch)
{
    return cg_sass_knows(arch) && sass_family_of(arch)->is_proven;
}

static bool add_sites(struct job *job, const struct sass_module_function *function, const struct sass_plan *plan)
{
    CG_VECTOR_EACH (access, &plan->accesses) {
        struct cg_site site = {.function = (uint32_t)job->unit->function_count - 1,
                               .position = access->site * SASS_WORD_BYTES,
                               .access = access->address.access,
                               .pc = access->index * SASS_WORD_BYTES};
        sass_place_site(&site, &job->lines, job->unit, function->section);
        if (!cg_vector_push(&job->sites, site))
            return false;
    }
    return true;
}

static bool has_parameter_root(const struct sass_plan *plan)
{
    CG_VECTOR_EACH (access, &plan->accesses)
        if (access->origin.has_root && access->origin.bank == SASS_PARAMETER_BANK)
            return true;
    return false;
}

static enum cg_skip_reason add_twin(struct job *job, const struct sass_module_function *kernel,
                                    const struct sass_patcher *patcher, uint32_t first_site,
                                    struct cg_function *summary)
{
    if (!job->settings->twins || !has_parameter_root(&patcher->plan) || !sass_may_have_twin(&job->module, kernel))
        return CG_SKIP_NONE;
    char *name = cg_twin_name(kernel->name);
    struct sass_patched patched = {0};
    enum cg_skip_reason reason = CG_SKIP_NONE;
    if (name && !cg_cubin_find_name(&job->names, name) && (summary->twin = calloc(1, sizeof *summary->twin))) {
        summary->twin->own_parameters = (uint32_t)kernel->parameters.count;
        reason = sass_patch(&patched, patcher, first_site, summary->twin);
        summary->has_twin = !reason;
    }
    if (summary->has_twin)
        sass_add_twin(&job->editor, kernel, &patcher->plan, &patched, name, summary->twin);
    else
        cg_function_drop_twin(summary);
    sass_patched_free(&patched);
    free(name);
    return reason == CG_SKIP_NO_MEMORY ? reason : CG_SKIP_NONE;
}

static void summarise(struct job *job, const struct sass_patcher *patcher, struct cg_function *summary)
{
    unsigned stack_moves = 0;
    for (uint32_t index = 0; index < patcher->function.count; index++) {
        const struct sass_instruction *instruction = &patcher->function.instructions[index];
        enum sass_role role = instruction->opcode.role;
        stack_moves += sass_has(&instruction->sure_writes, SASS_STACK_POINTER);
        summary->has_call |= role == ROLE_EXTERNAL_CALL;
        summary->has_trap |= role == ROLE_TRAP || (role == ROLE_EXTERNAL_CALL && job->module.shared.may_assert);
    }
    /* A kernel sets its stack pointer and makes its frame. Any more is recursion or alloca. */
    job->module.has_unknown_stack |= summary->is_kernel && stack_moves > 2;
    summary->checks_values = job->settings->init_check;
    summary->checked_accesses = patcher->plan.checked_count;
    summary->unchecked_accesses = patcher->plan.unchecked_count;
}

static enum cg_skip_reason add_checks(struct job *job, const struct sass_module_function *function,
                                      struct cg_function *summary)
{
    struct sass_patcher patcher;
    struct sass_patched patched = {0};
    uint32_t first_site = (uint32_t)job->sites.count;
    enum cg_skip_reason reason = sass_patcher_start(&patcher, &function->source);
    if (!reason)
        summarise(job, &patcher, summary);
    if (!reason && patcher.plan.accesses.count && !(reason = sass_patch(&patched, &patcher, first_site, NULL))) {
        sass_replace_function(&job->editor, function, &patcher.plan, &patched);
        reason = add_sites(job, function, &patcher.plan) ? add_twin(job, function, &patcher, first_site, summary)
                                                         : CG_SKIP_NO_MEMORY;
    }
    sass_patched_free(&patched);
    sass_patcher_free(&patcher);
    return reason;
}

static enum cg_skip_reason patch_function(struct job *job, size_t section)
{
    const struct cg_sass_settings *settings = job->settings;
    struct sass_module_function function;
    enum cg_skip_reason reason = sass_module_function_read(&function, &job->module, section);
    struct cg_function *summary = &job->unit->functions[job->unit->function_count++];
    *summary = (struct cg_function){.name = strdup(function.name), .is_kernel = function.source.is_kernel};
    summary->excluded =
        settings->wants_function && !settings->wants_function(settings->user, function.name, summary->is_kernel);
    if (!summary->name)
        reason = CG_SKIP_NO_MEMORY;
    if (!reason && !summary->excluded)
        reason = add_checks(job, &function, summary);
    if (reason && !summary->excluded) {
        summary->excluded = summary->is_kernel;
        summary->skip_reason = reason;
        summary->unchecked_accesses += (uint32_t)cg_max(summary->checked_accesses, 1);
        summary->checked_accesses = 0;
    }
    sass_module_function_free(&function);
    return reason == CG_SKIP_NO_MEMORY ? reason : CG_SKIP_NONE;
}

/* An address without a root may be in any variable, so the table needs them. Those of one byte are tag objects,
 * of which a C++ module has dozens, and the compiler's strings are only for printf and assert. */
static bool list_variables(struct job *job)
{
    const struct cg_elf *elf = &job->module.cubin.elf;
    struct cg_unit *unit = job->unit;
    if (!(unit->variables = (char **)calloc(elf->symbol_count + 1, sizeof *unit->variables)))
        return false;
    for (size_t i = 0; i < elf->symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(elf, i);
        const char *home = cg_elf_section(elf, symbol.entry.st_shndx).name;
        if (strcmp(symbol.name, "__assertfail") == 0)
            job->module.shared.may_assert = true;
        else if (ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC && symbol.entry.st_shndx == SHN_UNDEF)
            job->module.shared.calls_system_code = true;
        if (ELF64_ST_TYPE(symbol.entry.st_info) != STT_OBJECT || symbol.entry.st_size <= 1 ||
            symbol.entry.st_other & CG_SYMBOL_IS_MANAGED || cg_is_compilers_string(symbol.name) ||
            (symbol.entry.st_shndx != job->module.user_bank &&
             !cg_bytes_start_with(cg_bytes_of_string(home), ".nv.global")) ||
            symbol.entry.st_shndx == SHN_UNDEF)
            continue;
        if (!(unit->variables[unit->variable_count++] = strdup(symbol.name)))
            return false;
    }
    return true;
}

static enum cg_skip_reason patch_module(struct job *job, const struct cg_cubin *cubin)
{
    const struct cg_elf *elf = &cubin->elf;
    struct cg_unit *unit = job->unit;
    if (!cg_sass_knows(cubin->arch) || elf->header.e_type != ET_EXEC || !cg_draft_open(&job->editor.draft, elf))
        return job->editor.draft.failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NOT_DECODED;
    enum cg_skip_reason reason = sass_module_read(&job->module, cubin);
    if (reason)
        return reason;
    if (job->module.shared.state + sizeof(struct cg_module_state) > BANK_SIZE)
        return CG_SKIP_NO_ROOM;
    job->module.shared.provenance = job->settings->provenance;
    job->module.shared.plain = job->settings->plain;
    job->module.shared.init_check = job->settings->init_check;
    job->editor.module = &job->module;
    job->editor.functions = calloc(elf->symbol_count + 1, sizeof *job->editor.functions);
    unit->functions = calloc(elf->section_count, sizeof *unit->functions);
    if (!job->editor.functions || !unit->functions || !cg_cubin_read_names(elf->bytes, &job->names) ||
        !sass_lines_read(&job->lines, elf, unit) || !list_variables(job))
        return CG_SKIP_NO_MEMORY;
    for (size_t i = 1; i < elf->section_count && !reason; i++) {
        struct cg_section section = cg_elf_section(elf, i);
        reason = sass_is_code(&section) ? patch_function(job, i) : CG_SKIP_NONE;
    }
    if (!reason && job->sites.count) {
        snprintf(unit->state_name, sizeof unit->state_name, CG_STATE_NAME, job->settings->unit);
        if (!sass_finish_edits(&job->editor, unit->state_name, &unit->text))
            return job->editor.draft.sections.count < SHN_LORESERVE ? CG_SKIP_NO_MEMORY : CG_SKIP_TOO_LARGE;
    } else if (!reason) {
        cg_write_bytes(&unit->text, elf->bytes);
    }
    return unit->text.failed ? CG_SKIP_NO_MEMORY : reason;
}

enum cg_skip_reason cg_sass_patch(struct cg_bytes bytes, const struct cg_sass_settings *settings, struct cg_unit *unit,
                                  unsigned *stack_growth)
{
    *unit = (struct cg_unit){.is_machine_code = true};
    struct job job = {.settings = settings, .unit = unit};
    struct cg_cubin cubin;
    enum cg_skip_reason reason = cg_cubin_open(&cubin, bytes) ? patch_module(&job, &cubin) : CG_SKIP_UNREADABLE;
    unit->sites = job.sites.items;
    unit->site_count = job.sites.count;
    *stack_growth = job.module.has_unknown_stack && unit->site_count ? SAME_FRAMES : 0;
    if (reason)
        cg_unit_free(unit);
    cg_vector_free(&job.names);
    sass_lines_free(&job.lines);
    sass_module_free(&job.module);
    cg_draft_free(&job.editor.draft);
    free(job.editor.functions);
    return reason;
}
