/* The `cudaguard` command: runs a subcommand, prints help, or runs a program with the library preloaded. */
#include "shim/launcher/arguments.h"
#include "shim/launcher/commands.h"
#include "shim/launcher/run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
} subcommands[] = {{"doctor", cg_doctor_main}, {"inspect", cg_inspect_main}, {"report", cg_report_main}};

static int print(void (*page)(void))
{
    page();
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    cg_say("can't write to standard output: %s", strerror(errno));
    return CG_USAGE_EXIT_STATUS;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < CG_COUNT(subcommands); i++) {
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return subcommands[i].main(argc - 1, argv + 1);
    }

    struct cg_arguments arguments;
    int status = CG_USAGE_EXIT_STATUS;
    if (argc > 0 && cg_arguments_read(&arguments, argv + 1)) {
        const char *ctest_log = arguments.checker_flags.ctest_log;
        if (arguments.page)
            status = print(arguments.page);
        else if (!ctest_log || cg_ctest_log_start(ctest_log))
            status = cg_run(arguments.command, cg_text_string(&arguments.settings), &arguments.options);
        cg_arguments_free(&arguments);
    }
    return status;
}
