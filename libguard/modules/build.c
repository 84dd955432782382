/* Rewrites the PTX, assembles it and compares the result with the original. Some failures lead to another attempt. */
#include "libguard/modules/build.h"

#include "libguard/image/ptx_parts.h"
#include "libguard/instrument/registers.h"
#include "libguard/modules/assembler.h"
#include "libguard/modules/environment.h"
#include "libguard/modules/fault_search.h"
#include "libguard/modules/ptxas.h"
#include "libguard/modules/stack_limit.h"
#include "libguard/report/report.h"

#include <string.h>

#define MAX_ATTEMPTS 16
/* The PTX versions that every driver of CUDA 12, and of CUDA 13, takes. */
#define CUDA_12_ISA 80
#define CUDA_13_ISA 90
/* From sm_90 on, ptxas counts the driver's share of shared memory in some kernels and not in others. */
#define RESERVED_SHARED_SIZE 1024

struct builder {
    const struct cg_recipe *recipe;
    struct cg_build *build;
    struct cg_text report, rewriter_log; /* from the latest attempt: what the assembler and the rewriter said */
    struct cg_text *log;
    struct cg_bytes original;
    struct cg_rewriting rewriting;
    struct cg_fault_search search;
    size_t failed_input; /* as from cg_assemble */
    /* What earlier attempts have shown to be needed. */
    unsigned function_registers; /* a cap for the device functions of linked units, or 0 */
    char ptx_version[8];         /* the newest that the driver knows, if the PTX is newer */
    bool avoids_shared_functions;
    bool try_again;
};

/* PTX from a newer toolkit than the driver seldom uses anything new. If it does, ptxas says so. */
static void lower_version(struct cg_text *text, const char *version)
{
    struct cg_bytes value = cg_ptx_header_value(cg_bytes_of_text(text), ".version");
    if (!value.data)
        return;
    char *digits = text->data + (value.data - (const uint8_t *)text->data);
    size_t length = strspn(digits, "0123456789.");
    for (size_t i = 0; length >= strlen(version) && i < length; i++)
        digits[i] = i < strlen(version) ? version[i] : ' ';
}

/* In a whole program, ptxas otherwise compiles our check again for each kernel that calls it. */
static bool shares_functions(const struct builder *builder, const struct cg_unit *unit)
{
    return unit->wants_shared_functions && !builder->recipe->linked && !builder->avoids_shared_functions;
}

/* Returns the input to assemble in place of `original`, which has been rewritten as `unit`. */
static struct cg_input input_for(const struct builder *builder, const struct cg_input *original, struct cg_unit *unit)
{
    struct cg_input input = *original;
    if (builder->ptx_version[0])
        lower_version(&unit->text, builder->ptx_version);
    if (builder->function_registers)
        cg_ptxas_options_add_number(&input.options, "device-function-maxrregcount", builder->function_registers);
    if (shares_functions(builder, unit))
        cg_ptxas_options_add(&input.options, cg_bytes_of_string("--cloning=no"));
    input.bytes = cg_bytes_of_text(&unit->text);
    return input;
}

static enum cg_skip_reason assemble_units(struct builder *builder)
{
    cg_inputs inputs = {0};
    if (!cg_vector_reserve(&inputs, builder->recipe->inputs.count))
        return CG_SKIP_NO_MEMORY;
    struct cg_unit *unit = builder->build->units.items;
    CG_VECTOR_EACH (original, &builder->recipe->inputs)
        inputs.items[inputs.count++] = original->is_ptx ? input_for(builder, original, unit++) : *original;
    enum cg_skip_reason reason =
        cg_assemble(builder->recipe, &inputs, &builder->build->cubin, &builder->report, &builder->failed_input);
    cg_vector_free(&inputs);
    return reason;
}

/* Rewrites and assembles the input that failed, with checks in just these kernels. */
static enum cg_skip_reason try_kernels(void *user, const char *const *names, size_t count)
{
    struct builder *builder = user;
    struct cg_recipe alone = *builder->recipe;
    alone.inputs = (cg_inputs){.items = &alone.inputs.items[builder->failed_input], .count = 1};
    struct cg_map hashes = {0};
    struct cg_text list = {0}, cubin = {0}, log = {0};
    for (size_t i = 0; i < count; i++) {
        list.failed |= !cg_map_put(&hashes, cg_name_hash(names[i]), builder);
        cg_text_printf(&list, "%s%s", i ? "," : "", names[i]);
    }
    struct cg_rewriting rewriting = builder->rewriting;
    rewriting.only_kernels = &hashes;
    cg_units units = {0};
    enum cg_skip_reason reason = list.failed ? CG_SKIP_NO_MEMORY : cg_rewrite_recipe(&alone, &rewriting, &units, &log);
    if (!reason) {
        struct cg_input input = input_for(builder, alone.inputs.items, units.items);
        reason = cg_ptxas_run(&input, alone.target, 1, alone.linked ? NULL : list.data, &cubin, &log);
    }
    cg_units_free(&units);
    cg_map_free(&hashes);
    cg_text_free(&list);
    cg_text_free(&cubin);
    cg_text_free(&log);
    return reason;
}

static void leave_out(void *user, const char *name, enum cg_skip_reason reason)
{
    struct builder *builder = user;
    builder->try_again |= cg_rewriting_leave_kernel(&builder->rewriting, name, reason);
    cg_text_printf(builder->log, "%s is left without checks (%s)\n", name, cg_skip_name(reason));
}

/* The linker names the kernels that it can't link, in quotes. */
static void leave_out_kernels_in_report(struct builder *builder)
{
    const char *report = cg_text_string(&builder->report);
    CG_VECTOR_EACH (unit, &builder->build->units) {
        for (size_t i = 0; i < unit->function_count; i++) {
            const struct cg_function *function = &unit->functions[i];
            struct cg_text quoted = {0};
            cg_text_printf(&quoted, "'%s'", function->name);
            if (function->is_kernel && !function->excluded && !quoted.failed && strstr(report, quoted.data))
                leave_out(builder, function->name, CG_SKIP_NOT_ASSEMBLED);
            cg_text_free(&quoted);
        }
    }
}

/* Leaves out the kernels at fault in the input that failed. If none of its kernels has checks any more, the fault lies
 * in a device function, and the whole input is left as it was. */
static enum cg_skip_reason leave_out_faults(struct builder *builder, enum cg_skip_reason reason)
{
    const struct cg_input *inputs = builder->recipe->inputs.items;
    const struct cg_unit *unit = builder->build->units.items;
    for (size_t i = 0; i < builder->failed_input; i++)
        unit += inputs[i].is_ptx;
    if (unit->site_count == 0)
        return reason; /* it is the program's own PTX that fails */
    CG_VECTOR(const char *) names = {0};
    if (!cg_vector_reserve(&names, unit->function_count))
        return CG_SKIP_NO_MEMORY;
    for (size_t i = 0; i < unit->function_count; i++)
        if (unit->functions[i].is_kernel && !unit->functions[i].excluded)
            names.items[names.count++] = unit->functions[i].name;

    enum cg_skip_reason error = CG_SKIP_NONE;
    if (names.count > 0) {
        error = cg_fault_search_run(&builder->search, names.items, names.count, reason);
    } else {
        builder->try_again = cg_rewriting_leave_input(&builder->rewriting, &inputs[builder->failed_input], reason);
        cg_text_printf(builder->log, "unit %zu is left without checks (%s)\n", builder->failed_input + 1,
                       cg_skip_name(reason));
    }
    cg_vector_free(&names);
    builder->try_again &= !error;
    return error ? error : reason;
}

static void cap_functions(struct builder *builder, unsigned registers)
{
    if (builder->recipe->linked && registers &&
        (!builder->function_registers || registers < builder->function_registers)) {
        builder->function_registers = registers;
        builder->try_again = true;
    }
}

static const char *after(const char *text, const char *words)
{
    const char *found = strstr(text, words);
    return found ? found + strlen(words) : NULL;
}

static bool has_twins(const struct builder *builder)
{
    CG_VECTOR_EACH (unit, &builder->build->units)
        for (size_t i = 0; i < unit->function_count; i++)
            if (unit->functions[i].has_twin)
                return true;
    return false;
}

static void adjust_after_failure(struct builder *builder, enum cg_skip_reason reason)
{
    const char *log = cg_text_string(&builder->report);
    if (strstr(log, "constant data") && !builder->rewriting.state_in_global_memory)
        builder->try_again = builder->rewriting.state_in_global_memory = true;

    /* The linker refuses a function with more registers than the launch bounds of its caller allow. */
    for (const char *number = log; (number = after(number, "max regcount of "));)
        cap_functions(builder, (unsigned)strtoul(number, NULL, 10));

    const char *version = after(log, "current version is '");
    size_t length = version ? strcspn(version, "'") : 0;
    if (length > 0 && length < sizeof builder->ptx_version && !builder->ptx_version[0]) {
        memcpy(builder->ptx_version, version, length);
        builder->try_again = true;
    }

    /* Frequency pragmas, which need PTX 9.0, are behind every crash and endless loop of ptxas that we know. Raising the
     * version for them may also forbid something that the program uses. */
    bool failed_in_ptxas = builder->failed_input < builder->recipe->inputs.count;
    if (!builder->try_again && failed_in_ptxas && builder->rewriting.newest_isa > CUDA_12_ISA) {
        builder->rewriting.newest_isa = CUDA_12_ISA;
        builder->try_again = true;
    }

    /* Twins double the work, and the search for the kernels at fault knows only the program's own. */
    if (!builder->try_again && has_twins(builder))
        builder->try_again = builder->rewriting.avoids_twins = true;

    /* ptxas doesn't document --cloning. Doing without it only takes longer, so that is no remedy for a timeout. */
    if (!builder->try_again && reason == CG_SKIP_NOT_ASSEMBLED &&
        shares_functions(builder, builder->build->units.items))
        builder->try_again = builder->avoids_shared_functions = true;
}

/* A linked kernel gets the highest register count of any function that it calls, and every kernel calls our check. */
static void fit_functions_to_kernels(struct builder *builder)
{
    CG_VECTOR_EACH (unit, &builder->build->units) {
        for (size_t i = 0; i < unit->function_count && unit->site_count > 0; i++) {
            const struct cg_cubin_name *original =
                cg_cubin_find_name(&builder->rewriting.original, unit->functions[i].name);
            if (original && original->kind == CG_NAME_KERNEL && unit->functions[i].checked_accesses > 0)
                cap_functions(builder, cg_register_limit(original->registers, builder->recipe->target.arch));
        }
    }
}

static bool keeps_limits(const struct cg_cubin_name *original, const struct cg_cubin_name *rebuilt)
{
    return cg_max_threads(rebuilt) >= cg_max_threads(original) &&
           rebuilt->shared_size <= cg_max(original->shared_size, RESERVED_SHARED_SIZE);
}

static enum cg_skip_reason compare_names(struct builder *builder, const cg_cubin_names *names)
{
    enum cg_skip_reason reason = CG_SKIP_NONE;
    unsigned cap_before = builder->function_registers;
    CG_VECTOR_EACH (original, &builder->rewriting.original) {
        const struct cg_cubin_name *rebuilt = cg_cubin_find_name(names, original->name);
        if (!rebuilt && original->kind != CG_NAME_FUNCTION) {
            cg_text_printf(&builder->report, "%s is in the machine code, but not in the PTX\n", original->name);
            builder->try_again = false;
            return CG_SKIP_NOT_ASSEMBLED;
        }
        if (original->kind != CG_NAME_KERNEL)
            continue;
        /* First cap the registers of the functions that the kernel calls. If that fails, it goes without checks. */
        unsigned max_registers = cg_register_limit(original->registers, builder->recipe->target.arch);
        bool may_cap = builder->recipe->linked && rebuilt->registers > max_registers &&
                       (!cap_before || max_registers < cap_before);
        if (!may_cap && keeps_limits(original, rebuilt))
            continue;
        cg_text_printf(&builder->report, "%s went from %u registers and %llu bytes of shared memory to %u and %llu\n",
                       original->name, original->registers, (unsigned long long)original->shared_size,
                       rebuilt->registers, (unsigned long long)rebuilt->shared_size);
        if (may_cap)
            cap_functions(builder, max_registers);
        else if (!cg_rewriting_has_left_kernel(&builder->rewriting, original->name))
            leave_out(builder, original->name, CG_SKIP_LAUNCH_LIMITS);
        reason = CG_SKIP_LAUNCH_LIMITS;
    }
    return reason;
}

/* A twin is launched in place of the kernel that the program has asked about, so it must fit wherever that does. */
static void drop_larger_twins(struct builder *builder, const cg_cubin_names *names)
{
    unsigned arch = builder->recipe->target.arch;
    CG_VECTOR_EACH (unit, &builder->build->units) {
        for (struct cg_function *kernel = unit->functions; kernel < unit->functions + unit->function_count; kernel++) {
            char *name = kernel->twin ? cg_twin_name(kernel->name) : NULL;
            const struct cg_cubin_name *twin = name ? cg_cubin_find_name(names, name) : NULL;
            const struct cg_cubin_name *first = cg_cubin_find_name(names, kernel->name);
            if (!twin || !first || !keeps_limits(first, twin) ||
                twin->registers > cg_register_limit(first->registers, arch))
                cg_function_drop_twin(kernel);
            free(name);
        }
    }
}

static enum cg_skip_reason compare_with_original(struct builder *builder)
{
    struct cg_cubin rebuilt;
    if (!cg_cubin_open(&rebuilt, cg_bytes_of_text(&builder->build->cubin)) || rebuilt.elf.symbol_count == 0)
        return CG_SKIP_NONE; /* the driver made something that we can't read, so there is nothing to compare */
    cg_cubin_names names = {0};
    bool read = cg_cubin_read_names(rebuilt.elf.bytes, &names) && !builder->report.failed;
    builder->build->stack_growth =
        cg_stack_growth(&builder->rewriting.original, &names, cg_text_string(&builder->report));
    cg_text_free(&builder->report);
    enum cg_skip_reason reason = read ? compare_names(builder, &names) : CG_SKIP_NO_MEMORY;
    drop_larger_twins(builder, &names);
    cg_vector_free(&names);
    return reason;
}

static enum cg_skip_reason attempt(struct builder *builder)
{
    struct cg_build *build = builder->build;
    cg_text_free(&builder->report);
    cg_text_free(&builder->rewriter_log);
    enum cg_skip_reason reason =
        cg_rewrite_recipe(builder->recipe, &builder->rewriting, &build->units, &builder->rewriter_log);
    if (reason)
        return reason;
    if (cg_units_site_count(&build->units) == 0) {
        cg_write_bytes(&build->cubin, builder->original);
        return build->cubin.failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
    }
    fit_functions_to_kernels(builder);
    builder->try_again = false;
    reason = assemble_units(builder);
    if (!reason)
        return compare_with_original(builder);
    if (!cg_is_fault_of_code(reason))
        return reason;
    adjust_after_failure(builder, reason);
    if (builder->try_again)
        return reason;
    if (builder->failed_input < builder->recipe->inputs.count)
        return leave_out_faults(builder, reason);
    leave_out_kernels_in_report(builder);
    return reason;
}

static enum cg_skip_reason attempt_until_done(struct builder *builder)
{
    if (!cg_cubin_read_names(builder->original, &builder->rewriting.original))
        return CG_SKIP_NO_MEMORY;
    for (unsigned attempts = 1;; attempts++) {
        builder->try_again = false;
        size_t kernels_left_out = builder->rewriting.left_out.count;
        enum cg_skip_reason reason = attempt(builder);
        if (reason)
            cg_build_free(builder->build);
        if (!reason || !builder->try_again || attempts == MAX_ATTEMPTS)
            return reason;
        const char *report = cg_text_string(&builder->report);
        if (builder->rewriting.left_out.count > kernels_left_out)
            cg_text_add(builder->log, report);
        else
            cg_notice(2, "building a module again after: %.*s", (int)strcspn(report, "\n"), report);
    }
}

static enum cg_skip_reason build_from(struct cg_build *build, const struct cg_recipe *recipe, unsigned first_unit,
                                      struct cg_text *log)
{
    *build = (struct cg_build){0};
    struct builder builder = {.recipe = recipe,
                              .build = build,
                              .log = log,
                              .original = recipe->machine_code,
                              .rewriting = {.options = cg_modules_options, .first_unit = first_unit},
                              .search = {.user = &builder, .try_kernels = try_kernels, .leave_out = leave_out}};
    int driver_version = 0;
    cg_modules_driver->cuDriverGetVersion(&driver_version);
    builder.rewriting.newest_isa = driver_version >= 13000 ? CUDA_13_ISA : CUDA_12_ISA;

    /* Where the driver would assemble the PTX, only doing the same tells what limits its kernels would have. */
    struct cg_text baseline = {0};
    enum cg_skip_reason reason = CG_SKIP_NONE;
    if (!builder.original.data) {
        reason = cg_assemble(recipe, &recipe->inputs, &baseline, &builder.report, &builder.failed_input);
        builder.original = cg_bytes_of_text(&baseline);
    }
    if (!reason)
        reason = attempt_until_done(&builder);

    cg_text_add(log, cg_text_string(&builder.rewriter_log));
    cg_text_add(log, reason ? cg_text_string(&builder.report) : "");
    CG_VECTOR_EACH (unit, &build->units)
        cg_text_free(&unit->text);
    cg_rewriting_free(&builder.rewriting);
    cg_text_free(&builder.report);
    cg_text_free(&builder.rewriter_log);
    cg_text_free(&baseline);
    return reason;
}

enum cg_skip_reason cg_build_make(struct cg_build *build, const struct cg_recipe *recipe, unsigned first_unit,
                                  struct cg_text *log)
{
    /* The parts fail if a kernel names one in another part, and then the whole is built. */
    struct cg_recipe parts;
    bool built = cg_recipe_split(recipe, &parts) && build_from(build, &parts, first_unit, log) == CG_SKIP_NONE;
    cg_recipe_free(&parts);
    return built ? CG_SKIP_NONE : build_from(build, recipe, first_unit, log);
}

void cg_build_free(struct cg_build *build)
{
    cg_text_free(&build->cubin);
    cg_units_free(&build->units);
    build->stack_growth = 0;
}
