/* Interns a module's words in a hash table, so that the rest of the rewriter can refer to each by an index. */
#include "libguard/ptx/ir/module.h"

#include <string.h>

#define FIRST_SLOT_COUNT 256U

static uint32_t hash_of(const char *text, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    return hash ^ (hash >> 15);
}

/* Finds the word's slot, or the empty one where it belongs. A slot holds a name's index + 1, or 0 if empty. */
static uint32_t *find_slot(const struct ptx_module *module, const char *text, size_t length, uint32_t hash)
{
    for (uint32_t probe = 0;; probe++) {
        uint32_t *slot = &module->name_slots[(hash + probe) & (module->name_slot_count - 1)];
        if (!*slot)
            return slot;
        const struct ptx_name *name = &module->names.items[*slot - 1];
        if (name->hash == hash && name->length == length && memcmp(name->text, text, length) == 0)
            return slot;
        ptx_spend(module->job, 1);
    }
}

static void grow_slots(struct ptx_module *module)
{
    module->name_slot_count = module->name_slot_count ? 2 * module->name_slot_count : FIRST_SLOT_COUNT;
    module->name_slots = ptx_new(&module->job->module_arena, uint32_t, module->name_slot_count);
    for (uint32_t i = 0; i < module->names.count; i++) {
        const struct ptx_name *name = &module->names.items[i];
        *find_slot(module, name->text, name->length, name->hash) = i + 1;
    }
}

uint32_t ptx_find_name(const struct ptx_module *module, const char *text, size_t length)
{
    return module->name_slots ? *find_slot(module, text, length, hash_of(text, length)) - 1 : PTX_NONE;
}

uint32_t ptx_intern(struct ptx_module *module, const char *text, size_t length)
{
    struct ptx_arena *arena = &module->job->module_arena;
    if (module->names.count >= module->name_slot_count / 2)
        grow_slots(module);
    uint32_t hash = hash_of(text, length), *slot = find_slot(module, text, length, hash);
    if (!*slot) {
        struct ptx_name name = {.length = (uint32_t)length, .hash = hash};
        name.text = memcpy(ptx_allocate(arena, length + 1), text, length);
        name.binding = name.numbered_binding = name.definition = PTX_NONE;
        *slot = ptx_push(arena, &module->names, name) + 1;
    }
    return *slot - 1;
}

uint32_t ptx_intern_span(struct ptx_module *module, struct ptx_span span)
{
    return ptx_intern(module, module->job->text + span.start, span.length);
}
