/* Sets up bank 0 and each block, and gives the warps turns. */
#include "tests/standin/sass/warp.h"

/* Instructions in a turn, so that a warp may spin on another. */
#define TURN_LENGTH 1024
#define SHARED_GRANULE 128U
#define JUNK_BYTE 0xcd

#define PUT(type, offset, value) memcpy(bank + (offset), &(type){value}, sizeof(type))

static uint8_t *make_bank0(const struct grid *grid)
{
    uint8_t *bank = new_bytes(FIRST_PARAMETER + grid->kernel->argument_size);
    memcpy(bank, grid->threads, sizeof grid->threads);
    memcpy(bank + sizeof grid->threads, grid->blocks, sizeof grid->blocks);
    PUT(uint64_t, 0x18, SHARED_WINDOW);
    PUT(uint64_t, 0x20, LOCAL_WINDOW);
    PUT(uint32_t, 0x28, STACK_TOP);
    PUT(uint32_t, 0x2c, grid->dynamic_shared_size);
    PUT(uint64_t, 0xd0, grid->instance.constants);
    PUT(uint32_t, 0x114, RESERVED_SHARED);
    PUT(uint64_t, 0x198, (uintptr_t)bank + FIRST_PARAMETER);
    PUT(uint64_t, 0x208, DESCRIPTOR);
    memcpy(bank + FIRST_PARAMETER, grid->arguments, grid->kernel->argument_size);
    return bank;
}

static void start_warp(struct running_block *block, unsigned number, unsigned threads, uint8_t *stacks)
{
    struct warp *warp = &block->warps[number];
    size_t stack_size = cg_round_up(block->routine->stack_size, sizeof(uint128));
    struct hazards hazards = {.pending = warp->hazards.pending, .capacity = warp->hazards.capacity};
    *warp = (struct warp){block,
                          number,
                          .address = CODE_BASE + block->routine->text->sh_offset,
                          .text = block->routine->text,
                          .alive = BITS(0, cg_min(threads, LANES)),
                          .hazards = hazards};
    memset(warp->uniform, JUNK_BYTE, sizeof warp->uniform);
    for (unsigned predicate = P0; predicate < ALL_REGISTERS; predicate++)
        warp->uniform[predicate] = predicate & 1;
    EACH_LANE (index, warp->alive) {
        struct lane *lane = &warp->lanes[index];
        *lane = (struct lane){warp,
                              .number = index,
                              .next = warp->address,
                              .group = warp->alive,
                              .named = UINT32_MAX,
                              .stack = stacks + (number * LANES + index + 1) * stack_size};
        memcpy(lane->registers, warp->uniform, sizeof lane->registers);
        memset(lane->stack - stack_size, JUNK_BYTE, stack_size);
    }
}

static void run_block(struct running_block *block)
{
    for (bool moved = true; moved && block->fault == CUDA_SUCCESS; moved |= open_barriers(block)) {
        moved = false;
        for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
            for (int i = 0; i < TURN_LENGTH && block->fault == CUDA_SUCCESS && (warp->active || choose_group(warp));
                 i++) {
                step(warp);
                moved = true;
            }
        }
    }
    for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++)
        if (warp->alive)
            undefined(warp, "the threads of a block wait for each other for ever");
}

CUresult cubin_run(const struct grid *grid)
{
    const struct routine *routine = grid->kernel->routine;
    unsigned threads = grid->threads[0] * grid->threads[1] * grid->threads[2];
    struct running_block block = {grid, routine, .warp_count = (threads + LANES - 1) / LANES,
                                  .bank0 = make_bank0(grid)};
    block.shared_size = cg_round_up(RESERVED_SHARED + routine->shared_size + grid->dynamic_shared_size, SHARED_GRANULE);
    block.shared = new_bytes(block.shared_size);
    block.warps = new_bytes(block.warp_count * sizeof *block.warps);
    uint8_t *stacks = new_bytes(threads * cg_round_up(routine->stack_size, sizeof(uint128)));
    uint64_t block_count = (uint64_t)grid->blocks[0] * grid->blocks[1] * grid->blocks[2];
    for (uint64_t number = 0; number < block_count && block.fault == CUDA_SUCCESS; number++) {
        for (uint64_t axis = 0, rest = number; axis < 3; rest /= grid->blocks[axis++])
            block.index[axis] = rest % grid->blocks[axis];
        memset(block.shared, JUNK_BYTE, block.shared_size);
        memset(block.barriers, 0, sizeof block.barriers);
        for (unsigned warp = 0; warp < block.warp_count; warp++)
            start_warp(&block, warp, threads - warp * LANES, stacks);
        run_block(&block);
    }
    for (unsigned warp = 0; warp < block.warp_count; warp++)
        free(block.warps[warp].hazards.pending);
    free(stacks);
    free(block.warps);
    free(block.shared);
    free(block.bank0);
    return block.fault;
}
