#include "shim/libraries/imports.h"

#include "shim/hook_table.h"
#include "shim/import_slots.h"
#include "shim/libraries/routes.h"

#include <stdatomic.h>
#include <string.h>

static bool needs_nccl(const struct cg_linked_file *file)
{
    return cg_linked_file_needs(file, "libnccl");
}

static void redirect(const struct cg_linked_file *file)
{
    for (struct cg_import_slot slot = {0}; cg_import_slot_next(file, &slot);) {
        if (slot.is_defined_here || strncmp(slot.symbol, "nccl", strlen("nccl")) != 0)
            continue;
        struct cg_library_function *function = cg_function_for_symbol(slot.symbol);
        void *target = function ? cg_import_slot_target(file, &slot) : NULL;
        /* A slot of one of NVIDIA's own libraries is left alone until it has been bound. */
        bool is_ready = target && (*slot.address == target || !cg_is_vendor_code(*slot.address));
        void *entry = is_ready ? cg_entry_in_place_of(function, target) : NULL;
        if (entry)
            cg_import_slot_write(file, &slot, entry);
    }
}

void cg_imports_redirect(void)
{
    /* A thread that waited here could hold the loader's lock, which the other one needs. */
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_busy))
        return;
    cg_linked_files_visit(needs_nccl, redirect);
    atomic_flag_clear(&is_busy);
}
