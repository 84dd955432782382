#include "libguard/core/heap/foreign.h"

#include "libguard/core/findings/bad_frees.h"
#include "libguard/core/findings/pinned_guards.h"
#include "libguard/core/findings/records.h"
#include "libguard/core/findings/symbol_copies.h"
#include "libguard/core/heap/blocks.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/mirror/table.h"
#include "libguard/core/mirror/textures.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"

#include <string.h>

static struct cg_map registered_sizes; /* by address */
static struct cg_map modules_with_globals;

static struct cg_block *new_block(enum cg_block_kind kind, uint64_t address, uint64_t size, cg_stack_id stack)
{
    return size ? cg_block_new(kind, cg_placement_exact(address, size), cg_context_current(), stack) : NULL;
}

void cg_foreign_add(enum cg_block_kind kind, uint64_t address, uint64_t size)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_placement placement = cg_placement_exact(address, size);
    placement.high = cg_round_up(placement.high, CG_GRANULE);
    struct cg_block *block = size ? cg_block_new(kind, placement, cg_context_current(), stack) : NULL;
    if (block)
        cg_block_add(block);
}

/* The guards of any pieces are read a last time before the memory goes. */
static void retire_pieces_and_wait(uint64_t start, uint64_t end)
{
    if (cg_pieces_verify_and_retire(start, end))
        for (struct cg_context *context = cg_contexts; context; context = context->next)
            cg_own_stream_wait(context);
}

void cg_foreign_remove(enum cg_block_kind kind, uint64_t address)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_block *block = cg_allocation_at(address);
    if (block && block->kind == kind && block->start == address && block->pool.has_had_pieces) {
        retire_pieces_and_wait(block->low, block->high);
        block = cg_allocation_at(address);
    }
    if (block && block->kind == kind && block->start == address) {
        cg_pinned_guard_check(block);
        block->freed_stack = stack;
        cg_block_retire(block);
    }
}

void cg_foreign_free_refused(const char *api, uint64_t address)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    const struct cg_block *block = cg_allocation_at(address);
    struct cg_buffer buffer = block ? cg_block_buffer(block) : cg_past_buffer(cg_history_holding(address));
    cg_report_bad_free(api, address, stack, buffer);
}

/* Moves a registered block's edges, and leaves its pieces alone. */
static void resize(struct cg_block *block, uint64_t start, uint64_t end)
{
    cg_tables_note_change(cg_min(block->low, start), cg_max(block->high, end), NULL);
    cg_registry_remove(block);
    cg_block_place(block, cg_placement_exact(start, end - start));
    cg_registry_insert(block);
}

static struct cg_block *if_kind(struct cg_block *block, enum cg_block_kind kind)
{
    return block && block->kind == kind ? block : NULL;
}

static void absorb(struct cg_block *block, struct cg_block *neighbour)
{
    if (!neighbour)
        return;
    block->pool.has_had_pieces |= neighbour->pool.has_had_pieces;
    block->pool.is_packed |= neighbour->pool.is_packed;
    block->pool.refuses_packed |= neighbour->pool.refuses_packed;
    block->pool.replayed |= neighbour->pool.replayed;
    block->pool.has_lost_object |= neighbour->pool.has_lost_object;
    block->stack = neighbour->stack;
    cg_registry_remove(neighbour);
    resize(block, cg_min(block->low, neighbour->low), cg_max(block->high, neighbour->high));
    cg_block_destroy(neighbour);
}

static void join(enum cg_block_kind kind, uint64_t address, uint64_t size, cg_stack_id stack)
{
    struct cg_block *block = new_block(kind, address, size, stack);
    if (!block) {
        /* Out of memory. The neighbours are forgotten, or an access that runs on into this range would be reported. */
        for (size_t side = 0; side < 2; side++)
            if ((block = if_kind(cg_allocation_at(side ? address + size : address - 1), kind)))
                cg_block_retire(block);
        return;
    }
    cg_block_add(block);
    absorb(block, if_kind(cg_allocation_at(block->high), kind));
    absorb(block, if_kind(cg_allocation_at(block->low - 1), kind));
}

static void cut(enum cg_block_kind kind, uint64_t start, uint64_t end, cg_stack_id stack)
{
    retire_pieces_and_wait(start, end);
    for (struct cg_block *block; (block = if_kind(cg_allocation_from(start), kind)) && block->low < end;) {
        uint64_t low = block->low, high = block->high;
        if (low >= start && high <= end) {
            block->freed_stack = stack;
            cg_block_retire(block);
            continue;
        }
        resize(block, low < start ? low : end, low < start ? start : high);
        struct cg_block *upper = low < start && high > end ? new_block(kind, end, high - end, block->stack) : NULL;
        if (upper) {
            upper->pool = block->pool;
            cg_block_add(upper);
        }
    }
}

void cg_foreign_map(uint64_t address, uint64_t size)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    join(CG_BLOCK_MAPPING, address, size, stack);
}

void cg_foreign_unmap(uint64_t address, uint64_t size)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    cut(CG_BLOCK_MAPPING, address, address + size, stack);
}

void cg_foreign_register(uint64_t address, uint64_t size)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    if (cg_map_put(&registered_sizes, address, (void *)(uintptr_t)size))
        join(CG_BLOCK_REGISTERED, address, size, stack);
}

void cg_foreign_unregister(uint64_t address)
{
    CG_LOCK_BLOCK();
    uint64_t size = (uintptr_t)cg_map_remove(&registered_sizes, address);
    if (size)
        cut(CG_BLOCK_REGISTERED, address, address + size, 0);
}

void cg_texture_created(CUtexObject handle, uint64_t address)
{
    CG_LOCK_BLOCK();
    struct cg_context *context = cg_context_current();
    struct cg_block *block = cg_allocation_at(address);
    if (!context || !handle)
        return;
    /* A record that is waiting may be about the texture that had this handle before. */
    cg_records_read(context);
    cg_texture_bind(context, handle, block && block->context == context && cg_kind_is_ours(block->kind) ? block : NULL);
}

static void add_global(const void *handle, const char *name, uint64_t address, uint64_t size)
{
    const struct cg_block *known = cg_allocation_from(address);
    struct cg_block *block = NULL;
    if ((!known || known->low >= address + size) &&
        cg_map_put(&modules_with_globals, (uintptr_t)handle, (void *)handle))
        block = new_block(CG_BLOCK_MODULE, address, size, 0);
    if (block) {
        block->global_module = handle;
        block->name = cg_demangle(name);
        if (!block->name)
            block->name = strdup(name);
        cg_block_add(block);
    }
}

void cg_foreign_add_global(const void *handle, const char *name, uint64_t address, uint64_t size)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    cg_symbol_looked_up(address, stack);
    add_global(handle, name, address, size);
}

void cg_foreign_add_variables(struct cg_context *context, const struct cg_module *module)
{
    for (size_t index = 0; index < cg_module_unit_count(module); index++) {
        const struct cg_unit *unit = cg_module_unit(module, index);
        for (char *const *name = unit->variables; name < unit->variables + unit->variable_count; name++) {
            CUdeviceptr address;
            size_t size;
            CG_IN_CONTEXT(context);
            if (cg_module_variable(module, *name, &address, &size) == CUDA_SUCCESS)
                add_global(cg_module_handle(module), *name, address, size);
        }
    }
}

void cg_foreign_forget_globals(const void *handle)
{
    CG_LOCK_BLOCK();
    if (cg_map_remove(&modules_with_globals, (uintptr_t)handle)) {
        for (struct cg_block *block = cg_allocation_from(0), *next; block; block = next) {
            next = cg_allocation_from(block->high);
            if (block->kind == CG_BLOCK_MODULE && block->global_module == handle)
                cg_block_abandon(block);
        }
    }
}
