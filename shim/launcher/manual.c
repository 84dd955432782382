#include "shim/launcher/manual.h"

#include <stdio.h>
#include <string.h>

#define HELP_WIDTH 80
#define HELP_INDENT 6

struct entry {
    const char *term, *text;
};

static const struct entry commands[] = {
    {CG_RUN_USAGE, "Run PROGRAM and its child processes, and report their bad accesses to GPU memory. No rebuild is "
                   "needed; source lines appear if it was built with -lineinfo and -g."},
    {"cudaguard inspect [FLAGS] FILE...", "Say which kernels in a program, library or module will get access checks."},
    {"cudaguard report [FLAGS] LOG...", "Merge JSON logs into one list of findings, as text, SARIF or JUnit."},
    {"cudaguard doctor", "Check the driver, the GPUs, the toolkit and nsys, and run a planted bug."},
    {"cudaguard --help[=man|markdown], cudaguard --version", "Describe cudaguard. Each command has a --help too."},
};

static const struct entry checker_flags[] = {
    {"--tool memcheck", "The same as --ctest-defects. Any other tool is refused."},
    {"--leak-check full|no", "The same as --leak-check=1 or 0."},
    {"--target-processes all|application-only", "The same as --child-errors=1 or 0."},
    {"--kernel-name kne=NAME|kns=PART",
     "The kernels with that name, or with that part in their name. Such filters add up, and --kernel-name-exclude "
     "takes them too."},
    {"--report-api-errors no, --launch-timeout N", "Accepted, with no effect."},
};

static const struct entry environment[] = {
    {CG_OPTIONS_VARIABLE,
     "The same options as name=value, separated by colons, as in json_file=run.%p.jsonl:leak_check=1. Quote a value "
     "that holds a colon. Flags are added after these, and the last setting wins."},
};

static const struct entry statuses[] = {
    {"86", "The program succeeded, but cudaguard found an error or a requirement was not met. See --error-exitcode."},
    {"125", "The command line or an option is wrong, or the launcher itself failed."},
    {"126, 127", "PROGRAM can't be run, or was not found."},
    {"any other", "PROGRAM's own. If a signal ended it, the same signal ends the launcher."},
};

struct style {
    void (*heading)(const char *title);
    void (*entry)(const char *term, const char *text);
};

static bool is_on_by_default(const struct cg_option *option)
{
    return !option->syntax->placeholder && strcmp(option->default_value, "1") == 0;
}

void cg_add_flag(struct cg_text *text, const struct cg_option *option)
{
    cg_text_add(text, "--");
    for (const char *at = option->name; *at; at++)
        cg_text_append(text, *at == '_' ? "-" : at, 1);
    if (option->syntax->placeholder)
        cg_text_printf(text, "=%s", option->syntax->placeholder);
    else if (is_on_by_default(option))
        cg_text_add(text, "=0|1");
}

static void print_section(const struct style *style, const char *title, const struct entry *entries, size_t count)
{
    style->heading(title);
    for (size_t i = 0; i < count; i++)
        style->entry(entries[i].term, entries[i].text);
}

static void print_manual(const struct style *style)
{
    print_section(style, "USAGE", commands, CG_COUNT(commands));
    style->heading("FLAGS");
    for (const struct cg_option *option = cg_option_table; option < cg_option_table + CG_OPTION_COUNT; option++) {
        struct cg_text flag = {0}, text = {0};
        cg_add_flag(&flag, option);
        cg_text_printf(&text, "%s Default: %s.", option->help, option->default_value);
        style->entry(cg_text_string(&flag), cg_text_string(&text));
        cg_text_free(&flag);
        cg_text_free(&text);
    }
    print_section(style, "FLAGS FROM CTEST AND CI SCRIPTS", checker_flags, CG_COUNT(checker_flags));
    print_section(style, "ENVIRONMENT", environment, CG_COUNT(environment));
    print_section(style, "EXIT STATUS", statuses, CG_COUNT(statuses));
}

void cg_print_version(void)
{
    puts("cudaguard " CUDAGUARD_VERSION_TEXT);
}

static void plain_heading(const char *title)
{
    printf("\n%s\n", title);
}

static void plain_entry(const char *term, const char *text)
{
    printf("  %s", term);
    for (int column = HELP_WIDTH; *text; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH)
            column = printf("\n%*s", HELP_INDENT - 1, "") - 1;
        column += printf(" %.*s", length, text);
        text += length;
    }
    putchar('\n');
}

void cg_print_help(void)
{
    puts("cudaguard: " CUDAGUARD_DESCRIPTION);
    print_manual(&(struct style){plain_heading, plain_entry});
}

static void roff_heading(const char *title)
{
    printf(".SH %s\n", title);
}

static void roff_text(const char *text)
{
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            putchar('\\');
        putchar(*text);
    }
}

static void roff_entry(const char *term, const char *text)
{
    fputs(".TP\n\\fB", stdout);
    roff_text(term);
    fputs("\\fR\n\\&", stdout);
    roff_text(text);
    putchar('\n');
}

void cg_print_man_page(void)
{
    puts(".TH CUDAGUARD 1 \"\" \"cudaguard " CUDAGUARD_VERSION_TEXT "\"\n"
         ".SH NAME\n"
         "cudaguard \\- " CUDAGUARD_DESCRIPTION);
    print_manual(&(struct style){roff_heading, roff_entry});
}

static void markdown_cell(const char *text, const char *quote)
{
    printf(" %s", quote);
    for (; *text; text++) {
        if (*text == '|')
            putchar('\\');
        putchar(*text);
    }
    printf("%s |", quote);
}

void cg_print_option_table(void)
{
    puts("| Option | Flag | Default | Meaning |\n|---|---|---|---|");
    for (const struct cg_option *option = cg_option_table; option < cg_option_table + CG_OPTION_COUNT; option++) {
        struct cg_text flag = {0};
        cg_add_flag(&flag, option);
        putchar('|');
        markdown_cell(option->name, "`");
        markdown_cell(cg_text_string(&flag), "`");
        markdown_cell(option->default_value, "`");
        markdown_cell(option->help, "");
        putchar('\n');
        cg_text_free(&flag);
    }
}
