#include "libguard/report/coverage.h"

#include "libguard/report/json_writer.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_CAUSES = 8, MAX_KERNELS = 4 };

void cg_add_totals(struct cg_text *text, const struct cg_style *style, const struct cg_totals *totals,
                   const struct cg_coverage *coverage)
{
    cg_add_prefix(text, style);
    cg_add_ink(text, style, totals->errors || totals->unmet_expectations ? CG_INK_ERROR : CG_INK_GOOD);
    cg_add_count(text, totals->errors, "error");
    cg_add_ink(text, style, CG_INK_PLAIN);
    if (totals->warnings) {
        cg_text_add(text, ", ");
        cg_add_count(text, totals->warnings, "warning");
    }
    if (totals->suppressed)
        cg_text_printf(text, ", %" PRIu64 " suppressed", totals->suppressed);
    if (totals->unmet_expectations) {
        cg_text_add(text, ", ");
        cg_add_count(text, totals->unmet_expectations, "unmet expectation");
    }
    cg_text_printf(text, ". %" PRIu64 " of %" PRIu64 " launches had access checks", coverage->launches_checked,
                   coverage->launches);
    if (coverage->launches_in_checked_calls)
        cg_text_printf(text, ", and %" PRIu64 " %s in library calls whose arguments were checked",
                       coverage->launches_in_checked_calls, coverage->launches_in_checked_calls == 1 ? "was" : "were");
    cg_text_add(text, "; ");
    cg_add_count(text, coverage->buffers_guarded, "buffer");
    cg_text_add(text, coverage->buffers_guarded == 1 ? " was guarded" : " were guarded");
    if (coverage->buffers_unguarded)
        cg_text_printf(text, ", and %" PRIu64 " not", coverage->buffers_unguarded);
    cg_text_add(text, ".\n");
}

static int compare_strings(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static bool is_vendors(const struct cg_unchecked_kernel *kernel)
{
    return compare_strings(kernel->reason, "vendor-library") == 0;
}

/* The user can do something about their own kernels, so those come first. */
static int compare_causes(const struct cg_unchecked_kernel *a, const struct cg_unchecked_kernel *b)
{
    int order = is_vendors(a) - is_vendors(b);
    if (!order)
        order = compare_strings(a->reason, b->reason);
    return order ? order : compare_strings(a->advice, b->advice);
}

static int by_cause_then_launches(const void *left, const void *right)
{
    const struct cg_unchecked_kernel *a = left, *b = right;
    int order = compare_causes(a, b);
    if (!order)
        order = (a->launches < b->launches) - (a->launches > b->launches);
    return order ? order : compare_strings(a->mangled, b->mangled);
}

static void add_kernel(struct cg_text *text, const struct cg_style *style, const struct cg_unchecked_kernel *kernel)
{
    char *demangled = kernel->mangled ? cg_demangle(kernel->mangled) : NULL;
    cg_text_add(text, "      ");
    cg_add_name(text, style, demangled ? demangled : kernel->mangled ? kernel->mangled : "(unnamed)");
    cg_text_add(text, ": ");
    cg_add_count(text, kernel->launches, "launch");
    cg_text_add(text, "\n");
    free(demangled);
}

static void add_cause(struct cg_text *text, const struct cg_style *style, const struct cg_unchecked_kernel *kernels,
                      size_t count)
{
    uint64_t launches = 0;
    for (size_t i = 0; i < count; i++)
        launches += kernels[i].launches;
    cg_text_add(text, "  ");
    cg_add_count(text, launches, "launch");
    cg_text_add(text,
                is_vendors(kernels) ? " had neither access checks nor checked arguments (" : " had no access checks (");
    cg_add_plain(text, kernels->reason ? kernels->reason : "unknown");
    cg_text_add(text, kernels->advice ? "): " : ")");
    cg_add_plain(text, kernels->advice ? kernels->advice : "");
    cg_text_add(text, "\n");
    size_t shown = style->whole ? count : cg_min(count, MAX_KERNELS);
    for (size_t i = 0; i < shown; i++)
        add_kernel(text, style, &kernels[i]);
    if (shown < count)
        cg_text_printf(text, "      and %zu more (verbosity=2 shows them)\n", count - shown);
}

static void add_unchecked(struct cg_text *text, const struct cg_style *style, const struct cg_coverage *coverage)
{
    size_t count = 0, first = 0;
    struct cg_unchecked_kernel *kernels =
        coverage->unchecked_count ? calloc(coverage->unchecked_count, sizeof *kernels) : NULL;
    if (!kernels)
        return;
    for (size_t i = 0; i < coverage->unchecked_count; i++) {
        kernels[count] = coverage->unchecked[i];
        kernels[count].launches -= cg_min(kernels[count].launches_in_checked_calls, kernels[count].launches);
        count += kernels[count].launches > 0;
    }
    qsort(kernels, count, sizeof *kernels, by_cause_then_launches);
    for (size_t causes = 0; first < count && (style->whole || causes < MAX_CAUSES); causes++) {
        size_t end = first + 1;
        while (end < count && compare_causes(&kernels[first], &kernels[end]) == 0)
            end++;
        add_cause(text, style, kernels + first, end - first);
        first = end;
    }
    if (first < count)
        cg_text_printf(text, "  and %zu more without access checks (verbosity=2 shows them)\n", count - first);
    free(kernels);
}

void cg_add_coverage_gaps(struct cg_text *text, const struct cg_style *style, const struct cg_coverage *coverage)
{
    add_unchecked(text, style, coverage);
    if (coverage->unchecked_instructions) {
        cg_text_add(text, "  The checked kernels hold ");
        cg_add_count(text, coverage->unchecked_instructions, "memory instruction");
        cg_text_add(text, " that could not be checked.\n");
    }
    if (coverage->launches_with_segment) {
        cg_text_add(text, "  In ");
        cg_add_count(text, coverage->launches_with_segment, "launch");
        cg_text_add(text,
                    ", a pointer into a memory pool was checked only against its whole segment, or a part of it.\n");
    }
    if (coverage->launches_without_init_check) {
        cg_text_add(text, "  init_check left out ");
        cg_add_count(text, coverage->launches_without_init_check, "launch");
        cg_text_add(text, ": it skips kernels that have no access checks, and PTX with setmaxnreg.\n");
    }
    if (coverage->buffers_not_filled) {
        cg_text_add(text, "  init_check left out ");
        cg_add_count(text, coverage->buffers_not_filled, "buffer");
        cg_text_add(text, " that it could not fill safely.\n");
    }
    if (coverage->degraded_contexts) {
        cg_text_add(text, "  cudaguard's own work failed in ");
        cg_add_count(text, coverage->degraded_contexts, "context");
        cg_text_add(text, ", so errors in the kernels that ran there may have been missed.\n");
    }
    if (coverage->last_checks_skipped)
        cg_text_add(text, "  " CG_SUDDEN_END "\n");
    for (size_t i = 0; i < coverage->opaque_pool_count; i++) {
        cg_text_add(text, "  Checked only as a whole pool: ");
        cg_add_plain(text, coverage->opaque_pools[i]);
        cg_text_add(text, "\n");
    }
}

static void add_kernel_json(struct cg_text *json, const struct cg_unchecked_kernel *kernel)
{
    char *demangled = kernel->mangled ? cg_demangle(kernel->mangled) : NULL;
    cg_json_open(json, NULL, '{');
    cg_json_string(json, "kernel", demangled ? demangled : kernel->mangled);
    cg_json_string(json, "mangled", kernel->mangled);
    cg_json_string(json, "reason", kernel->reason);
    cg_json_string(json, "advice", kernel->advice);
    cg_json_number(json, "launches", kernel->launches);
    if (kernel->launches_in_checked_calls)
        cg_json_number(json, "launches_in_checked_calls", kernel->launches_in_checked_calls);
    cg_json_flag(json, "excluded", kernel->excluded);
    cg_json_close(json, '}');
    free(demangled);
}

void cg_coverage_json(struct cg_text *json, const struct cg_coverage *coverage)
{
    cg_json_number(json, "launches", coverage->launches);
    cg_json_number(json, "launches_checked", coverage->launches_checked);
    cg_json_number(json, "launches_in_checked_calls", coverage->launches_in_checked_calls);
    cg_json_number(json, "launches_with_segment", coverage->launches_with_segment);
    cg_json_open(json, "unchecked", '[');
    for (size_t i = 0; i < coverage->unchecked_count; i++)
        add_kernel_json(json, &coverage->unchecked[i]);
    cg_json_close(json, ']');
    cg_json_number(json, "unchecked_instructions", coverage->unchecked_instructions);
    cg_json_number(json, "buffers_guarded", coverage->buffers_guarded);
    cg_json_number(json, "buffers_unguarded", coverage->buffers_unguarded);
    cg_json_number(json, "launches_without_init_check", coverage->launches_without_init_check);
    cg_json_number(json, "buffers_not_filled", coverage->buffers_not_filled);
    cg_json_number(json, "degraded_contexts", coverage->degraded_contexts);
    cg_json_flag(json, "last_checks_skipped", coverage->last_checks_skipped);
    cg_json_open(json, "opaque_pools", '[');
    for (size_t i = 0; i < coverage->opaque_pool_count; i++)
        cg_json_string(json, NULL, coverage->opaque_pools[i]);
    cg_json_close(json, ']');
}

uint64_t cg_coverage_selected(const struct cg_coverage *coverage)
{
    uint64_t excluded = 0;
    for (size_t i = 0; i < coverage->unchecked_count; i++)
        excluded += coverage->unchecked[i].excluded ? coverage->unchecked[i].launches : 0;
    return coverage->launches - cg_min(excluded, coverage->launches);
}

uint64_t cg_coverage_shortfall(const struct cg_coverage *coverage)
{
    uint64_t selected = cg_coverage_selected(coverage);
    return selected - cg_min(coverage->launches_checked + coverage->launches_in_checked_calls, selected);
}
