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
    cg_cubin_names original; /* of the machine code that the result replaces; may be empty */
    /* What must stay without checks. The keys are the hashes of kernels' names and the addresses of the recipe's
     * inputs. */
    struct cg_map left_out;
    const struct cg_map *only_kernels; /* if not NULL, the hashes of the only kernels to check */
    unsigned first_unit;
    unsigned newest_isa; /* as in struct cg_ptx_settings */
    bool state_in_global_memory, avoids_twins;
};

/* Fills `units` with one for each PTX input, in order; on failure it stays empty. `log` says where the rewriter gave
 * up, on the whole or on a kernel. */
enum cg_skip_reason cg_rewrite_recipe(const struct cg_recipe *recipe, struct cg_rewriting *rewriting, cg_units *units,
                                      struct cg_text *log);
/* These two keep a kernel, or a whole input, from getting checks in later calls. False when out of memory. */
bool cg_rewriting_leave_kernel(struct cg_rewriting *rewriting, const char *name, enum cg_skip_reason reason);
bool cg_rewriting_leave_input(struct cg_rewriting *rewriting, const struct cg_input *input, enum cg_skip_reason reason);
bool cg_rewriting_has_left_kernel(const struct cg_rewriting *rewriting, const char *name);
void cg_rewriting_free(struct cg_rewriting *rewriting);
size_t cg_units_site_count(const cg_units *units);
void cg_units_free(cg_units *units);

/* Never 0, so that it can be a map's key. */
uint64_t cg_name_hash(const char *name);
/* Applies kernel_name and kernel_name_exclude to a mangled name. */
bool cg_kernel_is_wanted(const struct cg_options *options, const char *name);
/* Why a kernel has no checks, given its module's reason and its entry in the units, which may be NULL. */
enum cg_skip_reason cg_kernel_skip_reason(enum cg_skip_reason module, const struct cg_function *function, bool wanted);
