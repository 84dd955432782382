/* The flags that CTest and CI scripts pass to a CUDA memory checker, and the options that they stand for. */
#pragma once

#include "libguard/options/options.h"

enum cg_translation { CG_NOT_TRANSLATED, CG_TRANSLATED, CG_REFUSED };

/* What the flags so far have asked for. All zeros is nothing. */
struct cg_checker_flags {
    struct cg_text wanted_kernels, excluded_kernels; /* as globs */
    const char *ctest_log;                           /* the file that CTest will read, or NULL */
};

/* Appends the settings for the flag at `*words`, and moves past it and its value. A flag that is one of our own
 * options, with a value in our syntax, is left alone. A refusal has been explained on stderr. */
enum cg_translation cg_checker_flag_translate(struct cg_checker_flags *flags, char ***words, struct cg_text *settings);
void cg_checker_flags_free(struct cg_checker_flags *flags);

/* CTest counts whatever its log holds, and complains if there is none, so each test starts with an empty one. On
 * failure, says why and returns false. */
bool cg_ctest_log_start(const char *path);
