/* Runs the passes in order, and copies the input to the output with their additions. Terms are in checks/state.h. */
#include "libguard/ptx/rewrite.h"
#include "libguard/ptx/analysis/call_graph.h"
#include "libguard/ptx/analysis/calls.h"
#include "libguard/ptx/analysis/escapes.h"
#include "libguard/ptx/analysis/results.h"
#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/checks/assembly.h"
#include "libguard/ptx/checks/caller_lines.h"
#include "libguard/ptx/checks/filters.h"
#include "libguard/ptx/checks/fusion.h"
#include "libguard/ptx/checks/marks.h"
#include "libguard/ptx/checks/passed_bounds.h"
#include "libguard/ptx/checks/plan.h"
#include "libguard/ptx/checks/root_arguments.h"
#include "libguard/ptx/checks/roots.h"
#include "libguard/ptx/checks/unwritten.h"
#include "libguard/ptx/ir/declarations.h"
#include "libguard/ptx/ir/parse_function.h"
#include "libguard/ptx/ir/parse_module.h"

#include <stdlib.h>
#include <string.h>

/* With this many small kernels, most of ptxas's time goes on a copy of the exact check for each. */
#define MANY_KERNELS 16U
#define MAX_ATTEMPTS 4

struct rewriter {
    struct ptx_job job;
    struct ptx_module module;
    struct ptx_exact_check exact_check;
    struct cg_unit *unit;
    uint32_t copied;                /* how much of the input has been dealt with */
    struct ptx_definition *current; /* the function being rewritten */
    bool wants_twin;                /* of that function */
    uint32_t small_kernels;         /* kernels that call the exact check by the ABI */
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

static unsigned original_registers(const struct rewriter *rewriter, const struct ptx_definition *definition)
{
    const struct cg_ptx_settings *settings = rewriter->job.settings;
    if (!definition->is_kernel || !settings->original_registers)
        return 0;
    return settings->original_registers(settings->user, rewriter->module.names.items[definition->name].text);
}

static void cap_registers(struct rewriter *rewriter, const struct ptx_definition *kernel)
{
    unsigned cap = ptx_register_cap(kernel, original_registers(rewriter, kernel), rewriter->job.settings->arch);
    if (!cap)
        return;
    copy_up_to(rewriter, kernel->maxnreg.length ? kernel->maxnreg.start : kernel->body);
    cg_text_printf(&rewriter->unit->text, ".maxnreg %u\n", cap);
    rewriter->copied += kernel->maxnreg.length;
}

static void add_summary(struct rewriter *rewriter, const struct ptx_definition *definition)
{
    rewriter->exact_check.function = (uint32_t)rewriter->unit->function_count++;
    struct cg_function *summary = &rewriter->unit->functions[rewriter->exact_check.function];
    summary->name = copy_string(rewriter, rewriter->module.names.items[definition->name].text);
    summary->is_kernel = definition->is_kernel;
    summary->parameter_count = definition->parameter_count;
    summary->has_parameter_count = true;
    summary->has_trap = definition->has_trap;
    summary->has_call = definition->has_call;
    summary->excluded = definition->is_kernel && (definition->is_excluded || definition->has_failed);
    if (definition->has_failed && definition->is_kernel)
        summary->skip_reason = CG_SKIP_NOT_UNDERSTOOD;
    else if (definition->has_failed)
        summary->unchecked_accesses = definition->address_count;
}

static void rewrite_body(struct rewriter *rewriter, const struct ptx_definition *definition, uint64_t with_roots,
                         struct cg_twin *twin)
{
    struct cg_function *summary = &rewriter->unit->functions[rewriter->exact_check.function];
    struct ptx_function function;
    struct ptx_checks checks;
    ptx_parse_function(&function, &rewriter->module, definition);
    function.parameters_with_roots = with_roots;
    ptx_checks_start(&checks, &function, &rewriter->exact_check);
    ptx_find_escapes(&checks.facts);
    checks.twin = twin;
    checks.calling = ptx_choose_calling(&function, original_registers(rewriter, definition));
    if (checks.calling == CALLING_INLINE)
        checks.inline_blocks = ptx_find_inline_blocks(&function);
    rewriter->small_kernels += checks.calling == CALLING_ABI && !twin;
    /* A function that only unchecked kernels call gets no checks, in case it is the reason that they have none. */
    if ((definition->reached_from & (FROM_CHECKED | FROM_UNCHECKED)) != FROM_UNCHECKED) {
        ptx_find_accesses(&checks);
        ptx_plan_checks(&checks);
        checks.code.marks_frequencies = ptx_wants_frequencies(&checks);
        ptx_emit_checks(&checks);
        summary->checks_values = rewriter->job.settings->init_check && ptx_emit_marks(&checks);
    }
    ptx_pass_roots(&checks);
    ptx_carry_roots(&checks);
    ptx_keep_products_with_sums(&checks);
    summary->checked_accesses = checks.checked_count;
    summary->unchecked_accesses = checks.unchecked_count;
    rewriter->wants_twin = checks.has_parameter_root && ptx_may_have_twin(&function);

    if (twin) {
        /* A call out of the unit may launch kernels, which have only the table. */
        twin->lookup_count += definition->has_call && rewriter->job.settings->relocatable;
        copy_up_to(rewriter, definition->parameters_end);
        ptx_declare_passed_bounds(twin, &rewriter->unit->text);
    }
    if (definition->is_kernel && (checks.code.insertions.count || definition->has_call))
        cap_registers(rewriter, definition);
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
    if (definition->has_body && !definition->has_failed)
        rewrite_body(rewriter, definition, with_roots, NULL);
    else if (definition->has_call && definition->is_kernel)
        cap_registers(rewriter, definition);
    copy_up_to(rewriter, definition->end);
}

/* The twin's accesses are the kernel's own, in the same order, so the two share their sites. */
static void add_twin(struct rewriter *rewriter, const struct ptx_definition *kernel, uint32_t first_site)
{
    struct cg_function *summary = &rewriter->unit->functions[rewriter->exact_check.function];
    char *name = cg_twin_name(summary->name);
    if (name && ptx_find_name(&rewriter->module, name, strlen(name)) == PTX_NONE) {
        cg_text_printf(&rewriter->unit->text, "\n%.*s %s", (int)(kernel->start - kernel->first),
                       rewriter->job.text + kernel->first, name);
        free(name);
        rewriter->copied = kernel->name_end;
        rewriter->exact_check.sites.count = first_site;
        summary->has_twin = true;
        summary->twin = allocate_result(rewriter, 0, sizeof *summary->twin);
        summary->twin->own_parameters = kernel->parameter_count;
        rewrite_body(rewriter, kernel, 0, summary->twin);
    } else {
        free(name);
    }
}

/* A function that needs a clone (see analysis/calls.h) is written twice: the clone first, then the original. */
static void rewrite_function(void *context)
{
    struct rewriter *rewriter = context;
    const struct ptx_definition *definition = rewriter->current;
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
    uint32_t first_site = rewriter->exact_check.sites.count;
    rewriter->wants_twin = false;
    rewrite_with_roots(rewriter, definition, convention.has_clone ? 0 : convention.with_roots);
    if (rewriter->wants_twin)
        add_twin(rewriter, definition, first_site);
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

/* A compiler's string constants are left out, since nearly all are only for printf. */
static void publish_variables(struct rewriter *rewriter)
{
    const struct ptx_module *module = &rewriter->module;
    struct cg_unit *unit = rewriter->unit;
    unit->variables = (char **)allocate_result(rewriter, module->declarations.count, sizeof *unit->variables);
    for (uint32_t i = 0; i < module->declarations.count; i++) {
        const struct ptx_declaration *variable = &module->declarations.items[i];
        const struct ptx_name *name = &module->names.items[variable->name];
        if (name->escapes && variable->space == SPACE_GLOBAL && variable->size && !variable->is_managed &&
            !cg_is_compilers_string(name->text)) {
            unit->variables[unit->variable_count] = copy_string(rewriter, name->text);
            unit->variable_count++;
        }
    }
}

/* A function that is copied as it is passes no roots, so those that it calls must keep their signatures. */
static void give_up_on(struct rewriter *rewriter, struct ptx_definition *definition)
{
    definition->has_failed = true;
    for (uint32_t i = 0; i < definition->callees.count; i++)
        rewriter->module.names.items[definition->callees.items[i]].has_unchanged_caller = true;
    rewriter->copied = definition->end;
    ptx_leave_scope(&rewriter->module, 1);
    ptx_job_end_function(&rewriter->job);
}

/* Writes all that follows the module's header. If any function fails, the result is false and the text is useless. */
static bool rewrite_functions(struct rewriter *rewriter)
{
    struct ptx_module *module = &rewriter->module;
    bool done = true;
    cg_unit_free(rewriter->unit);
    ptx_exact_check_start(&rewriter->exact_check, &rewriter->module, rewriter->unit);
    rewriter->unit->functions = allocate_result(rewriter, module->definitions.count, sizeof(struct cg_function));
    rewriter->copied = module->header_end;
    rewriter->small_kernels = 0;
    ptx_find_reaching_kernels(module);
    for (uint32_t i = 0; i < module->definitions.count; i++) {
        struct ptx_definition *definition = rewriter->current = &module->definitions.items[i];
        if (!ptx_try(&rewriter->job, definition->end - definition->start, rewrite_function, rewriter)) {
            give_up_on(rewriter, definition);
            done = false;
        }
    }
    copy_up_to(rewriter, rewriter->job.length);
    return done;
}

/* The exact check's declarations precede the functions, but are known only once those have been written. */
static void add_header_and_exact_check(struct rewriter *rewriter)
{
    const struct ptx_module *module = &rewriter->module;
    struct cg_text *output = &rewriter->unit->text, functions = *output;
    uint32_t version_end = module->version.start + module->version.length;
    *output = (struct cg_text){.failed = functions.failed};
    bool raises = module->takes_frequencies && module->isa < 90;
    cg_text_append(output, rewriter->job.text, raises ? module->version.start : version_end);
    cg_text_add(output, raises ? "9.0" : "");
    cg_text_append(output, rewriter->job.text + version_end, module->header_end - version_end);
    ptx_declare_exact_check(&rewriter->exact_check, output);
    ptx_define_unwritten(&rewriter->exact_check, output);
    cg_text_append(output, cg_text_string(&functions), functions.length);
    cg_text_free(&functions);
    ptx_define_exact_check(&rewriter->exact_check, output);
}

static void apply_settings(struct ptx_module *module, const struct cg_ptx_settings *settings)
{
    /* Frequency pragmas need PTX 9.0. PTX from 7.0 on means the same as 9.0, except that 9.0 renamed sm_101. */
    unsigned newest = settings->newest_isa ? settings->newest_isa : module->isa;
    module->takes_frequencies = !module->is_debug && newest >= 90 && module->isa >= 70 && settings->arch != 101;
    for (uint32_t i = 0; settings->wants_kernel && i < module->definitions.count; i++) {
        struct ptx_definition *definition = &module->definitions.items[i];
        definition->is_excluded = definition->is_kernel &&
                                  !settings->wants_kernel(settings->user, module->names.items[definition->name].text);
    }
}

static bool rewrite_module(struct rewriter *rewriter)
{
    struct ptx_module *module = &rewriter->module;
    struct cg_unit *unit = rewriter->unit;
    ptx_parse_module(module, &rewriter->job);
    ptx_exact_check_start(&rewriter->exact_check, module, unit);
    if (ptx_find_name(module, unit->state_name, strlen(unit->state_name)) != PTX_NONE)
        ptx_fail(&rewriter->job, PTX_NONE, "this PTX already has access checks");
    apply_settings(module, rewriter->job.settings);
    ptx_find_result_roots(module);
    int attempts = 1;
    for (; !rewrite_functions(rewriter); attempts++)
        if (attempts == MAX_ATTEMPTS)
            return false;

    if (rewriter->exact_check.sites.count) {
        add_header_and_exact_check(rewriter);
        unit->wants_shared_functions =
            rewriter->small_kernels >= MANY_KERNELS && rewriter->small_kernels == unit->function_count;
    } else if (attempts > 1) {
        return false;
    } else {
        unit->state_name[0] = '\0';
        unit->text.length = rewriter->copied = 0;
        copy_up_to(rewriter, rewriter->job.length);
    }
    ptx_use_caller_lines(&rewriter->exact_check, module);
    publish_sites(rewriter);
    publish_variables(rewriter);
    if (unit->text.failed)
        ptx_out_of_memory(&rewriter->job);
    return true;
}

static bool run(struct rewriter *rewriter, size_t length)
{
    if (setjmp(rewriter->job.escape))
        return false;
    if (length > PTX_MAX_BYTES)
        ptx_fail(&rewriter->job, PTX_NONE, "the PTX is larger than %u MiB", PTX_MAX_BYTES >> 20);
    return rewrite_module(rewriter);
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
    ptx_locate_error(&rewriter.job);
    ptx_job_free(&rewriter.job);
    if (!done)
        cg_unit_free(unit);
    return done;
}
