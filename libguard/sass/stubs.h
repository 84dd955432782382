/*
 * Adds checks to one function. Each checkpoint (see plan.h) becomes a branch to a "stub" after the function's code,
 * which tests the addresses, runs the instruction that it stands for, and branches back. Nothing else moves, so branch
 * targets and line tables stay right.
 */
#pragma once

#include "libguard/instrument/twin.h"
#include "libguard/sass/scratch.h"

/* A function or its twin, with checks. */
struct sass_patched {
    struct cg_text code;
    unsigned registers;
    CG_VECTOR(uint32_t) moved_to; /* for each checkpoint, the index that its instruction now has */
};

struct sass_patcher {
    struct sass_function function;
    struct sass_room room; /* before any stub */
    struct sass_plan plan;
    struct sass_set *live;
};

/* The caller frees the patcher, whatever the outcome. */
enum cg_skip_reason sass_patcher_start(struct sass_patcher *patcher, const struct sass_source *source);
void sass_patcher_free(struct sass_patcher *patcher);

/* The plan's accesses get the sites from `first_site` on. If `twin` isn't NULL, this writes that copy and fills it in.
 * The caller frees the result, whatever the outcome. */
enum cg_skip_reason sass_patch(struct sass_patched *patched, const struct sass_patcher *patcher, uint32_t first_site,
                               struct cg_twin *twin);
void sass_patched_free(struct sass_patched *patched);
