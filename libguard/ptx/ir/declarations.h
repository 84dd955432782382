/* Parses declarations of variables, registers and functions, and finds the one that a name refers to. */
#pragma once

#include "libguard/ptx/ir/lex.h"
#include "libguard/ptx/ir/module.h"

bool ptx_at_declaration(const struct ptx_lexer *lexer);
/* Brings the names of one declaration into scope. Stops at its semicolon or, in a parameter list, after one name. */
void ptx_parse_declaration(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_declaration defaults,
                           bool is_parameter);
/* Parses from just after .entry or .func to the body or the semicolon, and brings the parameters into scope. */
void ptx_parse_signature(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_definition *definition);
/* Takes every declaration at `depth` or deeper out of scope. */
void ptx_leave_scope(struct ptx_module *module, uint32_t depth);
/* The declaration that a word refers to, or PTX_NONE. For %r12 of a family %r<N>, `number` is set to 12. */
uint32_t ptx_resolve(const struct ptx_module *module, const char *text, size_t length, uint32_t *number);
