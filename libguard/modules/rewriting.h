/* Adds checks to the PTX of a recipe. It needs no driver, so `cudaguard inspect` shows just what a run would do. */
#pragma once

#include "libguard/image/cubin.h"
#include "libguard/image/recipe.h"
#include "libguard/options/options.h"
#include "libguard/ptx/rewrite.h"
#include "libguard/support/map.h"

typedef CG_VECTOR(struct cg_unit) cg_units;

struct cg_rewriting {
    const struct cg_options *options;
    cg_cubin_names original;   /* of the machine code that the result replaces; may be empty */
    struct cg_map over_limits; /* the addresses of those in `original` that must be left as they are */
    unsigned first_unit;
    unsigned newest_isa; /* as in struct cg_ptx_settings */
    bool goes_to_linker;
    bool state_in_global_memory;
};

/* Fills `units` with one for each PTX input, in order. On failure it stays empty, and `log` says where. */
bool cg_rewrite_recipe(const struct cg_recipe *recipe, struct cg_rewriting *rewriting, cg_units *units,
                       struct cg_text *log);
void cg_rewriting_free(struct cg_rewriting *rewriting);
size_t cg_units_site_count(const cg_units *units);
void cg_units_free(cg_units *units);

/* Never 0, so that it can be a map's key. */
uint64_t cg_name_hash(const char *name);
/* Applies kernel_name and kernel_name_exclude to a mangled name. */
bool cg_kernel_is_wanted(const struct cg_options *options, const char *name);
/* Why a kernel has no checks, given its module's reason and its entry in the units, which may be NULL. */
enum cg_skip_reason cg_kernel_skip_reason(enum cg_skip_reason module, const struct cg_function *function, bool wanted);
