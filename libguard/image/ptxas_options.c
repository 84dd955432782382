#include "libguard/image/ptxas_options.h"

#include <stdio.h>
#include <string.h>

#define VALUE_LIMIT 24

struct option {
    const char *name, *short_name;
    bool takes_value;
};

/* The options that aren't listed here only name files, choose the target or control messages. */
static const struct option known_options[] = {
    {"allow-expensive-optimizations", "allow-expensive-optimizations", true},
    {"cloning", "cloning", true},
    {"compile-only", "c", false},
    {"def-load-cache", "dlcm", true},
    {"def-store-cache", "dscm", true},
    {"device-debug", "g", false},
    {"device-function-maxrregcount", "func-maxrregcount", true},
    {"device-stack-protector", "device-stack-protector", true},
    {"disable-optimizer-constants", "disable-optimizer-consts", false},
    {"dont-merge-basicblocks", "no-bb-merge", false},
    {"extensible-whole-program", "ewp", false},
    {"fmad", "fmad", true},
    {"force-load-cache", "flcm", true},
    {"force-store-cache", "fscm", true},
    {"generate-line-info", "lineinfo", false},
    {"legacy-bar-warp-wide-behavior", "legacy-bar-warp-wide-behavior", false},
    {"make-errors-visible-at-exit", "make-errors-visible-at-exit", false},
    {"maxntid", "maxntid", true},
    {"maxrregcount", "maxrregcount", true},
    {"minnctapersm", "minnctapersm", true},
    {"Ofast-compile", "Ofc", true},
    {"opt-level", "O", true},
    {"optimize-float-atomics", "opt-fp-atomics", false},
    {"override-directive-values", "override-directive-values", false},
    {"position-independent-code", "pic", true},
    {"register-usage-level", "regUsageLevel", true},
    {"return-at-end", "ret-end", false},
};

static bool is_separator(uint8_t character)
{
    return character <= ' ' || character == '=';
}

static struct cg_bytes next_word(struct cg_bytes *line)
{
    size_t start = 0;
    while (start < line->size && is_separator(line->data[start]))
        start++;
    size_t end = start;
    while (end < line->size && !is_separator(line->data[end]))
        end++;
    struct cg_bytes word = cg_bytes_slice(*line, start, end - start);
    *line = cg_bytes_from(*line, end);
    return word;
}

static bool is_word(struct cg_bytes word, const char *string)
{
    return word.size == strlen(string) && cg_bytes_start_with(word, string);
}

static const struct option *find_option(struct cg_bytes word)
{
    if (!cg_bytes_start_with(word, "-"))
        return NULL;
    word = cg_bytes_from(word, cg_bytes_start_with(word, "--") ? 2 : 1);
    for (size_t i = 0; i < CG_COUNT(known_options); i++)
        if (is_word(word, known_options[i].name) || is_word(word, known_options[i].short_name))
            return &known_options[i];
    return NULL;
}

static const char *find_word(const struct cg_ptxas_options *options, const char *name)
{
    size_t length = strlen(name);
    for (const char *word = options->text; *word; word = strchr(word, ' ') + 1)
        if (strncmp(word + 2, name, length) == 0 && is_separator((uint8_t)word[2 + length]))
            return word;
    return NULL;
}

void cg_ptxas_options_remove(struct cg_ptxas_options *options, const char *name)
{
    const char *word = find_word(options, name);
    if (!word)
        return;
    const char *rest = strchr(word, ' ') + 1;
    memmove(options->text + (word - options->text), rest, strlen(rest) + 1);
}

static void set(struct cg_ptxas_options *options, const char *name, struct cg_bytes value)
{
    cg_ptxas_options_remove(options, name);
    size_t used = strlen(options->text);
    if (value.size > VALUE_LIMIT || used + strlen(name) + value.size + sizeof "--= " > sizeof options->text)
        return;
    snprintf(options->text + used, sizeof options->text - used, "--%s%s%.*s ", name, value.size ? "=" : "",
             (int)value.size, value.size ? (const char *)value.data : "");
}

void cg_ptxas_options_add(struct cg_ptxas_options *options, struct cg_bytes command_line)
{
    for (struct cg_bytes word; (word = next_word(&command_line)).size > 0;) {
        const struct option *option = find_option(word);
        if (option)
            set(options, option->name, option->takes_value ? next_word(&command_line) : (struct cg_bytes){0});
        else if (word.size == strlen("-O3") && cg_bytes_start_with(word, "-O"))
            set(options, "opt-level", cg_bytes_from(word, 2));
    }
}

void cg_ptxas_options_add_flag(struct cg_ptxas_options *options, const char *name)
{
    set(options, name, (struct cg_bytes){0});
}

void cg_ptxas_options_add_number(struct cg_ptxas_options *options, const char *name, unsigned value)
{
    char digits[VALUE_LIMIT];
    snprintf(digits, sizeof digits, "%u", value);
    set(options, name, cg_bytes_of_string(digits));
}

const char *cg_ptxas_option(const struct cg_ptxas_options *options, const char *name)
{
    const char *word = find_word(options, name);
    if (!word)
        return NULL;
    const char *end = word + 2 + strlen(name);
    return *end == '=' ? end + 1 : end;
}
