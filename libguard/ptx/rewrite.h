/* Adds access checks to one unit of PTX, using no driver and no global state. docs/access-checks.md explains how. */
#pragma once

#include "libguard/instrument/unit.h"
#include "libguard/ptx/ir/settings.h"

/*
 * On failure, out of memory included, fills `error` and leaves `unit` empty. If only some functions can't be rewritten,
 * they stay as they were, and this succeeds with one of their failures in `error`. `text` need not end in NUL.
 */
bool cg_ptx_rewrite(const char *text, size_t length, const struct cg_ptx_settings *settings, struct cg_unit *unit,
                    struct cg_ptx_error *error);
