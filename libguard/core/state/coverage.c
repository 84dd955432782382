#include "libguard/core/state/coverage.h"

#include "libguard/core/state/core.h"
#include "libguard/instrument/skip_reason.h"

#include <string.h>

static CG_VECTOR(struct cg_kernel_history *) histories;
static CG_VECTOR(struct cg_unchecked_kernel) unchecked;
static CG_VECTOR(const char *) opaque_pools;
static uint64_t launches, launches_checked, launches_with_segment, launches_in_checked_calls;

struct cg_kernel_history *cg_kernel_history_of(struct cg_kernel *kernel)
{
    if (kernel->history || !cg_vector_reserve(&histories, 1))
        return kernel->history;
    struct cg_kernel_history *history = calloc(1, sizeof *history);
    if (history) {
        history->kernel = kernel;
        histories.items[histories.count++] = history;
    }
    return kernel->history = history;
}

void cg_coverage_count_launch(const struct cg_kernel_args *args)
{
    struct cg_kernel_history *history = args->kernel ? cg_kernel_history_of(args->kernel) : NULL;
    bool is_excluded = args->kernel && args->kernel->excluded;
    bool is_in_checked_call = !args->checked && !is_excluded && args->call.is_checked;
    bool is_covered = args->checked || is_in_checked_call;
    bool is_news = !history || (is_covered ? !history->launches
                                           : history->unchecked_launches == history->launches_in_checked_calls);
    if (is_news && !is_excluded)
        cg_report_selected_launch(is_covered);
    launches_in_checked_calls += is_in_checked_call;
    launches++;
    launches_checked += args->checked;
    launches_with_segment += args->checked && args->has_segment;
    if (history) {
        history->launches++;
        history->unchecked_launches += !args->checked;
        history->launches_in_checked_calls += is_in_checked_call;
    }
}

void cg_coverage_note_opaque_pool(const char *description)
{
    CG_VECTOR_EACH (known, &opaque_pools)
        if (!strcmp(*known, description))
            return;
    (void)cg_vector_push(&opaque_pools, description);
}

static struct cg_unchecked_kernel describe(const struct cg_kernel_history *history)
{
    const struct cg_kernel *kernel = history->kernel;
    return (struct cg_unchecked_kernel){.mangled = kernel->mangled,
                                        .reason = kernel->checked ? cg_skip_name(CG_SKIP_NO_TABLE) : kernel->reason,
                                        .advice = kernel->checked ? cg_skip_advice(CG_SKIP_NO_TABLE) : kernel->advice,
                                        .launches = history->unchecked_launches,
                                        .excluded = !kernel->checked && kernel->excluded,
                                        .launches_in_checked_calls = history->launches_in_checked_calls};
}

static int by_name_and_reason(const void *left, const void *right)
{
    const struct cg_unchecked_kernel *a = left, *b = right;
    int order = strcmp(a->mangled, b->mangled);
    return order ? order : strcmp(a->reason, b->reason);
}

/* A kernel that was loaded twice, or in two contexts, is listed once. */
static void merge_duplicates(void)
{
    if (unchecked.count < 2)
        return;
    qsort(unchecked.items, unchecked.count, sizeof *unchecked.items, by_name_and_reason);
    size_t last = 0;
    for (size_t index = 1; index < unchecked.count; index++) {
        if (by_name_and_reason(&unchecked.items[last], &unchecked.items[index]) == 0) {
            unchecked.items[last].launches += unchecked.items[index].launches;
            unchecked.items[last].launches_in_checked_calls += unchecked.items[index].launches_in_checked_calls;
        } else {
            unchecked.items[++last] = unchecked.items[index];
        }
    }
    unchecked.count = last + 1;
}

struct cg_coverage cg_coverage_so_far(void)
{
    struct cg_coverage coverage = {.launches = launches,
                                   .launches_checked = launches_checked,
                                   .launches_with_segment = launches_with_segment,
                                   .launches_in_checked_calls = launches_in_checked_calls,
                                   .buffers_guarded = cg_core.buffers_guarded,
                                   .buffers_unguarded = cg_core.buffers_unguarded,
                                   .degraded_contexts = cg_core.degraded_contexts,
                                   .opaque_pools = opaque_pools.items,
                                   .opaque_pool_count = opaque_pools.count};
    uint64_t with_init_check = 0;
    unchecked.count = 0;
    CG_VECTOR_EACH (history, &histories) {
        if ((*history)->unchecked_launches)
            (void)cg_vector_push(&unchecked, describe(*history));
        if ((*history)->kernel->checks_values)
            with_init_check += (*history)->launches - (*history)->unchecked_launches;
        if ((*history)->launches > (*history)->unchecked_launches)
            coverage.unchecked_instructions += (*history)->kernel->unchecked_instructions;
    }
    coverage.launches_without_init_check = cg_core.options.init_check ? launches - with_init_check : 0;
    coverage.buffers_not_filled = cg_core.buffers_not_filled;
    merge_duplicates();
    coverage.unchecked = unchecked.items;
    coverage.unchecked_count = unchecked.count;
    return coverage;
}
