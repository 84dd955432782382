/*
 * Which lanes run together. Groups split where their lanes go different ways, and join only where the code waits. A
 * group, and what splits from it, runs until it waits or yields: the compiler lets two sides of a branch use the same
 * uniform registers and convergence barriers.
 */
#include "tests/standin/sass/warp.h"

/* BSYNC stops waiting for lanes that have yielded this often, since they may be spinning on a lock. */
#define PATIENCE 16

enum { REDUCE_COUNT, REDUCE_AND, REDUCE_OR };

void regroup(struct warp *warp, uint32_t lanes)
{
    for (lanes &= warp->alive; lanes;) {
        const struct lane *first = &warp->lanes[__builtin_ctz(lanes)];
        uint32_t group = 0;
        EACH_LANE (number, lanes)
            if (warp->lanes[number].next == first->next && warp->lanes[number].state == first->state)
                group |= 1U << number;
        warp->turns++;
        EACH_LANE (number, group) {
            if (warp->lanes[number].group != group)
                warp->lanes[number].turn = warp->turns;
            warp->lanes[number].group = group;
        }
        lanes &= ~group;
    }
}

/* The lanes that may go on with this one, or 0 if it must still wait. */
static uint32_t released_with(const struct warp *warp, const struct lane *lane)
{
    uint32_t wanted = (lane->state == AT_BSYNC ? warp->convergence[lane->awaited] : lane->awaited) & warp->alive;
    EACH_LANE (number, wanted) {
        const struct lane *other = &warp->lanes[number];
        if (lane->state == AT_BSYNC && other->state == RUNNING && other->yields > PATIENCE)
            wanted &= ~(1U << number);
        else if (other->state != lane->state || other->awaited != lane->awaited)
            return 0;
    }
    return wanted >> lane->number & 1 ? wanted : 0;
}

static void resume(struct warp *warp, uint32_t lanes)
{
    EACH_LANE (number, lanes) {
        struct lane *lane = &warp->lanes[number];
        if (lane->state == AT_BSYNC)
            warp->convergence[lane->awaited] &= ~(1U << number);
        lane->state = RUNNING;
        lane->group = lane->yields = 0;
    }
    regroup(warp, lanes);
}

static void arrive_at_barrier(struct warp *warp)
{
    const struct lane *first = NULL;
    EACH_LANE (number, warp->alive)
        if (warp->lanes[number].state == AT_BARRIER)
            first = &warp->lanes[number];
    if (!first || warp->has_arrived)
        return;
    warp->address = first->next - INSTRUCTION_SIZE;
    warp->text = code_at(warp->block, warp->address);
    if (warp->alive & ~first->group && !first->only_named)
        undefined(warp, "only lanes 0x%08x of a split warp reach BAR together", first->group);
    EACH_LANE (number, warp->alive)
        if (warp->lanes[number].state != AT_BARRIER)
            return;
    warp->block->barriers[first->awaited].arrived += LANES;
    warp->has_arrived = true;
}

bool choose_group(struct warp *warp)
{
    uint32_t together = 0;
    EACH_LANE (number, warp->alive) {
        const struct lane *lane = &warp->lanes[number];
        uint32_t released = lane->state == AT_BSYNC || lane->state == AT_WARPSYNC ? released_with(warp, lane) : 0;
        if (released && lane->state == AT_WARPSYNC && !lane->only_named)
            together |= released;
        else if (released)
            resume(warp, released);
    }
    resume(warp, together);
    const struct lane *chosen = NULL;
    EACH_LANE (number, warp->alive)
        if (warp->lanes[number].state == RUNNING && (!chosen || warp->lanes[number].turn > chosen->turn))
            chosen = &warp->lanes[number];
    warp->active = chosen ? chosen->group : 0;
    if (!chosen)
        arrive_at_barrier(warp);
    return chosen;
}

bool open_barriers(struct running_block *block)
{
    struct warp *end = block->warps + block->warp_count;
    unsigned alive = 0;
    bool opened = false;
    for (struct warp *warp = block->warps; warp < end; warp++)
        alive += warp->alive ? LANES : 0;
    for (unsigned number = 0; number < BARRIERS; number++) {
        struct barrier *barrier = &block->barriers[number];
        if (!barrier->arrived || barrier->arrived < (barrier->expected ? barrier->expected : alive))
            continue;
        for (struct warp *warp = block->warps; warp < end; warp++) {
            if (!warp->has_arrived || warp->lanes[__builtin_ctz(warp->alive)].awaited != number)
                continue;
            warp->has_arrived = false;
            warp->barrier_result =
                barrier->reduction == REDUCE_AND ? barrier->votes == barrier->voters : barrier->votes;
            resume(warp, warp->alive);
        }
        *barrier = (struct barrier){0};
        opened = true;
    }
    return opened;
}
