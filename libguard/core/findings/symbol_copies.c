#include "libguard/core/findings/symbol_copies.h"

#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"

#include <string.h>

/* The runtime looks a variable up twice for a copy. Fewer lookups aren't worth symbolising a stack for. */
#define LOOKUPS_IN_A_COPY 2U

static CG_THREAD_LOCAL struct {
    uint64_t address;
    cg_stack_id stack;
    unsigned count;
} lookups;

static void report_if_copying(const struct cg_block *variable, cg_stack_id stack)
{
    static const struct {
        const char *api;
        enum cg_access access;
    } copies[] = {{"cudaMemcpyToSymbol", CG_ACCESS_WRITE}, {"cudaMemcpyFromSymbol", CG_ACCESS_READ}};
    struct cg_frames frames = cg_stack_frames(stack);
    for (size_t depth = 0; depth < frames.count && frames.items[depth].runtime; depth++) {
        const char *function = frames.items[depth].function;
        for (size_t index = 0; function && index < CG_COUNT(copies); index++) {
            if (strncmp(function, copies[index].api, strlen(copies[index].api)) != 0)
                continue;
            cg_submit(&(struct cg_finding){
                .kind = CG_KIND_OUT_OF_BOUNDS,
                .detector = CG_DETECTOR_API,
                .access = copies[index].access,
                .space = CG_SPACE_GLOBAL,
                .device = variable->device,
                .api = copies[index].api,
                .stack = stack,
                .allocation = cg_block_buffer(variable),
                .note =
                    "The runtime refused this copy: it passes the end of the variable, or its direction is wrong."});
            return;
        }
    }
}

void cg_symbol_lookups_end(const struct cg_span *spans, size_t count)
{
    if (!lookups.count)
        return;
    const struct cg_block *variable = lookups.count >= LOOKUPS_IN_A_COPY ? cg_allocation_at(lookups.address) : NULL;
    lookups.count = 0;
    if (!variable || variable->kind != CG_BLOCK_MODULE)
        return;
    for (size_t index = 0; index < count; index++)
        if (spans[index].address - variable->start < variable->size)
            return;
    report_if_copying(variable, lookups.stack);
}

void cg_symbol_looked_up(uint64_t address, cg_stack_id stack)
{
    if (address != lookups.address)
        cg_symbol_lookups_end(NULL, 0);
    lookups.address = address;
    lookups.stack = stack;
    lookups.count++;
}
