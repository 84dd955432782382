/* Maps instructions to the source lines that the user wrote, from the .file and .loc directives. */
#pragma once

#include "libguard/ptx/ir/lex.h"
#include "libguard/ptx/ir/module.h"

void ptx_parse_file(struct ptx_module *module, struct ptx_lexer *lexer);
void ptx_sort_files(struct ptx_module *module);
/* Parses a .loc's arguments into `current`. Code that was inlined from a library gets the user's calling line. */
void ptx_parse_location(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_source_line *current);
