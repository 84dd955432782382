/* Puts patched functions and their twins into a cubin, and brings what it says about them up to date. */
#pragma once

#include "libguard/image/elf_draft.h"
#include "libguard/sass/module.h"
#include "libguard/sass/stubs.h"

/* What the module's own sections must say of a function. */
struct sass_function_edit {
    uint32_t registers; /* 0 leaves the count and the stack as they are */
    uint32_t twin, twin_registers;
};

struct sass_editor {
    struct cg_elf_draft draft;
    const struct sass_module *module;
    struct sass_function_edit *functions; /* by symbol */
};

/* Takes the patched code. */
void sass_replace_function(struct sass_editor *editor, const struct sass_module_function *function,
                           const struct sass_plan *plan, struct sass_patched *patched);
/* Whether the kernel has room for a twin's parameters, and all that belongs to it can be copied. */
bool sass_may_have_twin(const struct sass_module *module, const struct sass_module_function *kernel);
void sass_add_twin(struct sass_editor *editor, const struct sass_module_function *kernel, const struct sass_plan *plan,
                   struct sass_patched *patched, const char *name, const struct cg_twin *layout);
/* Adds the variable for the cg_module_state, and writes the cubin. False when out of memory. */
bool sass_finish_edits(struct sass_editor *editor, const char *state_name, struct cg_text *out);
