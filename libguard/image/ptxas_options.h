/* The ptxas options that shape machine code, in one spelling. */
#pragma once

#include "libguard/support/bytes.h"

/* Words such as "--fmad=false", each followed by a space. All zeros is no options. */
struct cg_ptxas_options {
    char text[512];
};

/* Adds those that matter from a ptxas command line, in any of its spellings. A repeated option takes its last value. */
void cg_ptxas_options_add(struct cg_ptxas_options *options, struct cg_bytes command_line);
void cg_ptxas_options_add_flag(struct cg_ptxas_options *options, const char *name);
void cg_ptxas_options_add_number(struct cg_ptxas_options *options, const char *name, unsigned value);
void cg_ptxas_options_remove(struct cg_ptxas_options *options, const char *name);

/* `name` is the long form, without its dashes. The value ends at a space, and is NULL if the option isn't set. */
const char *cg_ptxas_option(const struct cg_ptxas_options *options, const char *name);
