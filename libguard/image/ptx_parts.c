#include "libguard/image/ptx_parts.h"

#include <string.h>

#define MAX_STATEMENTS 100 /* in a tiny kernel */
#define MIN_KERNELS_IN_PART 64
#define MAX_PARTS 32

typedef CG_VECTOR(struct cg_bytes) kernel_texts;

static bool is_one_of(uint8_t character, const char *characters)
{
    return character && strchr(characters, character);
}

/* Takes a string, a brace, a semicolon or a word from the start of `*text`. Empty at the end. */
static struct cg_bytes take_token(struct cg_bytes *text)
{
    *text = cg_ptx_skip_blanks(*text);
    size_t size = text->size > 0;
    if (cg_bytes_start_with(*text, "\"")) {
        while (size < text->size && text->data[size++] != '"')
            continue;
    } else if (size > 0 && !is_one_of(text->data[0], "{};")) {
        while (size < text->size && text->data[size] > ' ' && !is_one_of(text->data[size], "{};\"/"))
            size++;
    }
    struct cg_bytes token = cg_bytes_slice(*text, 0, size);
    *text = cg_bytes_from(*text, size);
    return token;
}

static bool is(struct cg_bytes token, const char *word)
{
    return token.size == strlen(word) && cg_bytes_start_with(token, word);
}

/* Skips past the next block in braces. False if there is none, or it has too many statements. */
static bool skip_block(struct cg_bytes *text)
{
    size_t depth = 0, statements = 0;
    for (struct cg_bytes token; (token = take_token(text)).size > 0;) {
        depth += is(token, "{");
        if (is(token, ";") && (depth == 0 || ++statements > MAX_STATEMENTS))
            return false;
        if (is(token, "}") && depth-- <= 1)
            return true;
    }
    return false;
}

/* False if the text has anything besides tiny kernels and what every part can have a copy of. */
static bool find_kernels(struct cg_bytes text, kernel_texts *kernels)
{
    for (struct cg_bytes token; (token = take_token(&text)).size > 0;) {
        if (is(token, ".visible") || is(token, ".entry")) {
            if ((is(token, ".visible") && !is(take_token(&text), ".entry")) || !skip_block(&text) ||
                !cg_vector_push(kernels, (struct cg_bytes){token.data, (size_t)(text.data - token.data)}))
                return false;
        } else if (is(token, ".section")) {
            if (!is(take_token(&text), ".debug_str") || !skip_block(&text))
                return false;
        } else if (token.data[0] == '.' && !is(token, ".version") && !is(token, ".target") &&
                   !is(token, ".address_size") && !is(token, ".file")) {
            return false;
        }
    }
    return true;
}

/* A part is the whole text without the kernels of the other parts. */
static void write_part(struct cg_text *out, struct cg_bytes text, const kernel_texts *kernels, size_t part,
                       size_t parts)
{
    const uint8_t *copied = text.data;
    for (size_t i = 0; i < kernels->count; i++) {
        struct cg_bytes kernel = kernels->items[i];
        if (i % parts == part)
            continue;
        cg_write_bytes(out, (struct cg_bytes){copied, (size_t)(kernel.data - copied)});
        copied = kernel.data + kernel.size;
    }
    cg_write_bytes(out, cg_bytes_from(text, (size_t)(copied - text.data)));
}

bool cg_recipe_split(const struct cg_recipe *whole, struct cg_recipe *parts)
{
    *parts = (struct cg_recipe){.target = whole->target, .machine_code = whole->machine_code, .linked = true};
    struct cg_input input = whole->inputs.items[0];
    struct cg_bytes text = input.bytes;
    kernel_texts kernels = {0};
    bool split = !whole->linked && !cg_ptxas_option(&input.options, "device-debug") && find_kernels(text, &kernels);
    size_t count = cg_min(kernels.count / MIN_KERNELS_IN_PART, MAX_PARTS);
    split = split && count > 1 && cg_vector_reserve(&parts->blocks, count) && cg_vector_reserve(&parts->inputs, count);
    cg_ptxas_options_add_flag(&input.options, "compile-only");
    for (size_t i = 0; i < count && split; i++) {
        struct cg_text part = {0};
        write_part(&part, text, &kernels, i, count);
        input.bytes = cg_bytes_of_text(&part);
        parts->blocks.items[parts->blocks.count++] = part.data;
        parts->inputs.items[parts->inputs.count++] = input;
        split = !part.failed;
    }
    cg_vector_free(&kernels);
    return split;
}
