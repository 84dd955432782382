#include "shim/launcher/arguments.h"

#include "libguard/report/suppressions.h"
#include "libguard/support/paths.h"
#include "shim/launcher/commands.h"
#include "shim/launcher/manual.h"
#include "shim/launcher/places.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *flag;
    void (*print)(void);
} pages[] = {
    {"-h", cg_print_help},
    {"--help", cg_print_help},
    {"--help=man", cg_print_man_page},
    {"--help=markdown", cg_print_option_table},
    {"-V", cg_print_version},
    {"--version", cg_print_version},
};

static bool read_page(struct cg_arguments *arguments, const char *word)
{
    for (size_t i = 0; i < CG_COUNT(pages); i++) {
        if (strcmp(word, pages[i].flag) == 0)
            arguments->page = pages[i].print;
    }
    return arguments->page;
}

static void refuse_flag(const char *word, const char *name, size_t length)
{
    const struct cg_option *nearest = cg_option_nearest(name, length);
    struct cg_text flag = {0};
    cg_add_flag(&flag, nearest);
    cg_say("unknown flag '%.*s'; the nearest is %s: option %s takes %s. See cudaguard --help",
           (int)(name + length - word), word, cg_text_string(&flag), nearest->name, nearest->syntax->accepted);
    cg_text_free(&flag);
}

/* flag: --name | --no-name | --name=value | --name value. Returns the words that follow, or NULL on an error. */
static char **read_flag(struct cg_text *settings, char **words)
{
    const char *word = *words++;
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, "=");
    const char *value = name[length] ? name + length + 1 : NULL;

    const struct cg_option *option = cg_option_find(name, length);
    if (!option && !value && strncmp(name, "no-", 3) == 0) {
        const struct cg_option *negated = cg_option_find(name + 3, length - 3);
        option = negated && !negated->syntax->placeholder ? negated : NULL;
        value = "0";
    }
    if (!option || name != word + 2) {
        refuse_flag(word, name, length);
        return NULL;
    }
    if (!value)
        value = option->syntax->placeholder ? *words++ : "1";
    if (!value || (value == words[-1] && strncmp(value, "--", 2) == 0)) {
        cg_say("%s needs a value: %s", word, option->syntax->accepted);
        return NULL;
    }
    /* Rules from an outer run's pipe must not pass for those of a new pipe with the same name. */
    if (option == &cg_option_table[CG_OPTION_INDEX_suppressions])
        unsetenv(CG_PIPED_RULES_VARIABLE);
    cg_option_append(settings, option->name, value);
    return words;
}

static bool parse(struct cg_options *options, const char *settings, const char *origin)
{
    struct cg_text error = {0};
    cg_options_free(options);
    bool parsed = cg_options_parse(options, settings, &error);
    if (!parsed)
        cg_say("%s%s", origin, cg_text_string(&error));
    cg_text_free(&error);
    return parsed;
}

/* A child may close a descriptor such as that of >(...), or use its number for a file of its own. */
static void pin_descriptor(struct cg_text *settings, const char *option, const char *path)
{
    char *pinned = path && cg_path_is_descriptor(path) ? cg_descriptor_path(cg_path_last_part(path)) : NULL;
    if (pinned)
        cg_option_append(settings, option, pinned);
    free(pinned);
}

static bool settle_options(struct cg_arguments *arguments, const struct cg_text *flags)
{
    struct cg_options *options = &arguments->options;
    struct cg_text *settings = &arguments->settings;
    const char *inherited = getenv(CG_OPTIONS_VARIABLE);
    if (!parse(options, inherited, "in " CG_OPTIONS_VARIABLE ": "))
        return false;
    inherited = inherited ? inherited : "";
    cg_text_printf(settings, "%s%s%s", inherited, *inherited && flags->length ? ":" : "", cg_text_string(flags));
    if (!parse(options, cg_text_string(settings), ""))
        return false;

    char *folder = getcwd(NULL, 0);
    if (folder)
        cg_options_anchor(options, folder, settings);
    free(folder);
    pin_descriptor(settings, "log_file", options->log_file);
    pin_descriptor(settings, "json_file", options->json_file);
    if (settings->failed || flags->failed)
        cg_say("out of memory");
    return !settings->failed && !flags->failed && parse(options, cg_text_string(settings), "");
}

static bool read_words(struct cg_arguments *arguments, char **words, struct cg_text *flags)
{
    while (*words && **words == '-') {
        if (strcmp(*words, "--") == 0) {
            words++;
            break;
        }
        if (read_page(arguments, *words))
            return true;
        enum cg_translation translation = cg_checker_flag_translate(&arguments->checker_flags, &words, flags);
        if (translation == CG_NOT_TRANSLATED)
            words = read_flag(flags, words);
        if (!words || translation == CG_REFUSED)
            return false;
    }
    if (!settle_options(arguments, flags))
        return false;
    if (!*words)
        cg_say("no program to run. Usage: " CG_RUN_USAGE "; see cudaguard --help");
    arguments->command = words;
    return *words;
}

bool cg_arguments_read(struct cg_arguments *arguments, char **words)
{
    *arguments = (struct cg_arguments){0};
    struct cg_text flags = {0};
    bool read = read_words(arguments, words, &flags);
    cg_text_free(&flags);
    if (!read)
        cg_arguments_free(arguments);
    return read;
}

void cg_arguments_free(struct cg_arguments *arguments)
{
    cg_text_free(&arguments->settings);
    cg_options_free(&arguments->options);
    cg_checker_flags_free(&arguments->checker_flags);
}
