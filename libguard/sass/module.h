/* What a cubin says about each of its functions, which is known by the number of its code's section. */
#pragma once

#include "libguard/image/cubin.h"
#include "libguard/instrument/skip_reason.h"
#include "libguard/sass/source.h"

#define SASS_USER_BANK_NAME ".nv.constant3"
#define SASS_ADDRESS_BANK_NAME ".nv.constant4"
#define SASS_STATE_ALIGNMENT 64U

/* Lists, by section: those whose sh_info names it, and the symbols in it. 0 ends a list. */
struct sass_section_links {
    uint32_t first_attached, next_attached, first_symbol;
};

struct sass_module {
    struct cg_cubin cubin;
    struct sass_source shared; /* what all its functions have in common */
    struct sass_section_links *links;
    uint32_t *next_symbols, *registers; /* by symbol */
    sass_constants variables;
    size_t user_bank; /* its section, or 0 */
    uint32_t largest_shared;
    bool has_unknown_stack;
};

/* A function's source, with the memory that it points to. */
struct sass_module_function {
    struct sass_source source;
    size_t section;
    uint32_t symbol;
    const char *name;
    struct sass_note *notes;
    sass_constants parameters; /* by number; empty unless all are known */
};

#define SASS_EACH_ATTACHED(attached, module, section)                         \
    for (size_t attached = (module)->links[section].first_attached; attached; \
         attached = (module)->links[attached].next_attached)

/* The cubin must have passed cg_draft_open. The caller frees each of these, whatever the outcome. */
enum cg_skip_reason sass_module_read(struct sass_module *module, const struct cg_cubin *cubin);
enum cg_skip_reason sass_module_function_read(struct sass_module_function *function, const struct sass_module *module,
                                              size_t section);
void sass_module_free(struct sass_module *module);
void sass_module_function_free(struct sass_module_function *function);

bool sass_is_code(const struct cg_section *section);
bool sass_is_relocations(const struct cg_section *section);
