/* Parses declarations and signatures, and keeps the stack of declarations that are in scope. */
#include "libguard/ptx/ir/declarations.h"

#define MAX_SIZE (1ULL << 48)
#define MAX_THREADS 1024U

bool ptx_at_declaration(const struct ptx_lexer *lexer)
{
    static const char *const starts[] = {".reg", ".param", ".local", ".shared", ".global", ".const", ".tex"};
    for (size_t i = 0; i < CG_COUNT(starts); i++)
        if (ptx_at(lexer, starts[i]))
            return true;
    return false;
}

static uint32_t take_count(struct ptx_lexer *lexer, const char *what)
{
    return (uint32_t)cg_min(ptx_expect_kind(lexer, TOKEN_INTEGER, what).integer, INT32_MAX);
}

static uint32_t *binding_of(struct ptx_module *module, const struct ptx_declaration *declaration)
{
    struct ptx_name *name = &module->names.items[declaration->name];
    return declaration->numbered ? &name->numbered_binding : &name->binding;
}

/* attributes: (space | type | .vN | .align N | .ptr | .attribute(...))* */
static void parse_attributes(struct ptx_lexer *lexer, struct ptx_declaration *declaration)
{
    unsigned lanes = 1;
    while (lexer->token.kind == TOKEN_DIRECTIVE) {
        if (ptx_accept(lexer, ".align")) {
            uint32_t alignment = take_count(lexer, "an alignment");
            declaration->alignment = declaration->is_pointer ? declaration->alignment : alignment;
            continue;
        }
        if (ptx_accept(lexer, ".attribute")) {
            declaration->is_managed = true; /* or unified, which the host can't look up as a plain variable either */
            ptx_skip_past(lexer, ")");
            ptx_accept(lexer, ")");
            continue;
        }
        declaration->is_register |= ptx_at(lexer, ".reg");
        declaration->is_pointer |= ptx_at(lexer, ".ptr");
        lanes *= ptx_at(lexer, ".v2") ? 2 : ptx_at(lexer, ".v4") ? 4 : 1;
        struct ptx_span span = ptx_take(lexer).span;
        const char *word = lexer->job->text + span.start + 1;
        if (declaration->space == SPACE_GENERIC)
            declaration->space = ptx_decode_space(word, span.length - 1);
        if (!declaration->type.bits)
            declaration->type = ptx_decode_type(word, span.length - 1);
    }
    declaration->size = (uint64_t)lanes * declaration->type.bits / 8;
    declaration->is_array = lanes != 1;
    if (!declaration->alignment)
        declaration->alignment = (uint32_t)declaration->size;
}

/* dimensions: ('[' N? ']')* */
static void parse_dimensions(struct ptx_lexer *lexer, struct ptx_declaration *declaration)
{
    while (ptx_accept(lexer, "[")) {
        uint64_t count = lexer->token.kind == TOKEN_INTEGER ? ptx_take(lexer).integer : 0;
        bool fits = ptx_at(lexer, "]") && count && declaration->size <= MAX_SIZE / count;
        declaration->size = fits ? declaration->size * count : 0;
        declaration->is_array = true;
        ptx_skip_past(lexer, "]");
    }
    if (!declaration->size)
        declaration->sizing = declaration->space == SPACE_SHARED ? SIZE_DYNAMIC_SHARED : SIZE_UNKNOWN;
}

static void skip_initializer(struct ptx_module *module, struct ptx_lexer *lexer)
{
    for (int64_t depth = 0; !ptx_at(lexer, ";") && (depth > 0 || !ptx_at(lexer, ","));) {
        depth += ptx_at(lexer, "{") - ptx_at(lexer, "}");
        struct ptx_token token = ptx_take(lexer);
        if (token.kind == TOKEN_WORD) {
            uint32_t name = ptx_intern_span(module, token.span);
            module->names.items[name].address_taken = module->names.items[name].escapes = true;
        }
    }
}

/* declaration: attributes declarator (',' declarator)*     declarator: name ('<' N '>' | dimensions) ('=' value)? */
void ptx_parse_declaration(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_declaration defaults,
                           bool is_parameter)
{
    parse_attributes(lexer, &defaults);
    do {
        struct ptx_declaration declaration = defaults;
        declaration.name = ptx_intern_span(module, ptx_expect_kind(lexer, TOKEN_WORD, "a name").span);
        if (ptx_accept(lexer, "<")) {
            declaration.numbered = take_count(lexer, "a number of registers");
            declaration.is_always_in_scope = false;
            ptx_expect(lexer, ">");
            if (!declaration.numbered)
                continue;
        }
        parse_dimensions(lexer, &declaration);
        if (ptx_accept(lexer, "="))
            skip_initializer(module, lexer);
        declaration.serial = module->declaration_count++;
        declaration.shadowed = *binding_of(module, &declaration);
        *binding_of(module, &declaration) = module->declarations.count;
        ptx_push(&module->job->module_arena, &module->declarations, declaration);
    } while (!is_parameter && ptx_accept(lexer, ","));
}

/* parameters: '(' (declaration (',' declaration)*)? ')' */
static void parse_parameters(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_definition *definition)
{
    ptx_expect(lexer, "(");
    for (uint32_t index = 0; !ptx_at(lexer, ")"); index++) {
        if (index)
            ptx_expect(lexer, ",");
        uint32_t added = module->declarations.count;
        ptx_parse_declaration(module, lexer, (struct ptx_declaration){.depth = 1, .is_always_in_scope = true}, true);
        if (added == module->declarations.count)
            ptx_fail(module->job, lexer->token.span.start, "expected a parameter");
        definition->parameter_count++;
        struct ptx_declaration *parameter = &module->declarations.items[added];
        definition->takes_varying_arguments |= parameter->is_array && !parameter->size;
        if (index < 64 && parameter->size == sizeof(uint64_t) && !parameter->is_array && !parameter->type.is_float &&
            !parameter->is_register)
            definition->pointer_sized_parameters |= 1ULL << index;
    }
    definition->parameters_end = ptx_take(lexer).span.start;
}

static void parse_thread_limit(struct ptx_lexer *lexer, struct ptx_definition *definition, bool is_required)
{
    uint64_t sizes[3] = {1, 1, 1}, count = 0;
    do
        sizes[count++] = cg_min(take_count(lexer, "a number of threads"), MAX_THREADS);
    while (count < 3 && ptx_accept(lexer, ","));
    /* .maxntid limits only the product of the three sizes, so any one dimension may be that large. */
    for (size_t i = 0; i < 3; i++)
        definition->max_threads[i] =
            (uint32_t)(is_required ? sizes[i] : cg_min(sizes[0] * sizes[1] * sizes[2], MAX_THREADS));
}

/* signature: attribute? parameters? name parameters? directive* */
void ptx_parse_signature(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_definition *definition)
{
    parse_attributes(lexer, &(struct ptx_declaration){0});
    if (ptx_at(lexer, "(")) {
        struct ptx_definition results = {0};
        parse_parameters(module, lexer, &results);
        definition->has_pointer_sized_result = results.parameter_count == 1 && results.pointer_sized_parameters;
    }
    definition->name = ptx_intern_span(module, ptx_expect_kind(lexer, TOKEN_WORD, "a function's name").span);
    definition->name_end = lexer->taken_end;
    definition->parameters_end = PTX_NONE;
    if (ptx_at(lexer, "("))
        parse_parameters(module, lexer, definition);
    while (!ptx_at(lexer, "{") && !ptx_at(lexer, ";")) {
        /* A prototype needs no semicolon, so the start of the next statement ends it too. */
        if (ptx_at_declaration(lexer) || ptx_at(lexer, ".func") || ptx_at(lexer, ".entry") ||
            ptx_at(lexer, ".visible") || ptx_at(lexer, ".extern") || ptx_at(lexer, ".weak"))
            return;
        struct ptx_span directive = ptx_take(lexer).span;
        bool is_required = ptx_span_is(module->job, directive, ".reqntid");
        if (is_required || ptx_span_is(module->job, directive, ".maxntid")) {
            parse_thread_limit(lexer, definition, is_required);
        } else if (ptx_span_is(module->job, directive, ".maxnreg")) {
            definition->max_registers = take_count(lexer, "a number of registers");
            definition->maxnreg = (struct ptx_span){directive.start, lexer->taken_end - directive.start};
        } else if (ptx_span_is(module->job, directive, ".pragma")) {
            ptx_skip_past(lexer, ";");
        }
    }
}

void ptx_leave_scope(struct ptx_module *module, uint32_t depth)
{
    while (module->declarations.count && module->declarations.items[module->declarations.count - 1].depth >= depth) {
        const struct ptx_declaration *declaration = &module->declarations.items[--module->declarations.count];
        *binding_of(module, declaration) = declaration->shadowed;
    }
}

uint32_t ptx_resolve(const struct ptx_module *module, const char *text, size_t length, uint32_t *number)
{
    enum { MAX_DIGITS = 9 };
    uint32_t name = ptx_find_name(module, text, length);
    uint32_t best = name == PTX_NONE ? PTX_NONE : module->names.items[name].binding;
    *number = 0;
    /* %r12 may be number 12 of %r<N>, or number 2 of %r1<N>. The latest declaration wins. */
    for (uint32_t digits = 1, value = 0, worth = 1; digits < length && digits <= MAX_DIGITS; digits++, worth *= 10) {
        char digit = text[length - digits];
        if (digit < '0' || digit > '9')
            break;
        value += worth * (uint32_t)(digit - '0');
        name = ptx_find_name(module, text, length - digits);
        uint32_t family = name == PTX_NONE ? PTX_NONE : module->names.items[name].numbered_binding;
        for (; family != PTX_NONE && value >= module->declarations.items[family].numbered; ptx_spend(module->job, 1))
            family = module->declarations.items[family].shadowed;
        if (family != PTX_NONE && (best == PTX_NONE || family > best)) {
            best = family;
            *number = value;
        }
    }
    return best;
}
