/* Joins, shortens and tidies paths, as text. */
#pragma once

#include "libguard/support/text.h"

/* Appends `path`, after `folder` if it is relative. `folder` may be NULL. */
void cg_path_join(struct cg_text *text, const char *folder, const char *path);
/* Returns `path` relative to `folder`, or unchanged if it isn't below it. `folder` may be NULL. */
const char *cg_path_below(const char *folder, const char *path);
const char *cg_path_last_part(const char *path);
/* Takes `.`, `x/..` and doubled or final slashes out of `path`, without asking the file system. */
void cg_path_tidy(char *path);
