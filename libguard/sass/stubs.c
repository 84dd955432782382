#include "libguard/sass/stubs.h"

#include "libguard/sass/exact_calls.h"
#include "libguard/sass/filters.h"
#include "libguard/sass/liveness.h"
#include "libguard/sass/stack_pointer.h"

#include <stddef.h>

/* The hardware fetches instructions ahead, so ptxas too ends a function with at least this many, up to a multiple. */
#define PADDING 8U

struct exit {
    size_t branch, resume;
};

struct writer {
    struct sass_code code;
    struct sass_room room;
    const struct sass_patcher *patcher;
    struct sass_copy copy;
    CG_VECTOR(struct exit) exits; /* for each checkpoint, where it leaves for the exact check and comes back */
};

enum cg_skip_reason sass_patcher_start(struct sass_patcher *patcher, const struct sass_source *source)
{
    *patcher = (struct sass_patcher){0};
    enum cg_skip_reason reason = sass_function_read(&patcher->function, source);
    if (reason)
        return reason;
    sass_complete_boards(&patcher->function);
    bool has_room = sass_find_room(&patcher->room, &patcher->function);
    if ((reason = sass_plan_checks(&patcher->plan, &patcher->function, &patcher->room.usable)) ||
        !patcher->plan.accesses.count)
        return reason;
    if (!has_room)
        return CG_SKIP_NO_ROOM;
    if (!sass_has_stack_from(&patcher->function, patcher->plan.checkpoints.items[0].index))
        return CG_SKIP_NOT_DECODED;
    patcher->live = sass_find_live(&patcher->function);
    return patcher->live ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
}

void sass_patcher_free(struct sass_patcher *patcher)
{
    sass_function_free(&patcher->function);
    sass_plan_free(&patcher->plan);
    free(patcher->live);
}

/* Names the launch to the host, which spares it a progress marker. Before the host has filled in the state, it doesn't.
 */
static void announce_assertion(const struct sass_filter *filter)
{
    struct sass_code *code = filter->code;
    const struct sass_source *source = filter->copy->source;
    unsigned records = filter->scratch.work, launch = records + 2, is_bound = filter->scratch.predicates[0];
    sass_load_constant(code, records, sizeof(uint64_t), SASS_USER_BANK, SASS_RZ,
                       source->state + offsetof(struct cg_module_state, records));
    sass_load_constant(code, launch, sizeof(uint32_t), SASS_PARAMETER_BANK, SASS_RZ,
                       sass_roots_at(source) + offsetof(struct cg_passed_root, label.number));
    sass_compare_wide(code, is_bound, records, SASS_UNEQUAL, sass_number(0), SASS_ALONE, is_bound);
    sass_store(sass_when(code, is_bound), records, CG_ASSERTING_LAUNCH_AT, sizeof(uint32_t), launch);
    sass_fence(code);
    sass_settle(sass_when(code, SASS_TRUE), 0);
}

static enum cg_skip_reason write_stub(struct writer *writer, const struct sass_checkpoint *checkpoint,
                                      struct sass_patched *patched)
{
    struct sass_code *code = &writer->code;
    const struct sass_patcher *patcher = writer->patcher;
    uint32_t index = checkpoint->index;
    struct sass_filter filter = {code, &writer->copy, &patcher->plan, &writer->room, checkpoint, {0}};
    sass_word moved = code->words.items[index];
    code->words.items[index] = sass_start_stub(code, &patcher->function, index, &checkpoint->pending);
    if (index)
        code->words.items[index - 1] = sass_put(code->words.items[index - 1], SASS_REUSE, 0);

    bool has_accesses = checkpoint->first_access < checkpoint->end_access;
    bool has_filter = has_accesses && !writer->copy.source->plain;
    bool announces = checkpoint->precedes_assertion && writer->copy.twin && writer->copy.twin->announces_traps;
    if (has_filter || announces)
        sass_ask_for_scratch(&filter);
    if (announces)
        filter.scratch.work_count = 4;
    if (!sass_take_scratch(&filter.scratch, code, &writer->room, &patcher->live[index], checkpoint))
        return CG_SKIP_NO_ROOM;
    if (announces)
        announce_assertion(&filter);
    unsigned fails = has_filter ? sass_emit_filter(&filter) : has_accesses ? SASS_TRUE : SASS_FALSE;
    struct exit exit = {sass_branch(code, fails, 0), code->words.count};
    sass_return_scratch(&filter.scratch, code);
    bool is_noted =
        cg_vector_push(&writer->exits, exit) && cg_vector_push(&patched->moved_to, (uint32_t)code->words.count);
    sass_emit_moved(code, moved);
    sass_branch(code, SASS_TRUE, index + 1);
    return is_noted && !code->failed ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
}

static enum cg_skip_reason write_function(struct writer *writer, struct sass_patched *patched, uint32_t first_site)
{
    struct sass_code *code = &writer->code;
    const struct sass_function *function = &writer->patcher->function;
    const struct sass_plan *plan = &writer->patcher->plan;
    for (uint32_t index = 0; index < function->count; index++)
        if (!cg_vector_push(&code->words, function->instructions[index].word))
            return CG_SKIP_NO_MEMORY;
    /* So the first stub too follows a branch, whose stall the schedule leaves alone. */
    sass_start_settled(code);
    sass_branch(code, SASS_TRUE, code->words.count);
    CG_VECTOR_EACH (checkpoint, &plan->checkpoints) {
        enum cg_skip_reason reason = write_stub(writer, checkpoint, patched);
        if (reason)
            return reason;
    }

    /* What seldom runs comes last, so that it takes no room in the instruction cache. */
    struct sass_routines routines = sass_emit_routines(code, function);
    for (size_t i = 0; i < writer->exits.count; i++) {
        sass_aim(code, writer->exits.items[i].branch, code->words.count);
        sass_emit_exact_calls(code, &writer->copy, &routines, plan, &plan->checkpoints.items[i], first_site);
        sass_branch(code, SASS_TRUE, writer->exits.items[i].resume);
    }
    for (size_t end = cg_round_up(code->words.count + PADDING, PADDING); code->words.count < end && !code->failed;)
        sass_branch(code, SASS_TRUE, code->words.count);
    cg_text_append(&patched->code, (const char *)code->words.items, code->words.count * SASS_WORD_BYTES);
    patched->registers = writer->room.registers;
    return code->failed || patched->code.failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
}

enum cg_skip_reason sass_patch(struct sass_patched *patched, const struct sass_patcher *patcher, uint32_t first_site,
                               struct cg_twin *twin)
{
    *patched = (struct sass_patched){0};
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return CG_SKIP_NO_MEMORY;
    writer->patcher = patcher;
    writer->room = patcher->room;
    writer->copy = (struct sass_copy){patcher->function.source, twin};
    writer->code.family = patcher->function.source->family;
    if (twin)
        sass_list_roots(&writer->copy, &patcher->plan);
    enum cg_skip_reason reason = write_function(writer, patched, first_site);
    cg_vector_free(&writer->code.words);
    cg_vector_free(&writer->exits);
    free(writer);
    return reason;
}

void sass_patched_free(struct sass_patched *patched)
{
    cg_text_free(&patched->code);
    cg_vector_free(&patched->moved_to);
}
