/* Builds in the disk cache, so that a later run needs neither the rewriter nor ptxas. */
#pragma once

#include "libguard/modules/build.h"
#include "libguard/modules/cache.h"

/* Covers all that cg_build_make depends on. False when out of memory. */
bool cg_build_key(const struct cg_recipe *recipe, unsigned first_unit, struct cg_key *key);
/* These keep all that cg_build_make gave. A failure is kept only if it would come again. */
bool cg_build_fetch(struct cg_key key, struct cg_build *build, enum cg_skip_reason *reason, struct cg_text *log);
void cg_build_store(struct cg_key key, const struct cg_build *build, enum cg_skip_reason reason, const char *log);
