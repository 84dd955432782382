#include "shim/launcher/checker_flags.h"

#include "libguard/support/glob.h"
#include "shim/launcher/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CTEST_LOG "*/Testing/Temporary/MemoryChecker.*.log"

/* A flag's rows are together. One without an option is accepted, and changes nothing. */
static const struct {
    const char *flag, *value_glob, *option, *value;
} rows[] = {
    {"--tool", "memcheck", "ctest_defects", "1"},
    {"--leak-check", "full", "leak_check", "1"},
    {"--leak-check", "no", "leak_check", "0"},
    {"--target-processes", "all", "child_errors", "1"},
    {"--target-processes", "application-only", "child_errors", "0"},
    {"--report-api-errors", "no", NULL, NULL},
    {"--launch-timeout", "[0-9]*", NULL, NULL},
};

/* The keys of a filter such as `kns=scan`, and the wildcard that goes on each side of its text. */
static const struct {
    const char *key, *wildcard;
} filter_keys[] = {{"kne=", ""}, {"kernel_name=", ""}, {"kns=", "*"}, {"kernel_substring=", "*"}, {"regex=", NULL}};

struct flag {
    const char *name, *value; /* `value` is NULL if the command line ends first */
    size_t length;
};

static bool is_named(struct flag flag, const char *name)
{
    return strlen(name) == flag.length && strncmp(flag.name, name, flag.length) == 0;
}

static bool value_matches(struct flag flag, const char *glob)
{
    return flag.value && cg_glob_matches(glob, strlen(glob), flag.value, strlen(flag.value));
}

static enum cg_translation translate_by_table(struct flag flag, struct cg_text *settings)
{
    struct cg_text accepted = {0};
    enum cg_translation result = CG_NOT_TRANSLATED;
    for (size_t i = 0; i < CG_COUNT(rows) && result == CG_NOT_TRANSLATED; i++) {
        if (!is_named(flag, rows[i].flag))
            continue;
        cg_text_printf(&accepted, "%s%s", accepted.length ? " or " : "",
                       *rows[i].value_glob == '[' ? "a number" : rows[i].value_glob);
        result = value_matches(flag, rows[i].value_glob) ? CG_TRANSLATED : CG_NOT_TRANSLATED;
        if (result == CG_TRANSLATED && rows[i].option)
            cg_option_append(settings, rows[i].option, rows[i].value);
    }
    if (result == CG_NOT_TRANSLATED && accepted.length && !cg_option_find(flag.name + 2, flag.length - 2)) {
        result = CG_REFUSED;
        if (flag.value)
            cg_say("cudaguard can't stand in for %.*s %s; that flag takes only %s", (int)flag.length, flag.name,
                   flag.value, accepted.data);
        else
            cg_say("%s needs a value: %s", flag.name, accepted.data);
    }
    cg_text_free(&accepted);
    return result;
}

static int filter_key_at(const char *at)
{
    for (size_t i = 0; at && i < CG_COUNT(filter_keys); i++) {
        if (strncmp(at, filter_keys[i].key, strlen(filter_keys[i].key)) == 0)
            return (int)i;
    }
    return -1;
}

/* filters: key '=' text {',' key '=' text}. They add to those of earlier flags, since a kernel may match any one. */
static enum cg_translation translate_filters(struct flag flag, const char *option, struct cg_text *globs,
                                             struct cg_text *settings)
{
    if (filter_key_at(flag.value) < 0)
        return CG_NOT_TRANSLATED;
    for (const char *at = flag.value; *at; at += strspn(at, ",")) {
        int key = filter_key_at(at), length = (int)strcspn(at, ",");
        int key_length = key < 0 ? 0 : (int)strlen(filter_keys[key].key);
        if (key < 0 || !filter_keys[key].wildcard || length == key_length) {
            cg_say("%.*s can't use the filter '%.*s'; write kne=NAME, kns=PART, or a glob such as '*scan*'",
                   (int)flag.length, flag.name, length, at);
            return CG_REFUSED;
        }
        cg_text_printf(globs, "%s%s%.*s%s", globs->length ? "," : "", filter_keys[key].wildcard, length - key_length,
                       at + key_length, filter_keys[key].wildcard);
        at += length;
    }
    cg_option_append(settings, option, cg_text_string(globs));
    settings->failed |= globs->failed;
    return CG_TRANSLATED;
}

/* A project's own MEMORYCHECK_COMMAND_OPTIONS replace `--tool memcheck`, so CTest is also known by its log's name. */
static enum cg_translation translate_ctest_log(const char *path, struct cg_checker_flags *flags,
                                               struct cg_text *settings)
{
    struct cg_text pattern = {0};
    for (const char *at = path; *at; at++)
        cg_text_printf(&pattern, "%c%s", *at, *at == '%' ? "%" : "");
    cg_option_append(settings, "log_file", cg_text_string(&pattern));
    cg_option_append(settings, "ctest_defects", "1");
    settings->failed |= pattern.failed;
    cg_text_free(&pattern);
    flags->ctest_log = path;
    return CG_TRANSLATED;
}

enum cg_translation cg_checker_flag_translate(struct cg_checker_flags *flags, char ***words, struct cg_text *settings)
{
    const char *word = **words;
    size_t length = strcspn(word, "=");
    struct flag flag = {word, word[length] ? word + length + 1 : (*words)[1], length};
    enum cg_translation result;
    if (is_named(flag, "--kernel-name"))
        result = translate_filters(flag, "kernel_name", &flags->wanted_kernels, settings);
    else if (is_named(flag, "--kernel-name-exclude"))
        result = translate_filters(flag, "kernel_name_exclude", &flags->excluded_kernels, settings);
    else if (is_named(flag, "--log-file") && value_matches(flag, CTEST_LOG))
        result = translate_ctest_log(flag.value, flags, settings);
    else
        result = translate_by_table(flag, settings);
    if (result == CG_TRANSLATED)
        *words += word[length] ? 1 : 2;
    return result;
}

void cg_checker_flags_free(struct cg_checker_flags *flags)
{
    cg_text_free(&flags->wanted_kernels);
    cg_text_free(&flags->excluded_kernels);
}

bool cg_ctest_log_start(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        cg_say("can't write CTest's log %s: %s", path, strerror(errno));
    return file >= 0 && close(file) == 0;
}
