#include "libguard/core/shortcuts.h"

#include "libguard/core/batch.h"
#include "libguard/core/core.h"
#include "libguard/core/launch_log.h"
#include "libguard/core/registry.h"
#include "libguard/core/upkeep.h"

#include <string.h>

/* One module's in one context. */
struct cg_shortcut_set {
    const struct cg_module *module;
    uint64_t address; /* of its slots on the device; 0 if there are none to write to */
    struct cg_shortcut slots[CG_SHORTCUT_SLOTS];
    uint64_t changed_slots; /* a bit for each */
    struct cg_shortcut_set *next_changed;
};

static_assert(CG_SHORTCUT_SLOTS <= 64, "changed_slots has a bit for each");

static uint64_t find_on_device(struct cg_context *context, const struct cg_module *module)
{
    uint64_t found = 0;
    struct cg_visit visit = cg_visit_begin(context);
    /* Such a module has one unit for each kind of GPU, and not all of them may have had room for slots. */
    for (size_t index = 0; !found && index < cg_module_unit_count(module); index++) {
        CUdeviceptr state;
        size_t size;
        if (cg_module_state_address(module, index, &state, &size) == CUDA_SUCCESS &&
            size >= sizeof(struct cg_module_state) + sizeof(struct cg_shortcut[CG_SHORTCUT_SLOTS]))
            found = state + sizeof(struct cg_module_state);
    }
    cg_visit_end(visit);
    return found;
}

static struct cg_shortcut_set *set_of(struct cg_context *context, const struct cg_module *module)
{
    struct cg_shortcut_set *set = cg_map_get(&context->shortcuts.sets, (uintptr_t)module);
    if (set)
        return set;
    set = calloc(1, sizeof *set);
    if (!set || !cg_map_put(&context->shortcuts.sets, (uintptr_t)module, set)) {
        free(set);
        return NULL;
    }
    set->module = module;
    set->address = find_on_device(context, module);
    return set;
}

static void write_slot(struct cg_context *context, struct cg_shortcut_set *set, uint32_t slot,
                       struct cg_shortcut shortcut)
{
    context->shortcuts.must_be_awaited |= set->slots[slot].root != 0;
    set->slots[slot] = shortcut;
    if (!set->changed_slots) {
        set->next_changed = context->shortcuts.changed;
        context->shortcuts.changed = set;
    }
    set->changed_slots |= 1ULL << slot;
    context->has_backlog = true;
}

static size_t first_taken_from(const struct cg_shortcuts *shortcuts, uint64_t root)
{
    size_t low = 0, high = shortcuts->taken.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (shortcuts->taken.items[middle].root < root)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* All streams wait for a shortcut's end, so a buffer whose changes should follow just one stream gets none. */
static bool may_have_shortcut(const struct cg_block *block)
{
    return !block->died && block->size <= UINT32_MAX && (!block->stream || cg_stream_is_own(block->stream)) &&
           (block->replayed || !(block->framework_owned || block->has_had_pieces));
}

static void unlist(struct cg_shortcuts *shortcuts, size_t first, size_t end)
{
    struct cg_taken_shortcut *taken = shortcuts->taken.items;
    if (end > first)
        memmove(taken + first, taken + end, (shortcuts->taken.count - end) * sizeof *taken);
    shortcuts->taken.count -= end - first;
}

static void unlist_slot(struct cg_shortcuts *shortcuts, const struct cg_shortcut_set *set, uint32_t slot)
{
    size_t index = first_taken_from(shortcuts, set->slots[slot].root);
    while (shortcuts->taken.items[index].set != set || shortcuts->taken.items[index].slot != slot)
        index++;
    unlist(shortcuts, index, index + 1);
}

static void take(struct cg_context *context, struct cg_shortcut_set *set, uint32_t slot, uint64_t root)
{
    struct cg_shortcuts *shortcuts = &context->shortcuts;
    uint64_t holder = set->slots[slot].root;
    /* Ending a shortcut must not make a stream wait for another one's kernel to leave our update room. */
    if (holder == root || (holder && cg_context_is_busy(context)))
        return;
    const struct cg_block *block = cg_block_at(root);
    if (!block || !may_have_shortcut(block) || root - block->start >= block->size ||
        !cg_vector_reserve(&shortcuts->taken, 1))
        return;
    if (holder)
        unlist_slot(shortcuts, set, slot);
    size_t index = first_taken_from(shortcuts, root);
    struct cg_taken_shortcut *place = &shortcuts->taken.items[index];
    memmove(place + 1, place, (shortcuts->taken.count++ - index) * sizeof *place);
    *place = (struct cg_taken_shortcut){root, set, slot};
    write_slot(context, set, slot,
               (struct cg_shortcut){root, (uint32_t)(root - block->start), (uint32_t)(cg_block_end(block) - root)});
}

/* 0 if it isn't among those that may be pointers. */
static uint64_t argument_for(const struct cg_call *call, const struct cg_ptx_shortcut *shortcut)
{
    for (size_t index = 0; index < call->pointer_count; index++)
        if (call->parameters[index] == shortcut->parameter && call->offsets[index] == shortcut->offset)
            return call->pointers[index];
    return 0;
}

void cg_shortcuts_offer(struct cg_context *context, const struct cg_call *call)
{
    const struct cg_kernel *kernel = call->kernel;
    if (!call->checked || !kernel || !kernel->shortcut_count || !cg_context_works(context))
        return;
    struct cg_shortcut_set *set = set_of(context, kernel->module);
    for (size_t index = 0; set && set->address && index < kernel->shortcut_count; index++) {
        const struct cg_ptx_shortcut *shortcut = &kernel->shortcuts[index];
        take(context, set, shortcut->slot % CG_SHORTCUT_SLOTS, argument_for(call, shortcut));
    }
}

void cg_shortcuts_drop(struct cg_context *context, uint64_t start, uint64_t end)
{
    struct cg_shortcuts *shortcuts = &context->shortcuts;
    const struct cg_taken_shortcut *taken = shortcuts->taken.items;
    size_t first = first_taken_from(shortcuts, start), next = first;
    for (; next < shortcuts->taken.count && taken[next].root < end; next++)
        write_slot(context, taken[next].set, taken[next].slot, (struct cg_shortcut){0});
    unlist(shortcuts, first, next);
}

void cg_shortcuts_update(struct cg_context *context)
{
    uint64_t awaited_batches = context->own_batches;
    bool must_be_awaited = context->shortcuts.must_be_awaited;
    context->shortcuts.must_be_awaited = false;
    for (struct cg_shortcut_set *set; (set = context->shortcuts.changed);) {
        uint64_t slots = set->address ? set->changed_slots : 0;
        context->shortcuts.changed = set->next_changed;
        set->changed_slots = 0;
        for (; slots; slots &= slots - 1) {
            unsigned slot = (unsigned)__builtin_ctzll(slots);
            struct cg_op op = {.type = CG_OP_STORE, .target = set->address + slot * sizeof *set->slots};
            memcpy(&op.bounds, &set->slots[slot], sizeof op.bounds);
            cg_batch_add(context->own, op);
        }
    }
    if (!must_be_awaited) {
        cg_batch_end(context->own);
        context->own_batches = awaited_batches;
    }
}

/* The slots are emptied, since the driver may yet refuse to unload their module. */
static void retire(struct cg_context *context, struct cg_shortcut_set *set)
{
    for (uint32_t slot = 0; slot < CG_SHORTCUT_SLOTS; slot++) {
        if (set->slots[slot].root) {
            unlist_slot(&context->shortcuts, set, slot);
            write_slot(context, set, slot, (struct cg_shortcut){0});
        }
    }
    cg_upkeep_flush(context->own);
    set->address = 0;
    cg_own_stream_wait(context);
}

static struct cg_shortcut_set *set_loaded_as(const struct cg_context *context, const void *handle)
{
    size_t cursor = 0;
    for (struct cg_map_entry *entry; (entry = cg_map_next(&context->shortcuts.sets, &cursor));) {
        struct cg_shortcut_set *set = entry->value;
        if (set->address && cg_module_has_handle(set->module, handle))
            return set;
    }
    return NULL;
}

void cg_shortcuts_forget_module(const void *handle)
{
    cg_lock();
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        struct cg_shortcut_set *set = set_loaded_as(context, handle);
        if (set)
            retire(context, set);
    }
    cg_unlock();
}

void cg_shortcuts_close(struct cg_shortcuts *shortcuts)
{
    cg_map_free_with_values(&shortcuts->sets);
    cg_vector_free(&shortcuts->taken);
    shortcuts->changed = NULL;
}
