/* Joins, shortens and tidies paths. */
#pragma once

#include "libguard/support/text.h"

/* Appends `path`, after `folder` if it is relative. `folder` may be NULL. */
void cg_path_join(struct cg_text *text, const char *folder, const char *path);
/* Returns `path` relative to `folder`, or unchanged if it isn't below it. `folder` may be NULL. */
const char *cg_path_below(const char *folder, const char *path);
const char *cg_path_last_part(const char *path);
/* Takes `.`, `x/..` and doubled or final slashes out of `path`, without asking the file system. */
void cg_path_tidy(char *path);
/* Appends the folder that a leading `~` or `~user` stands for, and returns the rest of `path`, which is all of it if
 * it names no home. Returns NULL if that folder is unknown. */
const char *cg_path_home(struct cg_text *home, const char *path);
/* Whether `path` names one of the descriptors of whichever process opens it, as the shell's <(...) does. */
bool cg_path_is_descriptor(const char *path);
