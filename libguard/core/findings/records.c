#include "libguard/core/findings/records.h"

#include "libguard/core/findings/access_findings.h"
#include "libguard/core/findings/canary_findings.h"
#include "libguard/core/findings/operand_findings.h"
#include "libguard/core/mirror/sites.h"

static void take(struct cg_context *context, const struct cg_device_record *record)
{
    if (record->type == CG_RECORD_CANARY) {
        context->records.canaries_read++;
        cg_damage_note(context, record);
    } else if (record->type == CG_RECORD_COUNT) {
        cg_site_note_count(context, record);
    } else if (record->type == CG_RECORD_CONTENTS) {
        cg_contents_report(context, record);
    } else {
        cg_access_report(context, record);
    }
}

void cg_records_read(struct cg_context *context)
{
    static bool has_warned;
    if (!context->mailbox.host || context->closing)
        return;
    /* A fault may end a thread between taking its ticket and writing its record. */
    uint32_t gaps_allowed = context->faulted ? CG_RECORD_SLOTS : 0;
    bool any = false;
    for (uint32_t next = context->records.read;; next++) {
        const struct cg_device_record *slot = &context->mailbox.host->records[next % CG_RECORD_SLOTS];
        int32_t lead = (int32_t)(__atomic_load_n(&slot->ticket, __ATOMIC_ACQUIRE) - (next + 1));
        if (lead < 0 && !gaps_allowed--)
            break;
        if (lead < 0)
            continue;
        if (lead == 0) {
            struct cg_device_record record = *slot;
            take(context, &record);
        } else if (!has_warned) {
            cg_notice(0, "the device found errors faster than they could be read, so some are left out");
            has_warned = true;
        }
        context->records.read = next + 1;
        any = true;
    }
    if (any)
        cg_damage_report(context);
}
