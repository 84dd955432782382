#include "libguard/core/calls/controls.h"

#include "libguard/core/calls/runtime.h"
#include "libguard/core/findings/waits.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/registry.h"

#include <string.h>

void cg_runtime_sweep_now(void)
{
    if (!cg_runtime_active())
        return;
    CG_LOCK_BLOCK();
    cg_sync_all_fully(UINT64_MAX);
}

static void change_pauses(int change)
{
    if (cg_runtime_is_over())
        return;
    cg_runtime_sweep_now();
    CG_LOCK_BLOCK();
    if (change > 0 || cg_core.pauses)
        cg_core.pauses += (unsigned)change;
}

void cg_runtime_pause(void)
{
    change_pauses(1);
}

void cg_runtime_resume(void)
{
    change_pauses(-1);
}

bool cg_runtime_name_buffer(uint64_t address, const char *name)
{
    CG_LOCK_BLOCK();
    struct cg_block *block = cg_block_at(address);
    bool is_live = block && !block->died && address - block->start <= block->size;
    if (is_live) {
        free(block->name);
        block->name = name ? strdup(name) : NULL;
    }
    return is_live;
}

void cg_runtime_note_opaque_pool(const char *description)
{
    if (cg_runtime_is_over())
        return;
    CG_LOCK_BLOCK();
    cg_coverage_note_opaque_pool(description);
}
