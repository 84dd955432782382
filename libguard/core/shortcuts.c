#include "libguard/core/shortcuts.h"

#include "libguard/core/batch.h"
#include "libguard/core/core.h"
#include "libguard/core/launch_log.h"
#include "libguard/core/registry.h"

#include <string.h>

/* One module's in one context. */
struct cg_shortcut_set {
    const struct cg_module *module;
    uint64_t address; /* of its struct cg_module_shortcuts; 0 if there is none to write to */
    struct cg_module_shortcuts contents;
    uint32_t changed_slots; /* a bit for each */
    struct cg_shortcut_set *next_changed;
};

static_assert(CG_SHORTCUT_SLOTS <= 32, "changed_slots has a bit for each");

static uint64_t find_on_device(struct cg_context *context, const struct cg_module *module)
{
    uint64_t found = 0;
    struct cg_visit visit = cg_visit_begin(context);
    /* Such a module has one unit for each kind of GPU. */
    for (size_t index = 0; !found && index < cg_module_unit_count(module); index++) {
        CUdeviceptr state;
        if (cg_module_state_address(module, index, &state) == CUDA_SUCCESS)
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
    set->contents.count += shortcut.root ? 1 : -1;
    set->contents.slots[slot] = shortcut;
    if (!set->changed_slots) {
        set->next_changed = context->shortcuts.changed;
        context->shortcuts.changed = set;
    }
    set->changed_slots |= 1U << slot;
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

/* Until a stream has reached an allocation, its earlier kernels may still know the address as another buffer's. */
static bool is_settled(const struct cg_block *block)
{
    return !block->died && (!block->stream || cg_stream_is_own(block->stream) || block->stream->done >= block->born);
}

static void take(struct cg_context *context, struct cg_shortcut_set *set, uint64_t root)
{
    struct cg_shortcuts *shortcuts = &context->shortcuts;
    uint32_t slot = cg_shortcut_slot(root);
    const struct cg_block *block = set->contents.slots[slot].root ? NULL : cg_block_at(root);
    if (!block || !is_settled(block) || root - block->start >= block->size || block->size > UINT32_MAX ||
        !cg_vector_reserve(&shortcuts->taken, 1))
        return;
    size_t index = first_taken_from(shortcuts, root);
    struct cg_taken_shortcut *place = &shortcuts->taken.items[index];
    memmove(place + 1, place, (shortcuts->taken.count++ - index) * sizeof *place);
    *place = (struct cg_taken_shortcut){root, set};
    write_slot(context, set, slot,
               (struct cg_shortcut){root, (uint32_t)(root - block->start), (uint32_t)(cg_block_end(block) - root)});
}

void cg_shortcuts_offer(struct cg_context *context, const struct cg_call *call)
{
    if (!call->checked || !call->kernel || !call->kernel->reads_shortcuts || !cg_context_works(context))
        return;
    struct cg_shortcut_set *set = set_of(context, call->kernel->module);
    for (size_t index = 0; set && set->address && index < call->pointer_count; index++)
        take(context, set, call->pointers[index]);
}

void cg_shortcuts_drop(struct cg_context *context, uint64_t start, uint64_t end)
{
    struct cg_shortcuts *shortcuts = &context->shortcuts;
    struct cg_taken_shortcut *taken = shortcuts->taken.items;
    size_t first = first_taken_from(shortcuts, start), next = first;
    for (; next < shortcuts->taken.count && taken[next].root < end; next++)
        write_slot(context, taken[next].set, cg_shortcut_slot(taken[next].root), (struct cg_shortcut){0});
    if (next > first)
        memmove(taken + first, taken + next, (shortcuts->taken.count - next) * sizeof *taken);
    shortcuts->taken.count -= next - first;
}

static void store(struct cg_context *context, const struct cg_shortcut_set *set, size_t offset)
{
    struct cg_op op = {.type = CG_OP_STORE, .target = set->address + offset};
    memcpy(&op.bounds, (const char *)&set->contents + offset, sizeof op.bounds);
    cg_batch_add(context->own, op);
}

void cg_shortcuts_update(struct cg_context *context)
{
    for (struct cg_shortcut_set *set; (set = context->shortcuts.changed);) {
        uint32_t slots = set->changed_slots;
        context->shortcuts.changed = set->next_changed;
        set->changed_slots = 0;
        if (!set->address)
            continue;
        store(context, set, offsetof(struct cg_module_shortcuts, count));
        for (; slots; slots &= slots - 1)
            store(context, set,
                  offsetof(struct cg_module_shortcuts, slots) + __builtin_ctz(slots) * sizeof(struct cg_shortcut));
    }
}

void cg_shortcuts_forget_module(const void *handle)
{
    cg_lock();
    for (struct cg_context *context = cg_contexts; context; context = context->next) {
        bool may_be_written = false;
        size_t cursor = 0;
        for (struct cg_map_entry *entry; (entry = cg_map_next(&context->shortcuts.sets, &cursor));) {
            struct cg_shortcut_set *set = entry->value;
            if (set->address && cg_module_has_handle(set->module, handle)) {
                set->address = 0;
                may_be_written = true;
            }
        }
        if (may_be_written)
            cg_own_stream_wait(context);
    }
    cg_unlock();
}

void cg_shortcuts_close(struct cg_shortcuts *shortcuts)
{
    size_t cursor = 0;
    for (struct cg_map_entry *entry; (entry = cg_map_next(&shortcuts->sets, &cursor));)
        free(entry->value);
    cg_map_free(&shortcuts->sets);
    cg_vector_free(&shortcuts->taken);
    shortcuts->changed = NULL;
}
