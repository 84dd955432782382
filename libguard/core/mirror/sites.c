#include "libguard/core/mirror/sites.h"

#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/own_kernels.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/mirror/textures.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"

struct site_findings {
    cg_finding_handle error, warning;
};

static bool bind_unit(struct cg_context *context, const struct cg_module *module, size_t index)
{
    const struct cg_unit *unit = cg_module_unit(module, index);
    CUdeviceptr variable;
    CUresult result = cg_module_variable(module, unit->state_name, &variable, NULL);
    /* It has no checks, or was made for another kind of GPU. */
    if (result == CUDA_ERROR_NOT_FOUND)
        return true;
    if (result != CUDA_SUCCESS || !cg_vector_reserve(&context->sites.bindings, 1))
        return false;
    struct cg_binding binding = {module, unit, context->sites.count,
                                 cg_context_take_memory(context, unit->site_count * sizeof(struct cg_site_counters))};
    struct cg_module_state state = {.pages = context->table.pages,
                                    .labels = context->table.labels,
                                    .counters = binding.counters,
                                    .tickets = context->mailbox.device.tickets,
                                    .records = context->mailbox.device.records,
                                    .page_mask = CG_PAGE_SLOTS - 1,
                                    .first_site = binding.first_site,
                                    .dead_textures = cg_texture_marks(context)};
    if (!binding.counters || !state.dead_textures ||
        cg_core.driver->cuMemcpyHtoDAsync(variable, &state, sizeof state, context->own->handle) != CUDA_SUCCESS)
        return false;
    cg_note_own_work(context->own);
    context->sites.bindings.items[context->sites.bindings.count++] = binding;
    context->sites.count += (uint32_t)unit->site_count;
    return true;
}

bool cg_sites_bind(struct cg_context *context, const struct cg_kernel *kernel)
{
    if (!kernel || !kernel->checked || !cg_context_works(context))
        return false;
    if (!kernel->module || cg_map_get(&context->sites.bound_modules, (uintptr_t)kernel->module))
        return true;
    bool is_bound = cg_table_use(context);
    CG_IN_CONTEXT(context);
    for (size_t index = 0; is_bound && index < cg_module_unit_count(kernel->module); index++)
        is_bound = bind_unit(context, kernel->module, index);
    if (is_bound)
        cg_map_put(&context->sites.bound_modules, (uintptr_t)kernel->module, kernel->module);
    return is_bound;
}

const struct cg_binding *cg_binding_of_site(const struct cg_context *context, uint32_t site)
{
    CG_VECTOR_EACH (binding, &context->sites.bindings)
        if (site - binding->first_site < binding->unit->site_count)
            return binding;
    return NULL;
}

void cg_site_note_record(struct cg_context *context, const struct cg_device_record *record, cg_finding_handle finding)
{
    uint64_t key = record->site + 1ULL;
    struct site_findings *findings = cg_map_get(&context->sites.findings, key);
    if (!findings && (findings = calloc(1, sizeof *findings)) && !cg_map_put(&context->sites.findings, key, findings)) {
        free(findings);
        findings = NULL;
    }
    if (findings)
        *(record->type == CG_RECORD_WARNING || record->type == CG_RECORD_UNWRITTEN ? &findings->warning
                                                                                   : &findings->error) = finding;
    (void)cg_vector_push(&context->sites.to_read, record->site);
    context->updates.has_backlog = true;
}

void cg_sites_read_counters(struct cg_context *context)
{
    CG_VECTOR_EACH (to_read, &context->sites.to_read) {
        uint32_t site = *to_read;
        const struct cg_binding *binding = cg_binding_of_site(context, site);
        uint64_t counters = binding->counters + (site - binding->first_site) * sizeof(struct cg_site_counters);
        cg_batch_add(context->own, (struct cg_op){.type = CG_OP_READ_COUNTERS, .tag = site, .target = counters});
    }
    context->sites.to_read.count = 0;
}

void cg_site_note_count(struct cg_context *context, const struct cg_device_record *count)
{
    const struct site_findings *findings = cg_map_get(&context->sites.findings, count->site + 1ULL);
    /* The first of each was counted with its record. */
    if (findings && findings->error && count->address > 1)
        cg_report_repeats(findings->error, count->address - 1);
    if (findings && findings->warning && count->root > 1)
        cg_report_repeats(findings->warning, count->root - 1);
}

void cg_sites_close(struct cg_context *context)
{
    cg_map_free_with_values(&context->sites.findings);
    cg_map_free(&context->sites.bound_modules);
    cg_vector_free(&context->sites.bindings);
    cg_vector_free(&context->sites.to_read);
}
