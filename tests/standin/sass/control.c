/* Branches, calls, waits and exits. */
#include "tests/standin/sass/warp.h"

#define BRANCH_OFFSET (BITS(16, 8) | BITS(34, 48))
#define NO_STACK BIT(86) /* NOINC and NODEC */
#define RETURN_ADDRESS 20
#define RETURN_VALUE 4

enum { BRANCH_ALWAYS, BRANCH_IF_DIVERGED = 2 };
enum { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_REDUCE };

static void jump(struct lane *lane, uint64_t target, bool relative)
{
    struct warp *warp = lane->warp;
    if (!lane->p)
        return;
    if (relative && code_at(warp->block, lane->next + target) != warp->text)
        undefined(warp, "a relative jump leaves its section");
    if (warp->hazards.reused_before)
        undefined(warp, "the reuse flag of the instruction before survives this jump");
    lane->next = relative ? lane->next + target : target;
}

static void jump_relative(struct lane *lane)
{
    jump(lane, lane->a + branch_offset(lane->operation), true);
}

static void decode_uniform_target(struct operation *operation)
{
    take_registers(operation, A, UR0, 24, 2);
}

/* BRA.DIV takes all lanes along if any is missing from the mask, or has a false guard. */
static void decode_branch(struct operation *operation)
{
    if (field(operation, 32, 2) == BRANCH_IF_DIVERGED) {
        operation->arguments[Q] = operation->arguments[G];
        operation->arguments[G] = (struct argument){REGISTERS, 1, .value = PT};
    }
    if (take(operation, USES_UNIFORM, 1)) {
        take_registers(operation, U, UR0, 24, 1);
        operation->arguments[U].negated = take(operation, 30, 1);
    }
}

static void branch(struct lane *lane)
{
    const struct argument *mask = &lane->operation->arguments[U];
    if (FIELD(32, 2) == BRANCH_IF_DIVERGED) {
        lane->named = mask->kind == ABSENT ? UINT32_MAX : mask->negated ? ~lane->u : lane->u;
        bool diverged = (lane->named & lane->warp->alive) != lane->warp->active;
        EACH_LANE (number, lane->warp->active)
            diverged |= !lane->warp->lanes[number].q;
        lane->p &= diverged;
    } else if (FIELD(32, 2) != BRANCH_ALWAYS) {
        unknown(lane);
    }
    jump_relative(lane);
}

/* Device printf prints nothing. */
static void call_absolute(struct lane *lane)
{
    uint64_t target = lane->a + branch_offset(lane->operation);
    if (lane->p && target == SYSTEM_ASSERT)
        fault(lane->warp, CUDA_ERROR_ASSERT);
    if (lane->p && target == SYSTEM_OTHER)
        undefined(lane->warp, "the interpreter lacks the function that is called");
    if (lane->p && target == SYSTEM_PRINTF) {
        memcpy(&target, &lane->registers[RETURN_ADDRESS], sizeof target);
        lane->registers[RETURN_VALUE] = 0;
    }
    jump(lane, target, false);
}

static void return_to(struct lane *lane)
{
    jump(lane, lane->a + branch_offset(lane->operation), !FLAG(85));
}

static void load_address(struct lane *lane)
{
    lane->d = lane->next + sign_extend(FIELD(24, 58), 58);
}

static void exit_thread(struct lane *lane)
{
    if (lane->p) {
        lane->state = EXITED;
        lane->warp->alive &= ~(1U << lane->number);
    }
}

static void trap(struct lane *lane)
{
    fault(lane->warp, CUDA_ERROR_LAUNCH_FAILED);
}

/* The group goes behind all others. */
static void yield(struct lane *lane)
{
    lane->turn = -++lane->warp->turns;
    lane->yields++;
}

static void start_convergence(struct lane *lane)
{
    lane->warp->convergence[FIELD(16, 4)] = lane->warp->executing;
}

static void leave_convergence(struct lane *lane)
{
    lane->warp->convergence[FIELD(16, 4)] &= ~((uint32_t)lane->p << lane->number);
}

static void await_convergence(struct lane *lane)
{
    lane->awaited = FIELD(16, 4);
    if (lane->p && lane->warp->convergence[lane->awaited] >> lane->number & 1)
        lane->state = AT_BSYNC;
}

static void save_convergence(struct lane *lane)
{
    uint32_t *lanes = &lane->warp->convergence[FIELD(24, 4)];
    lane->d = *lanes;
    if (FLAG(84) && lane->warp->executing >> lane->number == 1)
        *lanes = 0;
}

static void restore_convergence(struct lane *lane)
{
    lane->warp->convergence[FIELD(24, 4)] = lane->b;
}

/* With EXCLUSIVE or COLLECTIVE, lanes that name different masks go on apart. */
static void await_lanes(struct lane *lane)
{
    if (!lane->p)
        return;
    lane->awaited = lane->named = lane->operation->arguments[A].kind == ABSENT ? UINT32_MAX : lane->a;
    lane->only_named = FIELD(85, 2);
    lane->state = AT_WARPSYNC;
    if (!(lane->named >> lane->number & 1))
        undefined(lane->warp, "lane %u isn't in the mask of its WARPSYNC", lane->number);
}

static void end_collective(struct lane *lane)
{
    lane->only_named = false;
}

static void await_barrier(struct lane *lane)
{
    bool number_is_fixed = FLAG(11), count_is_fixed = FLAG(10);
    lane->awaited = number_is_fixed ? FIELD(54, 4) : lane->b % BARRIERS;
    struct barrier *barrier = &lane->warp->block->barriers[lane->awaited];
    if (number_is_fixed)
        barrier->expected = FLAG(9) ? FIELD(42, 12) : lane->b;
    else
        barrier->expected = count_is_fixed ? FIELD(42, 12) : lane->b >> 16;
    barrier->reduction = FIELD(74, 2);
    barrier->votes += lane->p;
    barrier->voters++;
    if (FIELD(77, 2) > BARRIER_REDUCE)
        unknown(lane);
    else if (FIELD(77, 2) != BARRIER_ARRIVE)
        lane->state = AT_BARRIER;
    else if (lane->number == (unsigned)__builtin_ctz(lane->warp->alive))
        barrier->arrived += LANES;
}

static void decode_barrier(struct operation *operation)
{
    if (field(operation, 77, 2) == BARRIER_REDUCE)
        take_registers(operation, P, P0, 87, 1);
}

static void barrier_result(struct lane *lane)
{
    lane->d = lane->warp->barrier_result;
    lane->x = lane->d != 0;
}

static void nothing(struct lane *lane)
{
}

#define BARRIER_FIELDS (BITS(42, 16) | BITS(74, 2) | BITS(77, 2) | BIT(80))

const struct opcode_row control_rows[] = {
    {0x947, "BRA", "p", BRANCH, BRANCH_OFFSET | BITS(32, 2), branch, decode_branch},
    {0x949, "BRX", "Ap", BRANCH, BRANCH_OFFSET, jump_relative, NULL},
    {0x958, "BRXU", "p", BRANCH, BRANCH_OFFSET | BIT(USES_UNIFORM), jump_relative, decode_uniform_target},
    {OPCODE_CALL, "CALL.REL", "p", BRANCH, BRANCH_OFFSET | NO_STACK, jump_relative, NULL},
    {OPCODE_CALL_BY_REGISTER, "CALL.REL", "Ap", BRANCH, BRANCH_OFFSET | NO_STACK, jump_relative, NULL},
    {0x943, "CALL.ABS", "p", BRANCH, BRANCH_OFFSET | NO_STACK, call_absolute, NULL},
    {0x343, "CALL.ABS", "Ap", BRANCH, BRANCH_OFFSET | NO_STACK, call_absolute, NULL},
    {0x950, "RET", "Ap", BRANCH, BRANCH_OFFSET | NO_STACK | BIT(85), return_to, NULL},
    {0x94e, "LEPC", "D", CLOCK, BITS(24, 58), load_address, NULL},
    {OPCODE_EXIT, "EXIT", "p", BRANCH, 0, exit_thread, NULL},
    {0x95c, "BPT", "", BRANCH, BITS(34, 3) | BITS(84, 2), trap, NULL},
    {0x946, "YIELD", "p", BRANCH, 0, yield, NULL},
    {0x95d, "NANOSLEEP", "p", BRANCH, BITS(32, 32), yield, NULL},
    {0x35d, "NANOSLEEP", "bp", BRANCH, 0, yield, NULL},
    {0x945, "BSSY", "p", BRANCH, BITS(16, 4) | BITS(34, 30), start_convergence, NULL},
    {0x942, "BREAK", "p", BRANCH, BITS(16, 4), leave_convergence, NULL},
    {0x941, "BSYNC", "p", BRANCH, BITS(16, 4), await_convergence, NULL},
    {0x355, "BMOV", "d", OTHER, BITS(24, 4) | BIT(84), save_convergence, NULL},
    {0x356, "BMOV", "b", OTHER, BITS(24, 4), restore_convergence, NULL},
    {0x948, "WARPSYNC", "p", BRANCH, BRANCH_OFFSET | BIT(86), await_lanes, NULL},
    {0x348, "WARPSYNC", "ap", BRANCH, BRANCH_OFFSET | BITS(85, 2), await_lanes, NULL},
    {0x91b, "ENDCOLLECTIVE", "p", BRANCH, 0, end_collective, NULL},
    {0xb1d, "BAR", "", BRANCH, BARRIER_FIELDS, await_barrier, decode_barrier},
    {0x31d, "BAR", "b", BRANCH, BARRIER_FIELDS, await_barrier, decode_barrier},
    {0x51d, "BAR", "b", BRANCH, BARRIER_FIELDS, await_barrier, decode_barrier},
    {0x91d, "BAR", "b", BRANCH, BARRIER_FIELDS, await_barrier, decode_barrier},
    {0x31c, "B2R", "dx", OTHER, BIT(78), barrier_result, NULL},
    {0x918, "NOP", "", ALU, 0, nothing, NULL},
    {OPCODE_DEPBAR, "DEPBAR", "", ALU, BITS(32, 16), nothing, NULL},
    {0x9af, "LDGDEPBAR", "", GLOBAL, 0, nothing, NULL},
    {0x9ab, "ERRBAR", "", OTHER, 0, nothing, NULL},
    {0x5ab, "CGAERRBAR", "", OTHER, 0, nothing, NULL},
    {0x98f, "CCTL", "A", GLOBAL, BITS(32, 32) | BIT(72) | BITS(87, 4), nothing, NULL},
    {0},
};
