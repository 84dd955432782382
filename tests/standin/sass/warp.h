/* The state of a running block, for the files that implement instructions. */
#pragma once

#include "tests/standin/sass/operation.h"

#define LANES 32U
#define SCOREBOARDS 6
#define BARRIERS 16
#define STACK_TOP 0xfffdc0U
/* Far from anything that the host maps. */
#define SHARED_WINDOW 0x320000000000ULL
#define LOCAL_WINDOW 0x330001000000ULL
#define WINDOW_SIZE 0x1000000U
/* What the driver leaves in bank 0 for desc[UR]. */
#define DESCRIPTOR 0x0de5c0000de5c000ULL

#define EACH_LANE(number, mask) \
    for (uint32_t left_ = (mask), number = 0; left_ && (number = __builtin_ctz(left_), true); left_ &= left_ - 1)

enum lane_state { RUNNING, AT_BSYNC, AT_WARPSYNC, AT_BARRIER, EXITED };

/* A thread. */
struct lane {
    struct warp *warp;
    uint8_t *stack; /* its top */
    uint64_t next;  /* instruction */
    int64_t turn;   /* the group with the highest runs first */
    unsigned number;
    enum lane_state state;
    uint32_t awaited; /* a barrier's number, or the lanes of a WARPSYNC */
    uint32_t group;   /* the lanes that it runs in step with */
    unsigned yields;  /* since it last waited */
    uint32_t named;   /* the lanes that the code last asked to have with it */
    bool only_named;  /* and no others */
    /* The values of the arguments of the instruction under way. */
    bool p, q, r, x, y;
    uint128 b, d;
    uint64_t a, c, u;
    const struct operation *operation;
    /* With the uniform ones as they would be if no other group wrote to them. */
    uint32_t registers[ALL_REGISTERS];
};

/* A write that may not have landed, or a read that may not have happened. */
struct pending {
    const char *name; /* of the instruction */
    uint64_t cycle;
    uint32_t place, lanes;
    uint16_t number;
    uint8_t unit;
    bool is_write;
    /* For each scoreboard, which of its counts stands for this. 0 if none does. */
    uint32_t counts[SCOREBOARDS];
};

struct hazards {
    uint64_t cycle, counted_at[SCOREBOARDS];
    uint32_t counts[SCOREBOARDS];
    bool reuses, reused_before; /* this instruction, and the one before it, has a reuse flag */
    struct pending *pending;
    size_t count, capacity;
};

struct warp {
    struct running_block *block;
    unsigned number;
    uint64_t address; /* of the instruction under way */
    const Elf64_Shdr *text;
    int64_t turns;
    uint32_t alive, active, executing; /* executing lanes are the active ones whose guard is true */
    uint32_t convergence[BARRIERS];
    uint32_t uniform[ALL_REGISTERS];
    uint32_t barrier_result;
    bool has_arrived;
    struct hazards hazards;
    struct lane lanes[LANES];
};

struct barrier {
    unsigned arrived, expected; /* threads, in whole warps; 0 expects all */
    unsigned votes, voters, reduction;
};

struct running_block {
    const struct grid *grid;
    const struct routine *routine;
    unsigned index[3], warp_count;
    struct warp *warps;
    uint8_t *bank0, *shared;
    uint64_t shared_size;
    struct barrier barriers[BARRIERS];
    CUresult fault;
};

#define FIELD(first, count) field(lane->operation, first, count)
#define FLAG(number) (FIELD(number, 1) != 0)

static inline uint32_t place_in_section(const struct warp *warp)
{
    return warp->address - CODE_BASE - warp->text->sh_offset;
}

/* The section of code that holds the address, or NULL. */
const Elf64_Shdr *code_at(const struct running_block *block, uint64_t address);
void fault(struct warp *warp, CUresult error);
/* Complains about the instruction under way, and ends the kernel. */
void undefined(struct warp *warp, const char *format, ...) __attribute__((format(printf, 2, 3)));
void unknown(struct lane *lane);
/* The result lasts until the next call. */
const char *register_name(unsigned number);

/* Runs one instruction of the active lanes. */
void step(struct warp *warp);
/* Before the instruction runs. */
void check_hazards(struct warp *warp, const struct operation *operation);
/* Splits lanes into groups by where they are. */
void regroup(struct warp *warp, uint32_t lanes);
/* Lets waiting lanes go on, and picks the active ones. False if none can run. */
bool choose_group(struct warp *warp);
bool open_barriers(struct running_block *block);

uint128 read_constant(const struct running_block *block, unsigned bank, uint32_t offset, unsigned size);
/* Joins a comparison with p by AND, OR or XOR, for x, and its opposite for y. */
void set_predicates(struct lane *lane, bool result);
/* As atomics do, for floats of 4 or 8 bytes. */
uint64_t add_floats(uint64_t a, uint64_t b, unsigned size);
