#include "libguard/core/state/history.h"

#include "libguard/core/state/core.h"

/* More than a program frees while a launch waits in its stream, unless that stream lags far behind. */
#define HISTORY_LENGTH 32768U

static struct cg_past_block history[HISTORY_LENGTH];
static uint64_t added;
static cg_tick forgotten_through;

struct cg_past_block cg_block_as_past(const struct cg_block *block)
{
    return (struct cg_past_block){.start = cg_block_data(block),
                                  .size = block->size - block->header,
                                  .born = block->born,
                                  .died = block->died,
                                  .stream = block->stream,
                                  .serial = block->serial,
                                  .after = block->after,
                                  .stack = block->stack,
                                  .freed_stack = block->freed_stack,
                                  .kind = block->kind,
                                  .is_reported = block->blame.damaged || block->blame.explained};
}

struct cg_buffer cg_past_buffer(const struct cg_past_block *past)
{
    if (!past)
        return (struct cg_buffer){0};
    return (struct cg_buffer){true, past->died != 0, past->start, past->size, NULL, past->stack, past->freed_stack};
}

void cg_history_add(const struct cg_block *block)
{
    struct cg_past_block *past = &history[added++ % HISTORY_LENGTH];
    forgotten_through = cg_max(forgotten_through, past->died);
    *past = cg_block_as_past(block);
    if (!past->died)
        past->died = cg_next_tick();
    /* The history is larger than the CPU's cache, so the next entry is fetched ahead of its use. */
    __builtin_prefetch(&history[(added + 1) % HISTORY_LENGTH]);
}

struct cg_past_block *cg_history_at(size_t age)
{
    return age < cg_min(added, HISTORY_LENGTH) ? &history[(added - 1 - age) % HISTORY_LENGTH] : NULL;
}

struct cg_past_block *cg_history_holding(uint64_t address)
{
    struct cg_past_block *past;
    for (size_t age = 0; (past = cg_history_at(age)); age++)
        if (address - past->start < past->size)
            break;
    return past;
}

struct cg_past_block *cg_history_of_serial(uint32_t serial)
{
    struct cg_past_block *past;
    for (size_t age = 0; (past = cg_history_at(age)); age++)
        if (past->serial == serial)
            break;
    return past;
}

bool cg_history_reaches_back_to(cg_tick tick)
{
    return forgotten_through < tick;
}
