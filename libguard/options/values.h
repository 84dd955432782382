/* Parses the value of one option. Each row of options.def names one of the syntaxes that are declared here. */
#pragma once

#include "libguard/support/basics.h"

#define CG_PADDING_AUTO UINT64_MAX

struct cg_option;

/* The values that an option takes. */
struct cg_option_syntax {
    const char *placeholder; /* for --help, such as "SIZE" or "off|end|start"; NULL for a flag, which needs no value */
    const char *accepted;    /* in words, such as "0 or 1" */
    bool (*read)(const struct cg_option *option, const char *value, void *field);
    uint64_t max; /* the largest number or size that is accepted */
};

struct cg_option {
    const char *name;
    const struct cg_option_syntax *syntax;
    const char *default_value, *help;
    size_t offset;
};

extern const struct cg_option_syntax cg_syntax_flag, cg_syntax_number, cg_syntax_level, cg_syntax_status,
    cg_syntax_size, cg_syntax_padding, cg_syntax_alignment, cg_syntax_verify, cg_syntax_machine_code,
    cg_syntax_view_bounds, cg_syntax_fence, cg_syntax_color, cg_syntax_require, cg_syntax_globs, cg_syntax_file,
    cg_syntax_folder, cg_syntax_log;
