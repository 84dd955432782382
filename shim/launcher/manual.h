/* Prints --help, the man page and the manual's table of options to standard output, all from the option table. */
#pragma once

#include "libguard/options/options.h"

#define CG_RUN_USAGE "cudaguard [FLAGS] [--] PROGRAM [ARGUMENTS]"

void cg_print_version(void);
void cg_print_help(void);
void cg_print_man_page(void);
void cg_print_option_table(void);

/* Appends the flag that changes `option`, such as "--fence=off|end|start" or "--leak-check". */
void cg_add_flag(struct cg_text *text, const struct cg_option *option);
