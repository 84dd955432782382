/* A site is one checked instruction. This gives each rewritten module the addresses of its context's table and
 * records, and counts how often each site's check fails. */
#pragma once

#include "libguard/core/state/context.h"
#include "libguard/modules/modules.h"
#include "libguard/report/report.h"

/* One compilation unit of a rewritten module, in one context. */
struct cg_binding {
    const struct cg_module *module;
    const struct cg_unit *unit;
    uint32_t first_site;
    uint64_t counters;
};

struct cg_reported_site {
    const struct cg_module *module;
    struct cg_op read;
};

/* Binds the kernel's module, the first time. Returns whether the kernel's checks will work. */
bool cg_sites_bind(struct cg_context *context, const struct cg_kernel *kernel);
/* NULL for a number that we never gave out. */
const struct cg_binding *cg_binding_of_site(const struct cg_context *context, uint32_t site);

/* A site's record became `finding` (0 if it was dropped). The site writes no other until its counters are reset. */
void cg_site_note_record(struct cg_context *context, const struct cg_device_record *record, cg_finding_handle finding);
/* Adds ops that read and reset those sites' counters to the batch of the context's own stream. */
void cg_sites_read_counters(struct cg_context *context);
/* Call this before a launch. A kernel's first bad launch would hide all that are queued behind it. So once its module
 * has a finding, this resets those sites in the stream before the first launch from each stack. */
void cg_sites_rearm(struct cg_stream *stream, const struct cg_kernel *kernel, cg_stack_id stack);
void cg_site_note_count(struct cg_context *context, const struct cg_device_record *count);
void cg_sites_close(struct cg_context *context);
