/* Splits PTX into tokens, which are slices of the text. */
#pragma once

#include "libguard/ptx/ir/job.h"

enum ptx_token_kind {
    TOKEN_END,
    TOKEN_WORD,      /* a name or a whole mnemonic: %tid.x, ld.shared::cta.u32 */
    TOKEN_DIRECTIVE, /* .reg */
    TOKEN_INTEGER,
    TOKEN_FLOAT,
    TOKEN_STRING, /* with its quotes */
    TOKEN_PUNCTUATION,
};

struct ptx_token {
    enum ptx_token_kind kind;
    struct ptx_span span;
    uint32_t line;
    uint64_t integer;
};

struct ptx_lexer {
    struct ptx_job *job;
    struct ptx_token token; /* the next one to be taken */
    uint32_t offset, line;
    uint32_t taken_end; /* where the last token taken ends */
};

void ptx_lexer_start(struct ptx_lexer *lexer, struct ptx_job *job, uint32_t offset, uint32_t line);
/* Consumes a token. It fails the job at the end of the text, so loops over tokens need no test for that. */
struct ptx_token ptx_take(struct ptx_lexer *lexer);
bool ptx_at(const struct ptx_lexer *lexer, const char *text);
bool ptx_accept(struct ptx_lexer *lexer, const char *text);
void ptx_expect(struct ptx_lexer *lexer, const char *text);
struct ptx_token ptx_expect_kind(struct ptx_lexer *lexer, enum ptx_token_kind kind, const char *what);
void ptx_skip_past(struct ptx_lexer *lexer, const char *text);
