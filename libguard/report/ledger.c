#include "libguard/report/ledger.h"

struct cg_merged_finding *cg_ledger_entry(struct cg_ledger *ledger, uint64_t key, bool suppressed)
{
    struct cg_merged_finding *entry = cg_map_get(&ledger->by_key, key);
    if (entry)
        return entry;
    entry = calloc(1, sizeof *entry);
    if (!entry || !cg_vector_reserve(&ledger->entries, 1) || !cg_map_put(&ledger->by_key, key, entry)) {
        free(entry);
        return NULL;
    }
    ledger->entries.items[ledger->entries.count++] = entry;
    entry->handle = (uint32_t)ledger->entries.count;
    entry->suppressed = suppressed;
    ledger->totals.suppressed += suppressed;
    return entry;
}

struct cg_merged_finding *cg_ledger_entry_of(const struct cg_ledger *ledger, uint32_t handle)
{
    return handle && handle <= ledger->entries.count ? ledger->entries.items[handle - 1] : NULL;
}

bool cg_ledger_keep(struct cg_merged_finding *entry, struct cg_finding_record *record)
{
    struct cg_sighting *sighting = malloc(sizeof *sighting);
    if (!sighting)
        return false;
    *sighting = (struct cg_sighting){.record = *record, .earlier = entry->latest};
    entry->latest = sighting;
    record->owned = (__typeof__(record->owned)){0};
    return true;
}

/* One that names the kind comes first, which leaves one for any kind to another finding. An entry can't meet two
 * expectations that were both open when it met the first: its repeats aren't a second finding. */
static bool *unmet_expectation(struct cg_ledger *ledger, const struct cg_merged_finding *entry,
                               const struct cg_finding_record *record)
{
    bool *of_any_kind = NULL;
    CG_VECTOR_EACH (expectation, &ledger->expectations) {
        bool *met = record->warning ? &expectation->met_by_warning : &expectation->met_by_error;
        if (*met || expectation->opened_at < entry->expected_at)
            continue;
        if (expectation->kind >= 0 && cg_record_is(record, (enum cg_kind)expectation->kind))
            return met;
        if (expectation->kind < 0 && !of_any_kind)
            of_any_kind = met;
    }
    return of_any_kind;
}

static bool is_expected(struct cg_ledger *ledger, struct cg_merged_finding *entry,
                        const struct cg_finding_record *record)
{
    bool *met = unmet_expectation(ledger, entry, record);
    if (met) {
        *met = true;
        entry->expected_at = ++ledger->clock;
    }
    return ledger->expectations.count && entry->expected_at > ledger->expectations.items[0].opened_at;
}

enum cg_merge_result cg_ledger_count(struct cg_ledger *ledger, struct cg_merged_finding *entry,
                                     const struct cg_finding_record *record, uint64_t count)
{
    if (entry->suppressed || is_expected(ledger, entry, record))
        return CG_OUTCOME_QUIET;
    entry->count += count;
    if (cg_record_is(record, CG_KIND_LEAK))
        entry->leaked_bytes += count * record->allocation.size;
    if (entry->id && entry->listed_at > ledger->read_at)
        return CG_OUTCOME_QUIET;
    entry->listed_at = ++ledger->clock;
    if (entry->id)
        return CG_OUTCOME_RELIST;
    ++*(record->warning ? &ledger->totals.warnings : &ledger->totals.errors);
    entry->id = (uint32_t)(ledger->totals.errors + ledger->totals.warnings);
    return CG_OUTCOME_NEW;
}

void cg_ledger_list(struct cg_ledger *ledger, const struct cudaguard_finding *finding, bool warning)
{
    ledger->listed_findings++;
    ledger->listed_errors += !warning;
    if (finding)
        (void)cg_vector_push(&ledger->listed, finding);
}

void cg_ledger_note_read(struct cg_ledger *ledger)
{
    ledger->read_at = ++ledger->clock;
}

bool cg_ledger_expect(struct cg_ledger *ledger, int kind)
{
    return cg_vector_push(&ledger->expectations, (struct cg_expectation){.kind = kind, .opened_at = ++ledger->clock});
}

size_t cg_ledger_end_expectations(struct cg_ledger *ledger)
{
    size_t unmet = 0;
    CG_VECTOR_EACH (expectation, &ledger->expectations)
        unmet += !cg_expectation_met(expectation);
    ledger->totals.unmet_expectations += unmet;
    cg_vector_free(&ledger->expectations);
    return unmet;
}
