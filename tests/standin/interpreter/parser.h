/* What the parts of the parser share. Any of these may leave through `fail`. */
#pragma once

#include "tests/standin/interpreter/program.h"

#include <setjmp.h>

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_DOTTED, TOKEN_NUMBER, TOKEN_STRING, TOKEN_MARK };

struct token {
    enum token_kind kind;
    const char *text;
    size_t length;
    uint32_t line;
};

struct binding {
    uint64_t key;
    struct symbol *shadowed;
};

/* A name that must turn out to be a label, perhaps a later one. */
struct label_use {
    struct token name;
    struct symbol *placeholder;
};

struct parser {
    struct program *program;
    struct function *function;
    struct token token;
    struct cg_map names, exports, opcodes;
    CG_VECTOR(struct binding) bindings;
    CG_VECTOR(struct label_use) label_uses;
    char *spare; /* the unused end of the program's last allocation */
    size_t spare_size;
    jmp_buf on_failure;
};

_Noreturn void fail(struct parser *parser, const char *problem);
/* Zeroed, and freed with the program. */
void *parser_allocate(struct parser *parser, size_t size);

/* Returns the current token, and moves on. */
struct token advance(struct parser *parser);
bool is(const struct parser *parser, const char *text);
bool accept(struct parser *parser, const char *text);
void expect(struct parser *parser, const char *text);
uint64_t expect_integer(struct parser *parser);
void skip_line(struct parser *parser);
void skip_past(struct parser *parser, const char *text);
uint64_t name_key(const char *text, size_t length);

bool accept_type(struct parser *parser, struct type *type);
bool accept_space(struct parser *parser, enum space *space);
struct operand parse_operand(struct parser *parser, struct type type);
/* After the guard, if any, and the opcode. */
void parse_instruction(struct parser *parser, struct token name, const struct operand *guard);
