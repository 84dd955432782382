/* Only the build of this library that wrote an entry reads it, so its structs are stored as they are in memory. */
#include "libguard/modules/stored_build.h"

#include "libguard/modules/environment.h"
#include "libguard/modules/fault_search.h"
#include "libguard/modules/loaded_file.h"
#include "libguard/modules/ptxas.h"

#include <string.h>

#define COUNT_WIDTH 8

static void write_key_of(struct cg_text *out, struct cg_bytes bytes)
{
    struct cg_key key = cg_key_of(bytes);
    cg_text_append(out, (const char *)&key, sizeof key);
}

bool cg_build_key(const struct cg_recipe *recipe, unsigned first_unit, struct cg_key *key)
{
    const struct cg_options *options = cg_modules_options;
    int driver_version = 0;
    cg_modules_driver->cuDriverGetVersion(&driver_version);

    struct cg_text parts = {0};
    cg_text_printf(&parts, CUDAGUARD_VERSION_TEXT " %llx %d %s %d %u %d %d %d %d %d %u %llu ",
                   (unsigned long long)cg_loaded_file_at(&cg_modules_options).fingerprint, driver_version,
                   cg_target_name(recipe->target).text, recipe->linked, first_unit, options->plain_checks,
                   options->provenance, options->launch_bounds, options->init_check, options->machine_code,
                   options->assembler_timeout, (unsigned long long)options->assembler_memory);
    cg_write_string(&parts, cg_ptxas_path());
    cg_write_string(&parts, options->kernel_name ? options->kernel_name : "*");
    cg_write_string(&parts, options->kernel_name_exclude ? options->kernel_name_exclude : "");
    write_key_of(&parts, recipe->machine_code);
    for (size_t i = 0; i < recipe->inputs.count; i++) {
        write_key_of(&parts, recipe->inputs.items[i].bytes);
        cg_write_string(&parts, recipe->inputs.items[i].options.text);
    }
    *key = cg_key_of(cg_bytes_of_text(&parts));
    bool whole = !parts.failed;
    cg_text_free(&parts);
    return whole;
}

static void write_array(struct cg_text *out, const void *items, size_t count, size_t item_size)
{
    cg_write_number(out, count, COUNT_WIDTH);
    cg_text_append(out, items, count * item_size);
}

static void write_names(struct cg_text *out, char *const *names, size_t count)
{
    cg_write_number(out, count, COUNT_WIDTH);
    for (size_t i = 0; i < count; i++)
        cg_write_string(out, names[i] ? names[i] : "");
}

static void write_unit(struct cg_text *out, const struct cg_unit *unit)
{
    cg_write_string(out, unit->state_name);
    cg_write_number(out, unit->is_machine_code, 1);
    write_array(out, unit->sites, unit->site_count, sizeof *unit->sites);
    cg_write_number(out, unit->function_count, COUNT_WIDTH);
    for (size_t i = 0; i < unit->function_count; i++) {
        struct cg_function function = unit->functions[i];
        cg_write_string(out, function.name);
        function.name = NULL;
        function.twin = NULL;
        cg_text_append(out, (const char *)&function, sizeof function);
        write_array(out, unit->functions[i].twin, unit->functions[i].twin != NULL, sizeof *function.twin);
    }
    write_names(out, unit->files, unit->file_count);
    write_names(out, unit->variables, unit->variable_count);
}

void cg_build_store(struct cg_key key, const struct cg_build *build, enum cg_skip_reason reason, const char *log)
{
    if (reason && !cg_is_fault_of_code(reason) && reason != CG_SKIP_LAUNCH_LIMITS)
        return;
    struct cg_text out = {0};
    cg_write_number(&out, reason, COUNT_WIDTH);
    cg_write_string(&out, log);
    cg_write_number(&out, build->stack_growth, COUNT_WIDTH);
    write_array(&out, build->cubin.data, build->cubin.length, 1);
    for (size_t i = 0; i < build->units.count; i++)
        write_unit(&out, &build->units.items[i]);
    if (!out.failed)
        cg_cache_put(key, cg_bytes_of_text(&out));
    cg_text_free(&out);
}

/* Zeroed room for as many items as the reader says. */
static void *allocate_items(struct cg_reader *in, size_t *count, size_t item_size)
{
    uint64_t wanted = cg_read_number(in, COUNT_WIDTH);
    void *items = wanted <= in->bytes.size ? calloc(wanted + 1, item_size) : NULL;
    in->failed |= !items;
    *count = items ? wanted : 0;
    return items;
}

static void read_into(struct cg_reader *in, void *to, size_t size)
{
    struct cg_bytes bytes = cg_read_bytes(in, size);
    if (bytes.data && to)
        memcpy(to, bytes.data, size);
}

static char *read_name(struct cg_reader *in)
{
    char *name = strdup(cg_read_string(in));
    in->failed |= !name;
    return name;
}

static char **read_names(struct cg_reader *in, size_t *count)
{
    char **names = (char **)allocate_items(in, count, sizeof *names);
    for (size_t i = 0; i < *count; i++)
        names[i] = read_name(in);
    return names;
}

static struct cg_twin *read_twin(struct cg_reader *in)
{
    if (!cg_read_number(in, COUNT_WIDTH))
        return NULL;
    struct cg_twin *twin = malloc(sizeof *twin);
    in->failed |= !twin;
    read_into(in, twin, sizeof *twin);
    return twin;
}

static void read_unit(struct cg_reader *in, struct cg_unit *unit)
{
    strncat(unit->state_name, cg_read_string(in), sizeof unit->state_name - 1);
    unit->is_machine_code = cg_read_number(in, 1);
    unit->sites = allocate_items(in, &unit->site_count, sizeof *unit->sites);
    read_into(in, unit->sites, unit->site_count * sizeof *unit->sites);
    unit->functions = allocate_items(in, &unit->function_count, sizeof *unit->functions);
    for (size_t i = 0; i < unit->function_count; i++) {
        char *name = read_name(in);
        read_into(in, &unit->functions[i], sizeof *unit->functions);
        unit->functions[i].name = name;
        unit->functions[i].twin = read_twin(in);
    }
    unit->files = read_names(in, &unit->file_count);
    unit->variables = read_names(in, &unit->variable_count);
}

bool cg_build_fetch(struct cg_key key, struct cg_build *build, enum cg_skip_reason *reason, struct cg_text *log)
{
    *build = (struct cg_build){0};
    struct cg_text stored = {0};
    struct cg_reader in = {.failed = !cg_cache_get(key, &stored)};
    in.bytes = cg_bytes_of_text(&stored);
    *reason = (enum cg_skip_reason)cg_read_number(&in, COUNT_WIDTH);
    const char *stored_log = cg_read_string(&in);
    build->stack_growth = (unsigned)cg_read_number(&in, COUNT_WIDTH);
    cg_write_bytes(&build->cubin, cg_read_bytes(&in, cg_read_number(&in, COUNT_WIDTH)));
    while (cg_reader_has_more(&in) && !(in.failed = !cg_vector_push(&build->units, (struct cg_unit){0})))
        read_unit(&in, &build->units.items[build->units.count - 1]);
    bool whole = !in.failed && !build->cubin.failed;
    if (whole)
        cg_text_add(log, stored_log);
    else
        cg_build_free(build);
    cg_text_free(&stored);
    return whole;
}
