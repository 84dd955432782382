/* Runs the passes in order, and copies the input to the output with their additions. Terms are in checks/state.h. */
#include "libguard/ptx/rewrite.h"
#include "libguard/instrument/registers.h"
#include "libguard/ptx/analysis/calls.h"
#include "libguard/ptx/analysis/results.h"
#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/checks/caller_lines.h"
#include "libguard/ptx/checks/filters.h"
#include "libguard/ptx/checks/fusion.h"
#include "libguard/ptx/checks/plan.h"
#include "libguard/ptx/checks/root_arguments.h"
#include "libguard/ptx/checks/roots.h"
#include "libguard/ptx/ir/declarations.h"
#include "libguard/ptx/ir/parse_function.h"
#include "libguard/ptx/ir/parse_module.h"

#include <stdlib.h>
#include <string.h>

/* A kernel with this many registers can be launched with any block size, up to 1,024 threads. */
#define ALWAYS_LAUNCHABLE_REGISTERS 64U
#define MAX_REGISTERS_FOR_ABI 40U
#define MANY_CHECKPOINTS 64U
#define SMALL_SHARE_IN_LOOPS 20U /* one instruction in this many */

struct rewriter {
    struct ptx_job job;
    struct ptx_module module;
    struct ptx_exact_check exact_check;
    struct cg_unit *unit;
    uint32_t copied; /* how much of the input has been dealt with */
};

static void copy_up_to(struct rewriter *rewriter, uint32_t offset)
{
    if (offset < rewriter->copied)
        ptx_fail(&rewriter->job, offset, "the parts of this statement are in an order that can't be rewritten");
    cg_text_append(&rewriter->unit->text, rewriter->job.text + rewriter->copied, offset - rewriter->copied);
    rewriter->copied = offset;
}

static void *allocate_result(struct rewriter *rewriter, size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        ptx_out_of_memory(&rewriter->job);
    return memory;
}

static char *copy_string(struct rewriter *rewriter, const char *string)
{
    return memcpy(allocate_result(rewriter, strlen(string), 1), string, strlen(string));
}

static bool has_instruction(const struct ptx_function *function, const char *prefix)
{
    for (uint32_t i = 0; i < function->instructions.count; i++)
        if (strncmp(function->instructions.items[i].opcode->mnemonic, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

/*
 * Frequency pragmas keep ptxas from spilling in loops, but make it a fifth slower where there are many checkpoints. A
 * function that has little of its code in loops gains too little to pay for that.
 */
static bool is_mostly_straight(const struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    uint32_t checkpoints = 0, in_loops = 0;
    for (uint32_t b = 0; b < function->blocks.count; b++) {
        const struct ptx_block *block = &function->blocks.items[b];
        checkpoints += checks->checkpoints[b].count;
        in_loops += block->loop == PTX_NONE ? 0 : block->last - block->first + 1;
    }
    return checkpoints >= MANY_CHECKPOINTS && in_loops < function->instructions.count / SMALL_SHARE_IN_LOOPS;
}

/*
 * Calls by the ABI avoid a bug in ptxas (see enum ptx_calling) that hits kernels with few registers. They need
 * frequency pragmas, or their spills land in the kernel's loops. Code for the linker uses the ABI anyway, and there a
 * function whose address is taken would escape the kernel's register cap. `original` is as for register_cap().
 */
static enum ptx_calling calling_for(const struct ptx_function *function, unsigned original)
{
    const struct cg_ptx_settings *settings = function->job->settings;
    if (!function->module->takes_frequencies || settings->relocatable || settings->goes_to_linker)
        return CALLING_JOINT;
    return original && original <= MAX_REGISTERS_FOR_ABI ? CALLING_ABI : CALLING_JOINT;
}

/* The .maxnreg that keeps a kernel's occupancy, or 0 to add none. `original` is its register count, or 0 if unknown. */
static unsigned register_cap(const struct ptx_function *function, unsigned original)
{
    const struct ptx_definition *definition = function->definition;
    /* setmaxnreg shares out a register count that the kernel has stated, so that count must stay. */
    if (has_instruction(function, "setmaxnreg"))
        return 0;
    if (!original)
        return definition->max_registers || definition->max_threads[0] ? 0 : ALWAYS_LAUNCHABLE_REGISTERS;
    unsigned cap = cg_register_limit(original, function->job->settings->arch);
    return definition->max_registers && definition->max_registers <= cap ? 0 : cap;
}

static void cap_registers(struct rewriter *rewriter, const struct ptx_function *function, unsigned cap)
{
    struct ptx_span stated = function->definition->maxnreg;
    if (!cap)
        return;
    copy_up_to(rewriter, stated.length ? stated.start : function->definition->body);
    cg_text_printf(&rewriter->unit->text, ".maxnreg %u\n", cap);
    rewriter->copied += stated.length;
}

static void add_summary(struct rewriter *rewriter, const struct ptx_definition *definition)
{
    const struct cg_ptx_settings *settings = rewriter->job.settings;
    rewriter->exact_check.function = (uint32_t)rewriter->unit->function_count++;
    struct cg_function *summary = &rewriter->unit->functions[rewriter->exact_check.function];
    summary->name = copy_string(rewriter, rewriter->module.names.items[definition->name].text);
    summary->is_kernel = definition->is_kernel;
    summary->excluded =
        definition->is_kernel && settings->wants_kernel && !settings->wants_kernel(settings->user, summary->name);
}

static void rewrite_body(struct rewriter *rewriter, const struct ptx_definition *definition, uint64_t with_roots)
{
    struct cg_function *summary = &rewriter->unit->functions[rewriter->exact_check.function];
    struct ptx_function function;
    struct ptx_checks checks;
    ptx_parse_function(&function, &rewriter->module, definition);
    function.parameters_with_roots = with_roots;
    ptx_checks_start(&checks, &function, &rewriter->exact_check);
    const struct cg_ptx_settings *settings = rewriter->job.settings;
    unsigned original_registers = 0;
    if (definition->is_kernel && settings->original_registers)
        original_registers = settings->original_registers(settings->user, summary->name);
    checks.calling = calling_for(&function, original_registers);
    if (!summary->excluded) {
        ptx_find_accesses(&checks);
        ptx_plan_checks(&checks);
        checks.code.marks_frequencies = rewriter->module.takes_frequencies && !is_mostly_straight(&checks);
        ptx_emit_checks(&checks);
    }
    ptx_pass_roots(&checks);
    ptx_carry_roots(&checks);
    ptx_keep_products_with_sums(&checks);
    summary->checked_accesses = checks.checked_count;
    summary->unchecked_accesses = checks.unchecked_count;

    if (definition->is_kernel && (checks.code.insertions.count || has_instruction(&function, "call")))
        cap_registers(rewriter, &function, register_cap(&function, original_registers));
    copy_up_to(rewriter, definition->body);
    ptx_splice(&checks.code, &rewriter->unit->text);
    rewriter->copied = definition->end;
    ptx_leave_scope(&rewriter->module, 1);
    ptx_job_end_function(&rewriter->job);
}

static void rewrite_with_roots(struct rewriter *rewriter, const struct ptx_definition *definition, uint64_t with_roots)
{
    if (definition->parameters_end != PTX_NONE) {
        copy_up_to(rewriter, definition->parameters_end);
        ptx_declare_root_parameters(with_roots, &rewriter->unit->text);
    }
    if (definition->has_body)
        rewrite_body(rewriter, definition, with_roots);
    copy_up_to(rewriter, definition->end);
}

/* A function that needs a clone (see analysis/calls.h) is written twice: the clone first, then the original. */
static void rewrite_function(struct rewriter *rewriter, const struct ptx_definition *definition)
{
    struct ptx_convention convention = ptx_convention_of(&rewriter->module, definition->name);
    struct cg_text *output = &rewriter->unit->text;
    if (definition->has_body)
        add_summary(rewriter, definition);
    if (convention.has_clone) {
        copy_up_to(rewriter, definition->first);
        cg_text_add(output, ".func");
        rewriter->copied = definition->start;
        copy_up_to(rewriter, definition->name_end);
        cg_text_add(output, PTX_CLONE_SUFFIX);
        rewrite_with_roots(rewriter, definition, convention.with_roots);
        cg_text_add(output, definition->has_body ? "\n" : ";\n");
        rewriter->copied = definition->first;
    }
    rewrite_with_roots(rewriter, definition, convention.has_clone ? 0 : convention.with_roots);
}

static void publish_sites(struct rewriter *rewriter)
{
    struct cg_unit *unit = rewriter->unit;
    unit->site_count = rewriter->exact_check.sites.count;
    unit->sites = allocate_result(rewriter, unit->site_count, sizeof *unit->sites);
    if (unit->site_count)
        memcpy(unit->sites, rewriter->exact_check.sites.items, unit->site_count * sizeof *unit->sites);
    unit->files = (char **)allocate_result(rewriter, rewriter->module.files.count, sizeof *unit->files);
    for (; unit->file_count < rewriter->module.files.count; unit->file_count++)
        unit->files[unit->file_count] = copy_string(rewriter, rewriter->module.files.items[unit->file_count].path);
}

/* Frequency pragmas need PTX 9.0. PTX from 7.0 on means the same as 9.0, except that 9.0 renamed sm_101. */
static void raise_version(struct rewriter *rewriter)
{
    struct ptx_module *module = &rewriter->module;
    const struct cg_ptx_settings *settings = rewriter->job.settings;
    unsigned newest = settings->newest_isa ? settings->newest_isa : module->isa;
    module->takes_frequencies = !module->is_debug && newest >= 90 && module->isa >= 70 && settings->arch != 101;
    if (module->takes_frequencies && module->isa < 90) {
        copy_up_to(rewriter, module->version.start);
        cg_text_add(&rewriter->unit->text, "9.0");
        rewriter->copied += module->version.length;
    }
}

static void rewrite_module(struct rewriter *rewriter)
{
    struct ptx_module *module = &rewriter->module;
    struct cg_unit *unit = rewriter->unit;
    ptx_parse_module(module, &rewriter->job);
    ptx_exact_check_start(&rewriter->exact_check, &rewriter->job, unit);
    if (ptx_find_name(module, unit->state_name, strlen(unit->state_name)) != PTX_NONE)
        ptx_fail(&rewriter->job, PTX_NONE, "this PTX already has access checks");
    unit->functions = allocate_result(rewriter, module->definitions.count, sizeof *unit->functions);
    ptx_find_result_roots(module);
    raise_version(rewriter);
    copy_up_to(rewriter, module->header_end);
    ptx_declare_exact_check(&rewriter->exact_check, &unit->text);
    for (uint32_t i = 0; i < module->definitions.count; i++)
        rewrite_function(rewriter, &module->definitions.items[i]);
    copy_up_to(rewriter, rewriter->job.length);

    if (rewriter->exact_check.sites.count) {
        ptx_define_exact_check(&rewriter->exact_check, &unit->text);
    } else {
        unit->state_name[0] = '\0';
        unit->text.length = rewriter->copied = 0;
        copy_up_to(rewriter, rewriter->job.length);
    }
    ptx_use_caller_lines(&rewriter->exact_check, module);
    publish_sites(rewriter);
    if (unit->text.failed)
        ptx_out_of_memory(&rewriter->job);
}

static bool run(struct rewriter *rewriter, size_t length)
{
    if (setjmp(rewriter->job.escape))
        return false;
    if (length > PTX_MAX_BYTES)
        ptx_fail(&rewriter->job, PTX_NONE, "the PTX is larger than %u MiB", PTX_MAX_BYTES >> 20);
    rewrite_module(rewriter);
    return true;
}

bool cg_ptx_rewrite(const char *text, size_t length, const struct cg_ptx_settings *settings, struct cg_unit *unit,
                    struct cg_ptx_error *error)
{
    struct rewriter rewriter = {.unit = unit};
    *unit = (struct cg_unit){0};
    while (length && length <= PTX_MAX_BYTES && !text[length - 1])
        length--;
    ptx_job_start(&rewriter.job, text, cg_min(length, PTX_MAX_BYTES), settings, error);
    bool done = run(&rewriter, length);
    ptx_job_free(&rewriter.job);
    if (!done)
        cg_unit_free(unit);
    return done;
}
