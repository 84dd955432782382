/* Lays out a block's shared memory, and gives its threads turns. */
#include "tests/standin/interpreter/machine.h"

#include <string.h>

/* Instructions in a turn, so that a thread may spin on another. */
#define TURN_LENGTH 4096
#define SHARED_GRANULE 128U
#define DYNAMIC_SHARED_ALIGNMENT 16U

struct shared_layout {
    struct cg_map visited;
    uint64_t *addresses, end;
};

static void lay_out_references(struct shared_layout *layout, const struct function *function)
{
    for (size_t i = 0; i < function->references.count; i++) {
        const struct symbol *symbol = function->references.items[i];
        if (cg_map_get(&layout->visited, (uintptr_t)symbol))
            continue;
        MUST(cg_map_put(&layout->visited, (uintptr_t)symbol, layout));
        if (symbol->function) {
            lay_out_references(layout, symbol->function);
        } else if (symbol->size > 0) {
            layout->addresses[symbol->place] = cg_round_up(layout->end, symbol->alignment);
            layout->end = layout->addresses[symbol->place] + symbol->size;
        }
    }
}

/* The variables that the kernel can reach follow one another, and all others stand at the dynamic part. */
static struct shared_layout lay_out_shared(const struct program *program, const struct function *kernel)
{
    struct shared_layout layout = {.addresses = new_bytes(program->shared_count * sizeof(uint64_t)),
                                   .end = SHARED_BASE};
    lay_out_references(&layout, kernel);
    cg_map_free(&layout.visited);
    for (size_t i = 0; i < program->shared_count; i++)
        if (!layout.addresses[i])
            layout.addresses[i] = cg_round_up(layout.end, DYNAMIC_SHARED_ALIGNMENT);
    return layout;
}

uint64_t static_shared_size(const struct program *program, const struct function *kernel)
{
    struct shared_layout layout = lay_out_shared(program, kernel);
    free(layout.addresses);
    return layout.end - SHARED_BASE;
}

static void compute(struct thread *thread, const struct instruction *instruction)
{
    uint64_t values[5] = {0};
    for (unsigned i = 1; i < cg_min(instruction->operand_count, CG_COUNT(values)); i++)
        values[i] = extend(read_operand(thread, &instruction->operands[i]), instruction->source_type);
    struct sources in = {instruction, instruction->source_type, values[1], values[2], values[3], values[4]};
    write_operand(thread, instruction->operands, instruction->opcode->compute(&in));
}

static void take_turn(struct thread *thread)
{
    for (int step = 0; step < TURN_LENGTH && thread->state == THREAD_RUNNING; step++) {
        if (thread->frame.next == thread->frame.function->code.count) {
            leave_function(thread, NULL);
            continue;
        }
        const struct instruction *instruction = &thread->frame.function->code.items[thread->frame.next++];
        if (instruction->guard && !read_operand(thread, instruction->guard))
            continue;
        if (!instruction->opcode)
            raise_unsupported(thread, instruction);
        else if (instruction->opcode->execute)
            instruction->opcode->execute(thread, instruction);
        else
            compute(thread, instruction);
    }
}

/* False if the warp can do no more until a barrier opens. */
static bool run_warp(struct thread *warp, unsigned size)
{
    bool running = false;
    for (unsigned lane = 0; lane < size && warp->block->fault == CUDA_SUCCESS; lane++) {
        take_turn(&warp[lane]);
        running |= warp[lane].state == THREAD_RUNNING;
    }
    return finish_warp_steps(warp, size) || running;
}

static void split_index(unsigned index[3], uint64_t number, const unsigned extent[3])
{
    for (int axis = 0; axis < 3; number /= extent[axis++])
        index[axis] = (unsigned)(number % extent[axis]);
}

static void start_thread(struct block_state *block, unsigned number)
{
    struct thread *thread = &block->threads[number];
    thread->block = block;
    thread->number = number;
    thread->state = THREAD_RUNNING;
    split_index(thread->index, number, block->grid->threads);
    thread->callers.count = thread->registers.count = 0;
    if (!thread->stack.items)
        MUST(cg_vector_reserve(&thread->stack, STACK_SLACK));
    thread->stack.count = STACK_SLACK;
    enter_function(thread, block->grid->kernel);
}

static void run_block(struct block_state *block)
{
    memset(block->shared, JUNK_BYTE, block->shared_end);
    for (unsigned number = 0; number < block->thread_count; number++)
        start_thread(block, number);
    for (bool moved = true; moved && block->fault == CUDA_SUCCESS; moved = moved || finish_barriers(block)) {
        moved = false;
        for (unsigned first = 0; first < block->thread_count; first += WARP_SIZE)
            moved |= run_warp(&block->threads[first], (unsigned)cg_min(WARP_SIZE, block->thread_count - first));
    }
    for (unsigned number = 0; number < block->thread_count && block->fault == CUDA_SUCCESS; number++) {
        if (block->threads[number].state != THREAD_EXITED) {
            complain("the threads of a block wait for each other for ever");
            block->fault = CUDA_ERROR_LAUNCH_TIMEOUT;
        }
    }
}

CUresult grid_run(const struct grid *grid)
{
    struct shared_layout layout = lay_out_shared(grid->instance.program, grid->kernel);
    struct block_state block = {.grid = grid, .shared_addresses = layout.addresses};
    block.thread_count = grid->threads[0] * grid->threads[1] * grid->threads[2];
    block.threads = new_bytes(block.thread_count * sizeof *block.threads);
    block.shared_size = cg_round_up(layout.end, DYNAMIC_SHARED_ALIGNMENT) + grid->dynamic_shared_size - SHARED_BASE;
    block.shared_end = cg_round_up(SHARED_BASE + block.shared_size, SHARED_GRANULE);
    block.shared = new_bytes(block.shared_end);
    uint64_t block_count = (uint64_t)grid->blocks[0] * grid->blocks[1] * grid->blocks[2];
    for (uint64_t number = 0; number < block_count && block.fault == CUDA_SUCCESS; number++) {
        split_index(block.index, number, grid->blocks);
        run_block(&block);
    }
    for (unsigned number = 0; number < block.thread_count; number++) {
        cg_vector_free(&block.threads[number].callers);
        cg_vector_free(&block.threads[number].registers);
        cg_vector_free(&block.threads[number].stack);
    }
    free(block.threads);
    free(block.shared);
    free(block.shared_addresses);
    return block.fault;
}
