/* Runs the PTX rewriter on a file, with no driver: for tests, and for reading what it does. */
#include "libguard/ptx/rewrite.h"
#include "libguard/support/file.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: rewrite_ptx [--plain] [--no-twins] [--no-provenance] [--relocatable] [--global-state] [--unit N]\n"
    "                   [--arch N] [--isa N] [--registers KERNEL=N,...] [--init-check] [--sites] FILE\n"
    "Prints the rewritten PTX or, with --sites, its functions and their sites.\n";

static unsigned number(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

static unsigned listed_registers(void *list, const char *name)
{
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += *item == ',';
        if (strncmp(item, name, strlen(name)) == 0 && item[strlen(name)] == '=')
            return number(item + strlen(name) + 1);
    }
    return 0;
}

static void print_sites(const struct cg_unit *unit)
{
    static const char *const accesses[] = {"none", "read", "write", "atomic"};
    for (size_t i = 0; i < unit->function_count; i++)
        printf("function %s checked=%u unchecked=%u\n", unit->functions[i].name, unit->functions[i].checked_accesses,
               unit->functions[i].unchecked_accesses);
    for (const struct cg_site *site = unit->sites; site < unit->sites + unit->site_count; site++)
        printf("site %s %s ptx:%u %s:%u\n", unit->functions[site->function].name, accesses[site->access],
               site->position, site->line ? unit->files[site->file] : "?", site->line);
}

static bool parse_flags(int argc, char **argv, struct cg_ptx_settings *settings, bool *wants_sites)
{
    static const struct option flags[] = {
        {"plain", 0, NULL, 'p'},        {"no-provenance", 0, NULL, 'n'}, {"relocatable", 0, NULL, 'c'},
        {"global-state", 0, NULL, 'g'}, {"unit", 1, NULL, 'u'},          {"arch", 1, NULL, 'a'},
        {"registers", 1, NULL, 'r'},    {"isa", 1, NULL, 'i'},           {"sites", 0, NULL, 's'},
        {"no-twins", 0, NULL, 't'},     {"init-check", 0, NULL, 'w'},    {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        settings->plain |= flag == 'p';
        settings->init_check |= flag == 'w';
        settings->twins &= flag != 't';
        settings->provenance &= flag != 'n';
        settings->relocatable |= flag == 'c';
        settings->state_in_global_memory |= flag == 'g';
        settings->unit = flag == 'u' ? number(optarg) : settings->unit;
        settings->arch = flag == 'a' ? number(optarg) : settings->arch;
        settings->newest_isa = flag == 'i' ? number(optarg) : settings->newest_isa;
        settings->user = flag == 'r' ? optarg : settings->user;
        *wants_sites |= flag == 's';
        if (flag == '?')
            return false;
    }
    return optind == argc - 1;
}

int main(int argc, char **argv)
{
    struct cg_ptx_settings settings = {
        .provenance = true, .twins = true, .arch = 90, .newest_isa = 90, .original_registers = listed_registers};
    bool wants_sites = false;
    if (!parse_flags(argc, argv, &settings, &wants_sites)) {
        (void)fputs(usage, stderr);
        return 2;
    }
    const char *path = argv[optind];
    struct cg_text input = {0};
    struct cg_unit unit = {0};
    struct cg_ptx_error error = {0};
    int failure = cg_read_file(path, INT32_MAX, &input);
    if (failure)
        (void)fprintf(stderr, "%s: %s\n", path, strerror(failure));
    else
        failure = !cg_ptx_rewrite(cg_text_string(&input), input.length, &settings, &unit, &error);
    if (error.message[0])
        (void)fprintf(stderr, "%s:%u:%u: %s\n", path, error.line, error.column, error.message);
    if (wants_sites)
        print_sites(&unit);
    else
        (void)fputs(cg_text_string(&unit.text), stdout);
    cg_unit_free(&unit);
    cg_text_free(&input);
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
