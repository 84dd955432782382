/* Ties rewritten modules to a context's table and records, and keeps count of what their checks find. */
#pragma once

#include "libguard/core/state/context.h"
#include "libguard/modules/modules.h"
#include "libguard/report/report.h"

/* One unit in one context. */
struct cg_binding {
    const struct cg_module *module;
    const struct cg_unit *unit;
    uint32_t first_site;
    uint64_t counters;
};

/* Before the kernel's first launch or capture there. Returns whether its checks will work. */
bool cg_sites_bind(struct cg_context *context, const struct cg_kernel *kernel);
/* NULL for a number that we never gave out. */
const struct cg_binding *cg_binding_of_site(const struct cg_context *context, uint32_t site);

/* A site has written a record, which became `finding` (0 if it was dropped). It writes no other until harvested. */
void cg_site_note_record(struct cg_context *context, const struct cg_device_record *record, cg_finding_handle finding);
/* Adds the harvests that are due to the batch of the context's own stream. */
void cg_sites_read_counters(struct cg_context *context);
void cg_site_note_count(struct cg_context *context, const struct cg_device_record *count);
void cg_sites_close(struct cg_context *context);
