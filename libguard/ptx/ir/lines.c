/* Parses .file and .loc. Code that was inlined from a library's header gets the line of the user's call. */
#include "libguard/ptx/ir/lines.h"
#include "libguard/instrument/library_paths.h"

#include <stdlib.h>

static bool is_octal(char c)
{
    return c >= '0' && c <= '7';
}

/* Copies a string's contents without its escapes, and returns the end of the copy. */
static char *unquote(char *to, const struct ptx_job *job, struct ptx_span string)
{
    const char *end = job->text + string.start + string.length - 1;
    for (const char *from = job->text + string.start + 1; from < end; from++) {
        if (*from == '\\' && is_octal(from[1]) && is_octal(from[2]) && is_octal(from[3])) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            from += *from == '\\';
            *to++ = *from;
        }
    }
    return to;
}

/* file: N folder? path (',' time ',' size)? */
void ptx_parse_file(struct ptx_module *module, struct ptx_lexer *lexer)
{
    struct ptx_file file = {.number = ptx_expect_kind(lexer, TOKEN_INTEGER, "a file's number").integer};
    struct ptx_span first = ptx_expect_kind(lexer, TOKEN_STRING, "a path").span, second = {0};
    if (lexer->token.kind == TOKEN_STRING)
        second = ptx_take(lexer).span;
    char *path = ptx_allocate(&module->job->module_arena, (size_t)first.length + second.length);
    char *end = unquote(path, module->job, first);
    if (second.length) {
        *end++ = '/';
        unquote(end, module->job, second);
    }
    while (ptx_accept(lexer, ","))
        ptx_take(lexer);
    file.path = path;
    file.is_library = cg_is_library_path(path);
    file.is_portability_layer = cg_is_portability_layer_path(path);
    ptx_push(&module->job->module_arena, &module->files, file);
}

static int compare_files(const void *left, const void *right)
{
    const struct ptx_file *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

void ptx_sort_files(struct ptx_module *module)
{
    if (module->files.count)
        qsort(module->files.items, module->files.count, sizeof(struct ptx_file), compare_files);
}

/* place: file line column     `key` is set to a number that identifies the place. */
static struct ptx_source_line parse_place(const struct ptx_module *module, struct ptx_lexer *lexer, uint64_t *key)
{
    struct ptx_file wanted = {.number = ptx_expect_kind(lexer, TOKEN_INTEGER, "a file's number").integer};
    uint64_t line = ptx_expect_kind(lexer, TOKEN_INTEGER, "a line").integer;
    uint64_t column = lexer->token.kind == TOKEN_INTEGER ? ptx_take(lexer).integer : 0;
    *key = ((wanted.number << 44) ^ (line << 16) ^ column) & (UINT64_MAX >> 3);
    const struct ptx_file *file = NULL;
    if (module->files.count)
        file = bsearch(&wanted, module->files.items, module->files.count, sizeof wanted, compare_files);
    if (!file)
        return (struct ptx_source_line){0};
    uint32_t index = (uint32_t)(file - module->files.items), number = (uint32_t)cg_min(line, INT32_MAX);
    return (struct ptx_source_line){index, number, index, file->is_portability_layer ? number : 0};
}

static bool is_user_line(const struct ptx_module *module, struct ptx_source_line place)
{
    return place.line && !module->files.items[place.file].is_library;
}

/* location: place (',' function_name label ('+' N)? ',' inlined_at place)? */
void ptx_parse_location(struct ptx_module *module, struct ptx_lexer *lexer, struct ptx_source_line *current)
{
    struct cg_map *known = &module->job->inlined_lines;
    uint64_t key, caller_key;
    struct ptx_source_line place = parse_place(module, lexer, &key);
    if (ptx_accept(lexer, ",")) {
        ptx_skip_past(lexer, "inlined_at");
        struct ptx_source_line caller = parse_place(module, lexer, &caller_key);
        /* The caller may have been inlined too. Its own .loc came earlier, and its result was saved in `known`. */
        if (ptx_map_get(known, 4 * caller_key) != PTX_NONE)
            caller = (struct ptx_source_line){
                ptx_map_get(known, 4 * caller_key), ptx_map_get(known, 4 * caller_key + 1),
                ptx_map_get(known, 4 * caller_key + 2), ptx_map_get(known, 4 * caller_key + 3)};
        if (!is_user_line(module, place)) {
            struct ptx_source_line shown = is_user_line(module, caller) || !place.line ? caller : place;
            struct ptx_source_line layer = place.layer_line ? place : caller;
            place = (struct ptx_source_line){shown.file, shown.line, layer.layer_file, layer.layer_line};
        }
    }
    const uint32_t parts[] = {place.file, place.line, place.layer_file, place.layer_line};
    for (size_t i = 0; i < CG_COUNT(parts); i++)
        ptx_map_put(module->job, known, 4 * key + i, parts[i]);
    /* Line 0 marks code that the compiler merged or moved; the line before it is the best guess. */
    if (place.line)
        *current = place;
}
