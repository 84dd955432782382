#include "libguard/core/findings/failed_checks.h"

#include "libguard/core/state/registry.h"

#include <string.h>

bool cg_check_could_be_in(const struct cg_failed_check *check, const struct cg_kernel_args *args, bool by_name)
{
    return args->kernel->module == check->binding->module &&
           (!by_name || !strcmp(args->kernel->mangled, check->function->name));
}

struct cg_past_block cg_latest_piece_with(struct cg_bounds bounds)
{
    const struct cg_block *block = cg_piece_at(bounds.start);
    struct cg_past_block now = block ? cg_block_as_past(block) : (struct cg_past_block){0};
    const struct cg_past_block *piece = bounds.end != bounds.start ? &now : NULL;
    for (size_t age = 0; piece && !(piece->kind == CG_BLOCK_PIECE && cg_past_has_bounds(piece, bounds)); age++)
        piece = cg_history_at(age);
    return piece ? *piece : (struct cg_past_block){0};
}

struct cg_launch_cursor cg_check_likeliest_launch(const struct cg_failed_check *check)
{
    struct cg_bounds bounds = check->record->bounds;
    struct cg_passed_label label = check->record->passed;
    struct cg_past_block piece = cg_latest_piece_with(bounds);
    struct cg_launch_cursor best = {0};
    int best_score = -1;
    for (struct cg_launch_cursor cursor = {.context = check->context}; cg_launch_log_next(&cursor);) {
        if (!cg_check_could_be_in(check, cursor.args, false))
            continue;
        if (label.kind == CG_PASSED_PIECE && label.number == (uint32_t)cursor.launch->first_tick)
            return cursor;
        int score = 8 * cg_launch_may_be_running(cursor.launch) +
                    4 * (!check->function->is_kernel || cg_check_could_be_in(check, cursor.args, true)) +
                    2 * cg_past_was_alive_at(&piece, cursor.launch->tick) +
                    cg_kernel_was_given(cursor.args, bounds.start, bounds.end - bounds.start);
        if (score > best_score) {
            best = cursor;
            best_score = score;
        }
        if (score == 15 && label.kind != CG_PASSED_PIECE)
            break;
    }
    return best;
}

bool cg_check_may_have_used_old_table(const struct cg_failed_check *check, struct cg_launch_cursor cursor)
{
    return cursor.launch->brings_bounds && !check->record->root && cg_check_could_be_in(check, cursor.args, true);
}

static void sum_up_running_launches(struct cg_failed_check *check)
{
    for (struct cg_launch_cursor cursor = {.context = check->context}; cg_launch_log_next(&cursor);) {
        if (cg_check_could_be_in(check, cursor.args, false) && cg_launch_may_be_running(cursor.launch)) {
            check->oldest_running = cg_min(check->oldest_running, cursor.launch->tick);
            check->may_have_old_table |= cg_check_may_have_used_old_table(check, cursor);
        }
    }
}

bool cg_check_identify(struct cg_context *context, const struct cg_device_record *record, struct cg_failed_check *check)
{
    const struct cg_binding *binding = cg_binding_of_site(context, record->site);
    if (!binding)
        return false;
    const struct cg_site *site = &binding->unit->sites[record->site - binding->first_site];
    *check = (struct cg_failed_check){context,    record, binding, site, &binding->unit->functions[site->function],
                                      UINT64_MAX, false};
    sum_up_running_launches(check);
    return true;
}
