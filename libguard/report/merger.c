#include "libguard/report/merger.h"

struct cg_merged_finding *cg_merger_entry(struct cg_merger *merger, uint64_t key, bool suppressed)
{
    struct cg_merged_finding *entry = cg_map_get(&merger->by_key, key);
    if (entry)
        return entry;
    entry = calloc(1, sizeof *entry);
    if (!entry || !cg_vector_reserve(&merger->entries, 1) || !cg_map_put(&merger->by_key, key, entry)) {
        free(entry);
        return NULL;
    }
    merger->entries.items[merger->entries.count++] = entry;
    entry->handle = (uint32_t)merger->entries.count;
    entry->suppressed = suppressed;
    merger->totals.suppressed += suppressed;
    return entry;
}

struct cg_merged_finding *cg_merger_entry_for(struct cg_merger *merger, uint64_t key, bool suppressed,
                                              const struct cg_details *details)
{
    uint64_t keys[CG_CALL_KEY_COUNT];
    size_t count = cg_details_call_keys(details, key, keys);
    struct cg_merged_finding *entry = NULL;
    for (size_t i = 0; !entry && i < count; i++)
        entry = cg_map_get(&merger->by_key, keys[i]);
    if (!entry) {
        /* The first takes `key` itself, since an occurrence that lacks a stack can't be told from it. */
        const struct cg_merged_finding *first = cg_map_get(&merger->by_key, key);
        entry = cg_merger_entry(merger, count && first && first->has_call_keys ? keys[0] : key, suppressed);
    }
    for (size_t i = 0; entry && i < count; i++) {
        entry->has_call_keys = true;
        if (!cg_map_get(&merger->by_key, keys[i]))
            cg_map_put(&merger->by_key, keys[i], entry);
    }
    return entry;
}

struct cg_merged_finding *cg_merger_entry_of(const struct cg_merger *merger, uint32_t handle)
{
    return handle && handle <= merger->entries.count ? merger->entries.items[handle - 1] : NULL;
}

bool cg_merger_keep(struct cg_merged_finding *entry, struct cg_details *details)
{
    struct cg_occurrence *occurrence = malloc(sizeof *occurrence);
    if (!occurrence)
        return false;
    *occurrence = (struct cg_occurrence){.details = *details, .earlier = entry->latest};
    entry->latest = occurrence;
    details->owned = (__typeof__(details->owned)){0};
    return true;
}

/* Finds an open expectation that the finding meets, and returns its flag. One that names the kind is preferred, which
 * leaves those for any kind to other findings. An entry's repeats can meet only an expectation that was opened after
 * the entry last met one, because they aren't a second finding. */
static bool *unmet_expectation(struct cg_merger *merger, const struct cg_merged_finding *entry,
                               const struct cg_details *details)
{
    bool *of_any_kind = NULL;
    CG_VECTOR_EACH (expectation, &merger->expectations) {
        bool *met = details->warning ? &expectation->met_by_warning : &expectation->met_by_error;
        if (*met || expectation->opened_at < entry->expected_at)
            continue;
        if (expectation->kind >= 0 && cg_details_is(details, (enum cg_kind)expectation->kind))
            return met;
        if (expectation->kind < 0 && !of_any_kind)
            of_any_kind = met;
    }
    return of_any_kind;
}

static bool is_expected(struct cg_merger *merger, struct cg_merged_finding *entry, const struct cg_details *details)
{
    bool *met = unmet_expectation(merger, entry, details);
    if (met) {
        *met = true;
        entry->expected_at = ++merger->clock;
    }
    return merger->expectations.count && entry->expected_at > merger->expectations.items[0].opened_at;
}

enum cg_merge_result cg_merger_count(struct cg_merger *merger, struct cg_merged_finding *entry,
                                     const struct cg_details *details, uint64_t count)
{
    if (entry->suppressed || is_expected(merger, entry, details))
        return CG_MERGE_QUIET;
    entry->count += count;
    if (cg_details_is(details, CG_KIND_LEAK))
        entry->leaked_bytes += count * details->allocation.size;
    if (entry->id && entry->listed_at > merger->read_at)
        return CG_MERGE_QUIET;
    entry->listed_at = ++merger->clock;
    if (entry->id)
        return CG_MERGE_RELIST;
    ++*(details->warning ? &merger->totals.warnings : &merger->totals.errors);
    entry->id = (uint32_t)(merger->totals.errors + merger->totals.warnings);
    return CG_MERGE_NEW;
}

void cg_merger_list(struct cg_merger *merger, const struct cudaguard_finding *finding, bool warning)
{
    merger->listed_findings++;
    merger->listed_errors += !warning;
    if (finding)
        (void)cg_vector_push(&merger->listed, finding);
}

void cg_merger_note_read(struct cg_merger *merger)
{
    merger->read_at = ++merger->clock;
}

bool cg_merger_expect(struct cg_merger *merger, int kind)
{
    return cg_vector_push(&merger->expectations, (struct cg_expectation){.kind = kind, .opened_at = ++merger->clock});
}

size_t cg_merger_end_expectations(struct cg_merger *merger)
{
    size_t unmet = 0;
    CG_VECTOR_EACH (expectation, &merger->expectations)
        unmet += !cg_expectation_met(expectation);
    cg_vector_free(&merger->expectations);
    return unmet;
}
