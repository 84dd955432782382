/* Parses a module's header, variables and function signatures, and notes how each body uses other functions. */
#include "libguard/ptx/ir/parse_module.h"
#include "libguard/ptx/ir/declarations.h"
#include "libguard/ptx/ir/lines.h"

#include <stdlib.h>
#include <string.h>

#define DWARF_PLUS_CONSTANT 35

static bool accept_byte(struct ptx_lexer *lexer, uint64_t *byte)
{
    if ((!ptx_accept(lexer, ".b8") && !ptx_accept(lexer, ",")) || lexer->token.kind != TOKEN_INTEGER)
        return false;
    *byte = ptx_take(lexer).integer;
    return true;
}

/* -G's debug information locates a stack variable as ".b64 frame, DW_OP_plus_uconst, offset in LEB128". */
static void note_stack_variable(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_span frame)
{
    uint64_t byte = 0, offset = 0;
    if (!accept_byte(lexer, &byte) || byte != DWARF_PLUS_CONSTANT)
        return;
    for (unsigned shift = 0; shift < 28 && accept_byte(lexer, &byte); shift += 7) {
        offset |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            uint32_t name = ptx_intern_span(module, frame);
            ptx_push(&module->job->module_arena, &module->names.items[name].debug_offsets, (uint32_t)offset);
            return;
        }
    }
}

/* section: name '{' data* '}' */
static void parse_section(struct ptx_module *module, struct ptx_lexer *lexer)
{
    bool describes_variables = ptx_at(lexer, ".debug_info");
    while (!ptx_accept(lexer, "}")) {
        struct ptx_span word = ptx_take(lexer).span;
        if (describes_variables && ptx_span_starts_with(module->job, word, "__local_depot"))
            note_stack_variable(module, lexer, word);
    }
}

/* Whether the next instruction is an `and` with -4, or a 64-bit one with 3, as in an emulated small atomic. */
static bool at_rounding_to_word(const struct ptx_lexer *lexer)
{
    enum { TOKENS_BEFORE_MASK = 5 };
    bool is_wide = ptx_at(lexer, "and.b64");
    if (!is_wide && !ptx_at(lexer, "and.b32"))
        return false;
    struct ptx_lexer ahead = *lexer;
    for (int i = 0; i < TOKENS_BEFORE_MASK && !ptx_at(&ahead, ";"); i++)
        ptx_take(&ahead);
    bool is_negative = ptx_accept(&ahead, "-");
    return ahead.token.kind == TOKEN_INTEGER &&
           (is_negative ? ahead.token.integer == 4 : is_wide && ahead.token.integer == 3);
}

static bool at_parameter(const struct ptx_lexer *lexer)
{
    return ptx_at(lexer, ".param") || ptx_span_starts_with(lexer->job, lexer->token.span, "ld.param") ||
           ptx_span_starts_with(lexer->job, lexer->token.span, "st.param");
}

/* Skips to the end of a body, noting which functions it calls and which it takes the address of. */
static void skim_body(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_definition *definition)
{
    uint32_t depth = 0;
    bool in_call = false, in_parameter = false;
    do {
        depth += (uint32_t)(ptx_at(lexer, "{") - ptx_at(lexer, "}"));
        if (depth > PTX_MAX_NESTING)
            ptx_fail(module->job, lexer->token.span.start, "braces are nested more than %u deep", PTX_MAX_NESTING);
        in_call = ptx_at(lexer, "call") || ptx_at(lexer, "call.uni") || (in_call && !ptx_at(lexer, ";"));
        in_parameter = (in_parameter && !ptx_at(lexer, ";")) || at_parameter(lexer);
        definition->address_count += ptx_at(lexer, "[") && !in_parameter;
        definition->has_setmaxnreg |= ptx_span_starts_with(module->job, lexer->token.span, "setmaxnreg.");
        definition->has_call |= in_call;
        definition->has_trap |= ptx_at(lexer, "trap") || ptx_at(lexer, "brkpt") || ptx_at(lexer, "__assertfail");
        definition->has_own_shared |= ptx_at(lexer, ".shared");
        definition->has_own_globals |= ptx_at(lexer, ".global") || ptx_at(lexer, ".const");
        module->rounds_to_words |= module->is_debug && at_rounding_to_word(lexer);
        struct ptx_token token = ptx_take(lexer);
        const char *text = module->job->text + token.span.start;
        uint32_t name = token.kind == TOKEN_WORD ? ptx_find_name(module, text, token.span.length) : PTX_NONE;
        if (name != PTX_NONE) {
            if (in_call)
                ptx_push(&module->job->module_arena, &definition->callees, name);
            module->names.items[name].is_called |= in_call;
            module->names.items[name].address_taken |= !in_call;
        }
    } while (depth);
}

/* function: (.entry | .func) signature (body | ';'?) */
static void parse_function(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_definition definition)
{
    definition.is_kernel = ptx_at(lexer, ".entry");
    if (!module->states_address_size)
        ptx_fail(module->job, lexer->token.span.start, "expected '.address_size 64' before the first function");
    definition.line = ptx_take(lexer).line;
    definition.start = lexer->taken_end;
    ptx_parse_signature(module, lexer, &definition);
    ptx_leave_scope(module, 1);
    definition.declarations_before = module->declarations.count;
    definition.has_body = ptx_at(lexer, "{");
    definition.body = lexer->token.span.start;
    if (definition.has_body) {
        skim_body(module, lexer, &definition);
        module->names.items[definition.name].definition = module->definitions.count;
    }
    definition.end = lexer->taken_end;
    ptx_push(&module->job->module_arena, &module->definitions, definition);
}

/* header: .version N .target word (',' word)* (.address_size N)? */
static void parse_header(struct ptx_module *module, struct ptx_lexer *lexer)
{
    ptx_expect(lexer, ".version");
    module->version = ptx_expect_kind(lexer, TOKEN_FLOAT, "a version").span;
    char *dot;
    char version[8] = {0};
    memcpy(version, module->job->text + module->version.start, cg_min(module->version.length, sizeof version - 1));
    module->isa = 10 * (unsigned)strtoul(version, &dot, 10);
    module->isa += *dot == '.' ? (unsigned)strtoul(dot + 1, NULL, 10) : 0;
    ptx_expect(lexer, ".target");
    do {
        module->is_debug |= ptx_at(lexer, "debug");
        ptx_expect_kind(lexer, TOKEN_WORD, "a target");
    } while (ptx_accept(lexer, ","));
    module->states_address_size = ptx_accept(lexer, ".address_size");
    if (module->states_address_size)
        ptx_expect(lexer, "64");
    module->header_end = lexer->taken_end;
}

/* alias: name ',' name ';' */
static void parse_alias(struct ptx_module *module, struct ptx_lexer *lexer)
{
    while (!ptx_accept(lexer, ";")) {
        uint32_t name = ptx_intern_span(module, ptx_take(lexer).span);
        module->names.items[name].address_taken = true;
    }
}

static void parse_statement(struct ptx_module *module, struct ptx_lexer *lexer)
{
    struct ptx_definition linkage = {.first = lexer->token.span.start, .is_weak = ptx_at(lexer, ".weak")};
    /* A .common variable's size is unknown, since the linker takes the largest of its declarations. */
    bool is_common = ptx_accept(lexer, ".common");
    linkage.is_exported = ptx_accept(lexer, ".visible") || ptx_accept(lexer, ".weak") || ptx_accept(lexer, ".extern");
    if (ptx_at(lexer, ".entry") || ptx_at(lexer, ".func")) {
        parse_function(module, lexer, linkage);
    } else if (ptx_at_declaration(lexer) || ptx_at(lexer, ".align")) {
        struct ptx_declaration defaults = {.is_always_in_scope = true, .sizing = is_common ? SIZE_UNKNOWN : SIZE_KNOWN};
        ptx_parse_declaration(module, lexer, defaults, false);
        ptx_expect(lexer, ";");
    } else if (ptx_accept(lexer, ".file")) {
        ptx_parse_file(module, lexer);
    } else if (ptx_accept(lexer, ".section")) {
        parse_section(module, lexer);
    } else if (ptx_accept(lexer, ".alias")) {
        parse_alias(module, lexer);
    } else if (ptx_accept(lexer, ".pragma")) {
        ptx_skip_past(lexer, ";");
    } else if (!ptx_accept(lexer, ";")) {
        ptx_fail(module->job, lexer->token.span.start, "expected a function, a variable or a directive");
    }
}

void ptx_parse_module(struct ptx_module *module, struct ptx_job *job)
{
    *module = (struct ptx_module){.job = job};
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, job, 0, 1);
    module->has_texture_references = memmem(job->text, job->length, ".texref", strlen(".texref")) != NULL;
    parse_header(module, &lexer);
    while (lexer.token.kind != TOKEN_END)
        parse_statement(module, &lexer);
    ptx_sort_files(module);
}
