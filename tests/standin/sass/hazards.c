/*
 * The dependencies that a device leaves to the compiler. The rules are the strictest that the output of ptxas 13.0
 * keeps to. Time is the sum of the stall counts, and everything else is assumed to take none.
 */
#include "tests/standin/sass/warp.h"

#define NO_SCOREBOARD 7
/* From an instruction's issue until its scoreboard shows it. */
#define SCOREBOARD_DELAY 2
#define LONGEST_LATENCY 14
#define LONGEST_STALL_WITHOUT_YIELD 11

enum user {
    BY_ALU,
    BY_FMA,
    BY_WIDE,
    BY_HIGH_ADDEND, /* of a wide product */
    BY_DOUBLE,
    BY_UNIFORM,
    BY_UNIFORM_MOVE,
    BY_MEMORY,
    BY_OTHER,
    AS_GUARD,
    OVERWRITTEN_FROM_QUEUE,
    USERS
};

/* The least cycles from a write to each kind of use, by the unit that writes. */
// clang-format off
static const uint8_t register_latencies[FIRST_QUEUE][USERS] = {
    /*               ALU FMA wide high dbl uni umov mem other guard over */
    [ALU] =          { 4,  5,  5,  3,  6,  0,  0,  5,  4,  0,  6},
    [VOTE] =         { 4,  5,  5,  3,  6,  0,  0,  5,  4,  0,  6},
    [FMA] =          { 5,  4,  4,  2,  6,  0,  0,  5,  4,  0,  6},
    [WIDE] =         { 5,  4,  6,  4,  6,  0,  0,  5,  4,  0,  6},
    [WIDE_LOW] =     { 3,  4,  4,  2,  6,  0,  0,  5,  3,  0,  6},
    [HALF] =         {10, 10, 10,  8,  8,  0,  0,  7,  6,  0,  6},
    [DOUBLE] =       {10, 10, 10,  8,  8,  0,  0,  7,  6,  0,  6},
    [CLOCK] =        { 6,  6,  6,  4,  6,  0,  0,  5,  4,  0,  6},
    [UNIFORM] =      { 6,  6,  6,  6,  6,  4,  7,  9,  9,  0,  0},
    [UNIFORM_MOVE] = { 2,  2,  2,  2,  2,  2,  2,  2,  2,  0,  0},
    [UNIFORM_VOTE] = { 2,  2,  2,  2,  2,  2,  2,  2,  2,  0,  0},
    [TO_UNIFORM] =   {13, 13, 13, 13, 13, 13, 13, 13, 13,  0,  0},
}, predicate_latencies[FIRST_QUEUE][USERS] = {
    [ALU] =          { 4,  5,  5,  0, 13,  0,  0, 13, 13, 13,  0},
    [VOTE] =         { 4,  5,  5,  0, 13,  0,  0, 13, 13, 13,  0},
    [FMA] =          { 5,  4,  4,  0, 13,  0,  0, 13, 13, 13,  0},
    [WIDE] =         { 5,  4,  4,  0, 13,  0,  0, 13, 13, 13,  0},
    [DOUBLE] =       { 6,  6,  6,  0,  6,  0,  0, 14, 14, 14,  0},
    [UNIFORM] =      { 6,  0,  0,  0,  0,  4,  0,  0,  0, 11,  0},
    [UNIFORM_VOTE] = { 2,  0,  0,  0,  0,  2,  0,  0,  0,  5,  0},
    [TO_UNIFORM] =   { 6,  6,  6,  0,  6,  0,  0, 13, 13, 13,  0},
};
// clang-format on

static enum user user_of(const struct operation *operation, enum slot slot, unsigned word)
{
    static const uint8_t users[FIRST_QUEUE] = {
        [ALU] = BY_ALU,         [VOTE] = BY_OTHER,        [FMA] = BY_FMA,
        [WIDE] = BY_WIDE,       [HALF] = BY_DOUBLE,       [DOUBLE] = BY_DOUBLE,
        [UNIFORM] = BY_UNIFORM, [TO_UNIFORM] = BY_OTHER,  [UNIFORM_MOVE] = BY_UNIFORM_MOVE,
        [BRANCH] = BY_OTHER,    [UNIFORM_VOTE] = BY_OTHER};
    if (slot >= G)
        return slot == G ? AS_GUARD : OVERWRITTEN_FROM_QUEUE;
    if (operation->unit == WIDE && slot == C)
        return word ? BY_HIGH_ADDEND : BY_FMA;
    if (operation->unit >= FIRST_QUEUE)
        return operation->unit == SHARED || operation->unit == GLOBAL ? BY_MEMORY : BY_OTHER;
    return users[operation->unit];
}

/* Whether an instruction of the later unit does its reads, or its writes, after this. */
static bool keeps_order(const struct pending *pending, enum unit later)
{
    if (pending->is_write)
        return later == pending->unit && (later == SCALAR || later == SPECIAL || later == SHARED);
    if (pending->unit == SHARED || pending->unit == GLOBAL)
        return later == SHARED || later == GLOBAL;
    return later == pending->unit && later != OTHER;
}

static void check_use(struct warp *warp, const struct operation *operation, const struct pending *pending,
                      enum slot slot, unsigned word)
{
    const char *verb = slot >= D ? "overwrites" : "reads";
    unsigned distance = warp->hazards.cycle - pending->cycle;
    if (pending->unit < FIRST_QUEUE) {
        unsigned least = (pending->number >= P0 ? predicate_latencies
                                                : register_latencies)[pending->unit][user_of(operation, slot, word)];
        if (distance < least && (slot < D || operation->unit >= FIRST_QUEUE))
            undefined(warp, "%s %s %s %u cycles after %s wrote it, and needs %u", operation->row->name, verb,
                      register_name(pending->number), distance, pending->name, least);
    } else if (slot >= D ? !keeps_order(pending, operation->unit) : pending->is_write) {
        undefined(warp, "%s %s %s, which %s at 0x%x may not have %s yet", operation->row->name, verb,
                  register_name(pending->number), pending->name, pending->place,
                  pending->is_write ? "written" : "read");
    }
}

/* Until no more than `left` of the scoreboard's counts are outstanding. */
static void wait_for(struct warp *warp, unsigned scoreboard, unsigned left)
{
    struct hazards *hazards = &warp->hazards;
    for (struct pending *pending = hazards->pending; pending < hazards->pending + hazards->count; pending++)
        if (pending->counts[scoreboard] && hazards->counts[scoreboard] - pending->counts[scoreboard] >= left)
            pending->lanes &= ~warp->active;
}

static void wait(struct warp *warp, const struct operation *operation)
{
    struct hazards *hazards = &warp->hazards;
    bool is_depbar = field(operation, 0, 12) == OPCODE_DEPBAR;
    for (unsigned scoreboard = 0; scoreboard < SCOREBOARDS; scoreboard++) {
        bool too_soon =
            hazards->counts[scoreboard] && hazards->cycle < hazards->counted_at[scoreboard] + SCOREBOARD_DELAY;
        if (field(operation, 116 + scoreboard, 1) && too_soon)
            undefined(warp, "%s waits for scoreboard %u too soon after it was set", operation->row->name, scoreboard);
        if (field(operation, 116 + scoreboard, 1) || (is_depbar && field(operation, 32 + scoreboard, 1)))
            wait_for(warp, scoreboard, 0);
        else if (is_depbar && field(operation, 47, 1) && field(operation, 44, 3) == scoreboard)
            wait_for(warp, scoreboard, field(operation, 38, 6));
    }
    size_t kept = 0;
    for (struct pending *pending = hazards->pending; pending < hazards->pending + hazards->count; pending++)
        if (pending->lanes && (pending->unit >= FIRST_QUEUE || hazards->cycle - pending->cycle < LONGEST_LATENCY))
            hazards->pending[kept++] = *pending;
    hazards->count = kept;
}

/* What is new takes the place of what it follows, for the same register. */
static void add_pending(struct hazards *hazards, struct pending added)
{
    for (struct pending *pending = hazards->pending; pending < hazards->pending + hazards->count; pending++)
        if (pending->number == added.number && pending->is_write == added.is_write &&
            (added.is_write || keeps_order(pending, added.unit)))
            pending->lanes &= ~added.lanes;
    if (hazards->count == hazards->capacity) {
        hazards->capacity = 2 * hazards->capacity + 64;
        MUST(hazards->pending = realloc(hazards->pending, hazards->capacity * sizeof added));
    }
    hazards->pending[hazards->count++] = added;
}

static void add_argument(struct warp *warp, const struct operation *operation, enum slot slot)
{
    uint16_t numbers[8];
    for (unsigned i = 0, count = registers_of(&operation->arguments[slot], numbers); i < count; i++) {
        if (slot < D && (operation->unit < FIRST_QUEUE || numbers[i] >= UR0))
            continue;
        struct pending added = {operation->row->name, warp->hazards.cycle, place_in_section(warp), warp->executing,
                                numbers[i],           operation->unit,     .is_write = slot >= D};
        if (operation->unit == WIDE && i + 1 < count)
            added.unit = WIDE_LOW;
        if (is_uniform_register(numbers[i]) && warp->executing)
            added.lanes = warp->active;
        add_pending(&warp->hazards, added);
    }
}

/* The scoreboard stands for the instruction, and for those before it in its queue. */
static void count(struct warp *warp, const struct operation *operation, unsigned scoreboard, bool for_writes)
{
    struct hazards *hazards = &warp->hazards;
    if (scoreboard >= SCOREBOARDS) {
        if (scoreboard != NO_SCOREBOARD)
            undefined(warp, "there is no scoreboard %u", scoreboard);
        return;
    }
    hazards->counts[scoreboard]++;
    hazards->counted_at[scoreboard] = hazards->cycle;
    for (struct pending *pending = hazards->pending; pending < hazards->pending + hazards->count; pending++) {
        bool is_own = pending->cycle == hazards->cycle && pending->unit == operation->unit;
        /* An atomic gives its predicate as it reads its address. */
        bool is_early = !pending->is_write || (is_own && pending->number >= P0 && !strncmp(pending->name, "ATOM", 4));
        if (pending->unit >= FIRST_QUEUE && pending->lanes & warp->active && !pending->counts[scoreboard] &&
            (for_writes || is_early) && (is_own || keeps_order(pending, operation->unit)))
            pending->counts[scoreboard] = hazards->counts[scoreboard];
    }
}

void check_hazards(struct warp *warp, const struct operation *operation)
{
    struct hazards *hazards = &warp->hazards;
    wait(warp, operation);
    for (enum slot slot = A; slot < SLOTS; slot++) {
        uint16_t numbers[8];
        for (unsigned i = 0, words = registers_of(&operation->arguments[slot], numbers); i < words; i++)
            for (const struct pending *old = hazards->pending; old < hazards->pending + hazards->count; old++)
                if (old->number == numbers[i] && old->lanes & (slot == G ? warp->active : warp->executing))
                    check_use(warp, operation, old, slot, i);
    }
    for (enum slot slot = A; slot < SLOTS; slot++)
        add_argument(warp, operation, slot);
    count(warp, operation, field(operation, 110, 3), true);
    count(warp, operation, field(operation, 113, 3), false);

    unsigned stall = field(operation, 105, 4);
    bool yields = !field(operation, 109, 1);
    if (!yields && (stall == 0 || stall > LONGEST_STALL_WITHOUT_YIELD))
        undefined(warp, "a stall count of %u needs bit 109 clear", stall);
    hazards->reused_before = hazards->reuses;
    hazards->reuses = field(operation, 122, 4);
    if (hazards->reuses && (yields || operation->unit >= BRANCH))
        undefined(warp, "a reuse flag is on an instruction that yields, or that isn't arithmetic");
    hazards->cycle += cg_max(stall, 1);
}
