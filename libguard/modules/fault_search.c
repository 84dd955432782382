#include "libguard/modules/fault_search.h"

/* A group that passes costs only its share of the module's time, but one that never ends costs the whole timeout. So
 * the kernels are split many ways at once, which makes fewer groups fail than halving would. */
#define GROUPS 16
#define MAX_TRIALS 160
#define MAX_SLOW_TRIALS 6

bool cg_is_fault_of_code(enum cg_skip_reason reason)
{
    return reason == CG_SKIP_NOT_ASSEMBLED || reason == CG_SKIP_ASSEMBLER_LIMIT;
}

static bool may_try(const struct cg_fault_search *search)
{
    return search->trials < MAX_TRIALS && search->slow_trials < MAX_SLOW_TRIALS;
}

enum cg_skip_reason cg_fault_search_run(struct cg_fault_search *search, const char *const *names, size_t count,
                                        enum cg_skip_reason reason)
{
    /* All groups are tried before any is split, so that as many kernels as possible are cleared early. */
    enum cg_skip_reason results[GROUPS] = {0};
    size_t size = (count + GROUPS - 1) / GROUPS;
    bool any_failed = false, splits = count > 1 && may_try(search);
    for (size_t at = 0; splits && at < count; at += size) {
        enum cg_skip_reason result = reason;
        if (may_try(search)) {
            result = search->try_kernels(search->user, names + at, cg_min(size, count - at));
            search->trials++;
            search->slow_trials += result == CG_SKIP_ASSEMBLER_LIMIT;
        }
        if (result && !cg_is_fault_of_code(result))
            return result;
        any_failed |= result != CG_SKIP_NONE;
        results[at / size] = result;
    }

    /* Kernels that fail only together are all left out. */
    for (size_t i = 0; i < count && !any_failed; i++)
        search->leave_out(search->user, names[i], reason);
    enum cg_skip_reason error = CG_SKIP_NONE;
    for (size_t at = 0; at < count && !error; at += size)
        if (results[at / size])
            error = cg_fault_search_run(search, names + at, cg_min(size, count - at), results[at / size]);
    return error;
}
