/* Merges the repeats of each finding of this process, and sets aside the findings that are suppressed or that the
 * program expects (cudaguard_expect). It also keeps the list that cudaguard.h shows the program. The caller locks. */
#pragma once

#include "libguard/include/cudaguard.h"
#include "libguard/report/details.h"
#include "libguard/report/totals.h"
#include "libguard/support/map.h"

/* One occurrence whose details are kept. The program may hold a pointer to `published`, so it never moves. */
struct cg_occurrence {
    struct cg_details details;
    struct cudaguard_finding published;
    struct cg_occurrence *earlier;
};

/* One bug, with all its repeats. */
struct cg_merged_finding {
    struct cg_occurrence *latest;
    uint32_t handle;
    uint32_t id; /* 0 until it is counted */
    bool suppressed, printed;
    bool has_call_keys;
    uint64_t count, leaked_bytes;
    uint64_t listed_at, expected_at; /* values of the merger's `clock`; 0 for never */
};

struct cg_expectation {
    int kind; /* -1 for any */
    uint64_t opened_at;
    /* A warning often comes before an error about the same bug, so one expectation takes one of each. */
    bool met_by_error, met_by_warning;
};

/* All zeros is an empty merger. */
struct cg_merger {
    struct cg_map by_key;
    CG_VECTOR(struct cg_merged_finding *) entries;
    struct cg_totals totals;
    CG_VECTOR(const struct cudaguard_finding *) listed; /* what cudaguard_get_finding returns */
    size_t listed_errors, listed_findings;
    CG_VECTOR(struct cg_expectation) expectations;
    uint64_t clock, read_at; /* a counter that orders events, and its value when the program last read a count */
};

enum cg_merge_result {
    CG_MERGE_QUIET,  /* suppressed, expected, or a plain repeat */
    CG_MERGE_NEW,    /* to be reported */
    CG_MERGE_RELIST, /* the first repeat since the program read a count: list it again, but don't print it */
};

/* Finds or adds the entry for `key`. Returns NULL when out of memory. A new entry needs cg_merger_keep next. */
struct cg_merged_finding *cg_merger_entry(struct cg_merger *merger, uint64_t key, bool suppressed);
/* The same for a finding that `key` alone may not tell from another; see cg_details_call_keys. */
struct cg_merged_finding *cg_merger_entry_for(struct cg_merger *merger, uint64_t key, bool suppressed,
                                              const struct cg_details *details);
struct cg_merged_finding *cg_merger_entry_of(const struct cg_merger *merger, uint32_t handle);
/* Moves `details` into the entry, as its latest occurrence. Returns false when out of memory. */
bool cg_merger_keep(struct cg_merged_finding *entry, struct cg_details *details);
enum cg_merge_result cg_merger_count(struct cg_merger *merger, struct cg_merged_finding *entry,
                                     const struct cg_details *details, uint64_t count);
/* Adds a finding to the list and the counts that the program reads. A NULL `finding` is only counted. */
void cg_merger_list(struct cg_merger *merger, const struct cudaguard_finding *finding, bool warning);
/* Notes that the program has read a count. The next repeat of any finding then raises the count again. */
void cg_merger_note_read(struct cg_merger *merger);

bool cg_merger_expect(struct cg_merger *merger, int kind);
static inline bool cg_expectation_met(const struct cg_expectation *expectation)
{
    return expectation->met_by_error || expectation->met_by_warning;
}
/* Closes all open expectations, and returns how many of them were unmet. */
size_t cg_merger_end_expectations(struct cg_merger *merger);
