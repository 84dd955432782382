#include "libguard/options/options.h"

#include "libguard/options/kernel_names.h"
#include "libguard/options/quoting.h"
#include "libguard/support/paths.h"
#include "libguard/support/spelling.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"
#define SEPARATORS ":\n"

const struct cg_option cg_option_table[CG_OPTION_COUNT] = {
#define CG_OPTION(type, name, syntax, default_value, help) \
    {#name, &cg_syntax_##syntax, default_value, help, offsetof(struct cg_options, name)},
#include "libguard/options/options.def"
#undef CG_OPTION
};

const struct cg_option *cg_option_nearest(const char *name, size_t length)
{
    const struct cg_option *nearest = cg_option_table;
    unsigned least = UINT32_MAX;
    for (size_t i = 0; i < CG_OPTION_COUNT; i++) {
        unsigned distance = cg_spelling_distance(name, length, cg_option_table[i].name);
        if (distance < least) {
            least = distance;
            nearest = &cg_option_table[i];
        }
    }
    return nearest;
}

const struct cg_option *cg_option_find(const char *name, size_t length)
{
    for (size_t i = 0; i < CG_OPTION_COUNT; i++) {
        if (cg_spelled_alike(name, length, cg_option_table[i].name))
            return &cg_option_table[i];
    }
    return NULL;
}

void cg_option_append(struct cg_text *settings, const char *name, const char *value)
{
    cg_text_printf(settings, "%s%s=", settings->length ? ":" : "", name);
    cg_add_quoted(settings, value);
}

/* Returns the path that an option is set to, or NULL if it has none. */
static const char *path_of(const struct cg_options *options, const struct cg_option *option)
{
    bool takes_path =
        option->syntax == &cg_syntax_log || option->syntax == &cg_syntax_file || option->syntax == &cg_syntax_folder;
    return takes_path ? *(char *const *)((const char *)options + option->offset) : NULL;
}

/* Appends a folder's name to the value of an option. A % is doubled where it would start a pattern. */
static void add_folder(struct cg_text *value, const struct cg_option *option, const char *folder)
{
    for (; *folder; folder++)
        cg_text_printf(value, "%c%s", *folder, option->syntax == &cg_syntax_log && *folder == '%' ? "%" : "");
}

static void anchor(const struct cg_option *option, const char *path, const char *folder, struct cg_text *settings)
{
    /* A path that starts with %q{VAR} is left alone, because the variable may hold an absolute path. */
    if (!path || !*path || *path == '/' || (option->syntax == &cg_syntax_log && strncmp(path, "%q", 2) == 0))
        return;
    struct cg_text whole = {0};
    add_folder(&whole, option, folder);
    cg_text_printf(&whole, "/%s", path);
    cg_option_append(settings, option->name, cg_text_string(&whole));
    settings->failed |= whole.failed;
    cg_text_free(&whole);
}

void cg_options_anchor(const struct cg_options *options, const char *folder, struct cg_text *settings)
{
    for (size_t i = 0; i < CG_OPTION_COUNT; i++) {
        if (options->expanded[i])
            cg_option_append(settings, cg_option_table[i].name, options->expanded[i]);
        anchor(&cg_option_table[i], path_of(options, &cg_option_table[i]), folder, settings);
    }
}

/* A shell leaves the ~ in --flag=~/x and in a quoted variable, so it is expanded here. */
static bool expand_home(struct cg_options *options, const struct cg_option *option, struct cg_text *error)
{
    const char *path = path_of(options, option);
    if (!path || *path != '~')
        return true;
    struct cg_text home = {0}, whole = {0};
    const char *rest = cg_path_home(&home, path);
    add_folder(&whole, option, cg_text_string(&home));
    cg_text_add(&whole, rest ? rest : "");
    bool good = rest && !home.failed && !whole.failed;
    if (!rest)
        cg_text_printf(error, "%s is '%s', but that home folder is unknown; write the whole path", option->name, path);
    else if (!good)
        cg_text_printf(error, "out of memory while reading %s", option->name);
    *(char **)((char *)options + option->offset) = options->expanded[option - cg_option_table] = whole.data;
    cg_text_free(&home);
    return good;
}

static size_t without_trailing_blanks(const char *text, size_t length)
{
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    return length;
}

/* Finds `b=2` in the value of `a=1 b=2`, which would otherwise be taken for part of a path. */
static bool holds_another_setting(const char *value)
{
    while ((value = strpbrk(value, BLANKS ",;"))) {
        size_t length = strcspn(++value, BLANKS ",;=");
        if (value[length] == '=' && cg_option_find(value, length))
            return true;
    }
    return false;
}

/* value: quoted | the characters up to a separator. Returns what follows, or NULL with the cause in `problem`. */
static const char *read_value(const char *at, struct cg_text *value, const char **problem)
{
    at += strspn(at, BLANKS);
    if (!cg_is_quote(*at)) {
        size_t length = strcspn(at, SEPARATORS);
        cg_text_append(value, at, without_trailing_blanks(at, length));
        *problem = "runs into the next setting; separate settings with ':'";
        return holds_another_setting(cg_text_string(value)) ? NULL : at + length;
    }
    *problem = "has no closing quote";
    at = cg_read_quoted(at, value);
    if (!at)
        return NULL;
    at += strspn(at, BLANKS);
    *problem = "goes on after its closing quote; separate settings with ':'";
    return strcspn(at, SEPARATORS) == 0 ? at : NULL;
}

static bool set(struct cg_options *options, const struct cg_option *option, const struct cg_text *value,
                struct cg_text *error)
{
    char **given = &options->given[option - cg_option_table];
    free(*given);
    *given = value->failed ? NULL : strdup(cg_text_string(value));
    if (!*given)
        cg_text_printf(error, "out of memory while reading %s", option->name);
    else if (!option->syntax->read(option, *given, (char *)options + option->offset))
        cg_text_printf(error, "%s takes %s, not '%s'", option->name, option->syntax->accepted, *given);
    else
        return true;
    return false;
}

static void refuse_name(const char *name, size_t length, struct cg_text *error)
{
    const struct cg_option *nearest = cg_option_nearest(name, length);
    cg_text_printf(error, "unknown option '%.*s'; the nearest is %s, which takes %s", (int)length, name, nearest->name,
                   nearest->syntax->accepted);
}

/* setting: name ['=' value]. Only a flag may go without a value. Returns what follows, or NULL on an error. */
static const char *read_setting(struct cg_options *options, const char *at, bool follows_another, struct cg_text *error)
{
    const char *name = at;
    at += strcspn(at, "=" SEPARATORS);
    size_t length = without_trailing_blanks(name, (size_t)(at - name));
    const struct cg_option *option = cg_option_find(name, length);
    if (!option) {
        refuse_name(name, length, error);
        if (follows_another && *at != '=')
            cg_text_add(error, " (quote a value that holds ':', as in kernel_name='ns::f*')");
        return NULL;
    }
    if (*at != '=' && option->syntax->placeholder) {
        cg_text_printf(error, "%s needs a value: %s", option->name, option->syntax->accepted);
        return NULL;
    }

    struct cg_text value = {0};
    const char *problem = NULL;
    if (*at == '=')
        at = read_value(at + 1, &value, &problem);
    else
        cg_text_add(&value, "1");
    if (!at)
        cg_text_printf(error, "the value of %s %s", option->name, problem);
    else if (!set(options, option, &value, error))
        at = NULL;
    cg_text_free(&value);
    return at;
}

static void set_defaults(struct cg_options *options)
{
    *options = (struct cg_options){0};
    for (const struct cg_option *option = cg_option_table; option < cg_option_table + CG_OPTION_COUNT; option++)
        option->syntax->read(option, option->default_value, (char *)options + option->offset);
}

bool cg_options_parse(struct cg_options *options, const char *settings, struct cg_text *error)
{
    set_defaults(options);
    const char *at = settings ? settings : "";
    for (bool follows_another = false; at && *(at += strspn(at, BLANKS SEPARATORS)); follows_another = true)
        at = read_setting(options, at, follows_another, error);
    bool good = at;
    for (size_t i = 0; good && i < CG_OPTION_COUNT; i++)
        good = expand_home(options, &cg_option_table[i], error);
    if (!good)
        cg_options_free(options);
    return good;
}

void cg_options_free(struct cg_options *options)
{
    for (size_t i = 0; i < CG_OPTION_COUNT; i++) {
        free(options->given[i]);
        free(options->expanded[i]);
    }
    set_defaults(options);
}

bool cg_options_want_kernel(const struct cg_options *options, const char *mangled, const char *demangled)
{
    return (!options->kernel_name || cg_kernel_matches_any(options->kernel_name, mangled, demangled)) &&
           !(options->kernel_name_exclude && cg_kernel_matches_any(options->kernel_name_exclude, mangled, demangled));
}
