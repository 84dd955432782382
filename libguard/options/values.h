/* The syntaxes that options.def names. */
#pragma once

#include "libguard/options/options.h"

extern const struct cg_option_syntax cg_syntax_flag, cg_syntax_number, cg_syntax_level, cg_syntax_status,
    cg_syntax_size, cg_syntax_padding, cg_syntax_alignment, cg_syntax_verify, cg_syntax_fence, cg_syntax_color,
    cg_syntax_require, cg_syntax_globs, cg_syntax_file, cg_syntax_folder, cg_syntax_log;
