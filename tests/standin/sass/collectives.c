/* Instructions that look at other lanes, or at the thread's place in the grid. */
#include "tests/standin/sass/warp.h"

enum { VOTE_ALL, VOTE_ANY, VOTE_EQUAL };
enum { SHUFFLE_INDEX, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY };

static void vote(struct lane *lane)
{
    const struct warp *warp = lane->warp;
    EACH_LANE (number, warp->executing)
        lane->d |= (uint32_t)warp->lanes[number].p << number;
    bool all = lane->d == warp->executing, any = lane->d != 0;
    lane->x = FIELD(72, 2) == VOTE_ALL ? all : FIELD(72, 2) == VOTE_ANY ? any : all || !any;
}

static void decode_uniform_result(struct operation *operation)
{
    take_registers(operation, D, UR0, 16, 1);
}

static void decode_uniform_vote(struct operation *operation)
{
    decode_uniform_result(operation);
    take_registers(operation, X, UP0, 81, 1);
}

static void decode_shuffle(struct operation *operation)
{
    unsigned form = field(operation, 9, 3);
    take(operation, 53, 5);
    if (form == 4 || form == 7)
        take_immediate(operation, B, 53, 5);
    if (form == 2 || form == 7)
        take_immediate(operation, C, 40, 13);
}

static void shuffle(struct lane *lane)
{
    struct warp *warp = lane->warp;
    int own = lane->number, distance = lane->b % LANES, segment = (lane->c >> 8) % LANES;
    int first = own & segment, limit = first | (lane->c % LANES & ~segment);
    int sources[] = {first | (distance & ~segment), own - distance, own + distance, own ^ distance};
    int source = sources[FIELD(58, 2)];
    lane->x = FIELD(58, 2) == SHUFFLE_UP ? source >= limit : source <= limit;
    source = lane->x ? source : own;
    if ((warp->alive & lane->named & ~warp->active) >> source & 1)
        undefined(warp, "only lanes 0x%08x of a split warp reach SHFL together", warp->active);
    lane->d = warp->executing >> source & 1 ? warp->lanes[source].a : 0xcdcdcdcd;
}

static void decode_match(struct operation *operation)
{
    operation->arguments[A].words += field(operation, 73, 1);
}

static void match(struct lane *lane)
{
    EACH_LANE (number, lane->warp->executing)
        lane->d |= (uint32_t)(lane->warp->lanes[number].a == lane->a) << number;
    lane->x = lane->d == lane->warp->executing;
    lane->d = FLAG(79) || lane->x ? lane->d : 0;
}

static void reduce(struct lane *lane)
{
    int64_t total = FLAG(73) ? (int32_t)lane->a : (int64_t)lane->a;
    EACH_LANE (number, lane->warp->executing & ~(1U << lane->number)) {
        int64_t value = FLAG(73) ? (int32_t)lane->warp->lanes[number].a : (int64_t)lane->warp->lanes[number].a;
        int64_t totals[8] = {total & value,
                             total | value,
                             total ^ value,
                             total + value,
                             total < value ? total : value,
                             total > value ? total : value};
        total = totals[FIELD(78, 3)];
    }
    lane->d = total;
}

static void make_uniform(struct lane *lane)
{
    lane->d = lane->warp->lanes[__builtin_ctz(lane->warp->executing)].a;
    lane->x = lane->d != lane->a;
}

static void special_register(struct lane *lane)
{
    const struct running_block *block = lane->warp->block;
    const unsigned *extent = block->grid->threads;
    uint32_t thread = lane->warp->number * LANES + lane->number, own = 1U << lane->number;
    const uint64_t values[][2] = {
        {0x00, lane->number},
        {0x03, lane->warp->number << 8}, /* VIRTID */
        {0x21, thread % extent[0]},
        {0x22, thread / extent[0] % extent[1]},
        {0x23, thread / extent[0] / extent[1]},
        {0x25, block->index[0]},
        {0x26, block->index[1]},
        {0x27, block->index[2]},
        {0x2f, SHARED_WINDOW >> 32},
        {0x32, block->shared_size},
        {0x37, STACK_TOP - block->routine->stack_size},
        {0x38, own},
        {0x39, own - 1},
        {0x3a, own | (own - 1)},
        {0x3b, ~(own | (own - 1))},
        {0x3c, ~(own - 1)},
        {0x43, 0}, /* VIRTUALSMID */
        {0x50, lane->warp->hazards.cycle},
        {0x52, lane->warp->hazards.cycle},
        {0x88, 0}, /* the block's rank in its cluster */
        {0xff, 0},
    };
    for (size_t i = 0; i < CG_COUNT(values); i++) {
        if (values[i][0] == FIELD(72, 8)) {
            lane->d = values[i][1];
            return;
        }
    }
    unknown(lane);
}

static void decode_clock(struct operation *operation)
{
    operation->arguments[D].words += take(operation, 80, 1);
    if (operation->arguments[D].words == 1)
        operation->unit = ALU;
}

const struct opcode_row collective_rows[] = {
    {0x806, "VOTE", "dxp", VOTE, BITS(72, 2), vote, NULL},
    {0x886, "VOTEU", "p", UNIFORM_VOTE, BITS(72, 2), vote, decode_uniform_vote},
    {0x389, "SHFL", "dabcx", SHARED, BITS(58, 2), shuffle, decode_shuffle},
    {0x589, "SHFL", "dabx", SHARED, BITS(58, 2), shuffle, decode_shuffle},
    {0x989, "SHFL", "dacx", SHARED, BITS(58, 2), shuffle, decode_shuffle},
    {0xf89, "SHFL", "dax", SHARED, BITS(58, 2), shuffle, decode_shuffle},
    {0x3a1, "MATCH", "dax", OTHER, BIT(73) | BIT(79), match, decode_match},
    {0x3c4, "REDUX", "a", OTHER, BIT(73) | BITS(78, 3), reduce, decode_uniform_result},
    {0x2ca, "R2UR", "ax", TO_UNIFORM, 0, make_uniform, decode_uniform_result},
    {0x919, "S2R", "d", SPECIAL, BITS(72, 8), special_register, NULL},
    {0x9c3, "S2UR", "", SPECIAL, BITS(72, 8), special_register, decode_uniform_result},
    {0x805, "CS2R", "d", CLOCK, BITS(72, 8), special_register, decode_clock},
    {0},
};
