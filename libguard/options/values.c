#include "libguard/options/values.h"

#include "libguard/options/path_pattern.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#define MAX_SIZE ((uint64_t)1 << 50)
#define MAX_PADDING ((uint64_t)1 << 30)
#define FENCE_PAGE ((uint64_t)2 << 20)

/* Returns the index of `word` among alternatives such as "a|b|c", or -1. */
static int index_among(const char *alternatives, const char *word)
{
    size_t wanted = strlen(word);
    for (int index = 0;; index++) {
        size_t length = strcspn(alternatives, "|");
        if (length == wanted && strncasecmp(alternatives, word, length) == 0)
            return index;
        if (!alternatives[length])
            return -1;
        alternatives += length + 1;
    }
}

/* Reads a number. Returns what follows its digits, or NULL if there are none or it exceeds `max`. */
static const char *read_digits(const char *value, uint64_t max, uint64_t *number)
{
    const char *at = value;
    for (*number = 0; *at >= '0' && *at <= '9'; at++) {
        *number = *number * 10 + (uint64_t)(*at - '0');
        if (*number > max)
            return NULL;
    }
    return at == value ? NULL : at;
}

static bool read_size(const struct cg_option *option, const char *value, void *field)
{
    uint64_t *bytes = field, max = option->syntax->max;
    const char *rest = read_digits(value, max, bytes);
    if (!rest)
        return false;
    int unit = index_among("|B|B|K|KB|KiB|M|MB|MiB|G|GB|GiB", rest + strspn(rest, " "));
    if (unit < 0 || *bytes > max >> (unit / 3 * 10))
        return false;
    *bytes <<= unit / 3 * 10;
    return true;
}

static bool read_flag(const struct cg_option *option, const char *value, void *field)
{
    (void)option;
    int index = index_among("0|1|no|yes|false|true|off|on", value);
    *(bool *)field = index % 2 == 1;
    return index >= 0;
}

static bool read_number(const struct cg_option *option, const char *value, void *field)
{
    uint64_t number;
    const char *rest = read_digits(value, option->syntax->max, &number);
    *(unsigned *)field = (unsigned)number;
    return rest && !*rest;
}

static bool read_padding(const struct cg_option *option, const char *value, void *field)
{
    *(uint64_t *)field = CG_PADDING_AUTO;
    return strcasecmp(value, "auto") == 0 || read_size(option, value, field);
}

static bool read_alignment(const struct cg_option *option, const char *value, void *field)
{
    return read_size(option, value, field) && __builtin_popcountll(*(uint64_t *)field) == 1;
}

/* The placeholder lists the choices in the order of their enum. */
static bool read_choice(const struct cg_option *option, const char *value, void *field)
{
    int index = index_among(option->syntax->placeholder, value);
    memcpy(field, &index, sizeof index);
    return index >= 0;
}

static bool read_require(const struct cg_option *option, const char *value, void *field)
{
    bool lists_both = index_among("cuda,access|access,cuda", value) >= 0;
    return read_choice(option, lists_both ? "both" : value, field);
}

static bool read_folder(const struct cg_option *option, const char *value, void *field)
{
    *(const char **)field = strcmp(value, option->default_value) == 0 ? NULL : value;
    return true;
}

static bool read_string(const struct cg_option *option, const char *value, void *field)
{
    return read_folder(option, *value ? value : option->default_value, field);
}

static bool read_log(const struct cg_option *option, const char *value, void *field)
{
    return cg_path_expand(value, NULL) && read_string(option, value, field);
}

const struct cg_option_syntax cg_syntax_flag = {NULL, "0 or 1", read_flag, 0};
const struct cg_option_syntax cg_syntax_number = {"N", "a whole number", read_number, UINT_MAX};
const struct cg_option_syntax cg_syntax_level = {"N", "0, 1, 2 or 3", read_number, 3};
const struct cg_option_syntax cg_syntax_status = {"N", "a number from 0 to 255", read_number, UCHAR_MAX};
const struct cg_option_syntax cg_syntax_size = {"SIZE", "a size such as 4096, 64K, 256M or 1G", read_size, MAX_SIZE};
const struct cg_option_syntax cg_syntax_padding = {"SIZE", "auto, or a size such as 512 or 4K, up to 1G", read_padding,
                                                   MAX_PADDING};
const struct cg_option_syntax cg_syntax_alignment = {"SIZE", "a power of two from 1 to 2M", read_alignment, FENCE_PAGE};
const struct cg_option_syntax cg_syntax_verify = {"launch|sync|exit", "launch, sync or exit", read_choice, 0};
const struct cg_option_syntax cg_syntax_machine_code = {"off|auto|all|force", "off, auto, all or force", read_choice,
                                                        0};
const struct cg_option_syntax cg_syntax_view_bounds = {"off|warn|error", "off, warn or error", read_choice, 0};
const struct cg_option_syntax cg_syntax_fence = {"off|end|start", "off, end or start", read_choice, 0};
const struct cg_option_syntax cg_syntax_color = {"auto|always|never", "auto, always or never", read_choice, 0};
const struct cg_option_syntax cg_syntax_require = {"none|cuda|access|both", "none, cuda, access or both", read_require,
                                                   0};
const struct cg_option_syntax cg_syntax_globs = {"GLOBS", "globs, separated by commas", read_string, 0};
const struct cg_option_syntax cg_syntax_file = {"FILE", "a path", read_string, 0};
const struct cg_option_syntax cg_syntax_folder = {"FOLDER", "a path, auto, or nothing", read_folder, 0};
const struct cg_option_syntax cg_syntax_log = {"FILE", "a path, in which % starts %p, %h, %r, %q{VAR} or %%", read_log,
                                               0};
