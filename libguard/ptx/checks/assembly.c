/* Works around the limits and bugs of ptxas that our added code would run into. All were seen with version 13.0. */
#include "libguard/ptx/checks/assembly.h"
#include "libguard/instrument/registers.h"
#include "libguard/ptx/analysis/call_graph.h"
#include "libguard/ptx/analysis/dead_loops.h"

#include <string.h>

/* A kernel with this many registers can be launched with any block size, up to 1,024 threads. */
#define ALWAYS_LAUNCHABLE_REGISTERS 64U
#define MAX_REGISTERS_FOR_ABI 40U
#define MIN_REGISTERS_FOR_CALL 128 /* after setmaxnreg */
#define MANY_CHECKPOINTS 64U
#define SMALL_SHARE_IN_LOOPS 20U /* one instruction in this many */

/*
 * With a call where warps have given up registers, ptxas ignores setmaxnreg, or fails, or never finishes.
 *
 * Calls by the ABI avoid a bug (see enum ptx_calling) that hits kernels with few registers. They need frequency
 * pragmas, or their spills land in the kernel's loops. Code for the linker uses the ABI anyway, and there a function
 * whose address is taken would escape the kernel's register cap.
 */
enum ptx_calling ptx_choose_calling(const struct ptx_function *function, unsigned registers)
{
    const struct cg_ptx_settings *settings = function->job->settings;
    if ((function->definition->reached_from & FROM_SETMAXNREG) && !function->module->is_debug)
        return CALLING_INLINE;
    if (!function->module->takes_frequencies || settings->relocatable)
        return CALLING_JOINT;
    return registers && registers <= MAX_REGISTERS_FOR_ABI ? CALLING_ABI : CALLING_JOINT;
}

enum register_change { CHANGE_NONE, CHANGE_TO_MANY, CHANGE_TO_FEW };

static enum register_change change_in(const struct ptx_function *function, const struct ptx_block *block)
{
    enum register_change change = CHANGE_NONE;
    for (uint32_t i = block->first; i <= block->last; i++) {
        const struct ptx_instruction *instruction = &function->instructions.items[i];
        if (strncmp(instruction->opcode->mnemonic, "setmaxnreg", strlen("setmaxnreg")) != 0)
            continue;
        if (instruction->guard || !instruction->operand_count ||
            instruction->operands[0].integer < MIN_REGISTERS_FOR_CALL)
            return CHANGE_TO_FEW;
        change = CHANGE_TO_MANY;
    }
    return change;
}

/* Inline checks are slow to assemble and spread the hot code out, so they are kept to the blocks that need them. */
const bool *ptx_find_inline_blocks(const struct ptx_function *function)
{
    const struct ptx_block *blocks = function->blocks.items;
    bool *is_inline = ptx_new(function->arena, bool, function->blocks.count);
    bool can_call =
        function->definition->is_kernel && !function->definition->has_call && !function->job->settings->relocatable;
    ptx_indices pending = {0};
    for (uint32_t b = 0; b < function->blocks.count; b++) {
        is_inline[b] = b == 0 || !can_call || change_in(function, &blocks[b]) == CHANGE_TO_FEW;
        if (is_inline[b])
            ptx_push(function->arena, &pending, b);
    }
    while (pending.count) {
        const struct ptx_block *block = &blocks[pending.items[--pending.count]];
        if (change_in(function, block) == CHANGE_TO_MANY)
            continue;
        for (uint32_t i = 0; i < block->successors.count; i++) {
            if (!is_inline[block->successors.items[i]])
                ptx_push(function->arena, &pending, block->successors.items[i]);
            is_inline[block->successors.items[i]] = true;
        }
    }
    return is_inline;
}

unsigned ptx_register_cap(const struct ptx_definition *kernel, unsigned registers, unsigned arch)
{
    /* setmaxnreg shares out a register count that the kernel has stated, so that count must stay. */
    if (kernel->has_setmaxnreg)
        return 0;
    if (!registers)
        return kernel->max_registers || kernel->max_threads[0] ? 0 : ALWAYS_LAUNCHABLE_REGISTERS;
    unsigned cap = cg_register_limit(registers, arch);
    return kernel->max_registers && kernel->max_registers <= cap ? 0 : cap;
}

static bool has_wgmma(const struct ptx_function *function)
{
    for (uint32_t i = 0; i < function->instructions.count; i++)
        if (function->instructions.items[i].opcode->operation == OP_WGMMA)
            return true;
    return false;
}

static bool is_mostly_straight(const struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    uint32_t checkpoints = 0, in_loops = 0;
    for (uint32_t b = 0; b < function->blocks.count; b++) {
        const struct ptx_block *block = &function->blocks.items[b];
        checkpoints += checks->checkpoints[b].count;
        in_loops += block->loop == PTX_NONE ? 0 : block->last - block->first + 1;
    }
    return checkpoints >= MANY_CHECKPOINTS && in_loops < function->instructions.count / SMALL_SHARE_IN_LOOPS;
}

/*
 * Frequency pragmas keep ptxas from spilling in loops, but they do harm in these places:
 *
 *   a device function     ptxas may take the stack pointer from a uniform register that it never set
 *   an unreachable loop   it may crash
 *   wgmma                 it waits for each wgmma before it starts the next
 *   setmaxnreg            it takes twice as long, or for ever
 *   mostly straight code  it takes a fifth longer, and there is little to gain
 */
bool ptx_wants_frequencies(const struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    return function->module->takes_frequencies && function->definition->is_kernel &&
           checks->calling != CALLING_INLINE && !has_wgmma(function) && !is_mostly_straight(checks) &&
           !ptx_may_have_dead_loop(function);
}
