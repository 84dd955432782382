#include "shim/launcher/run.h"

#include "libguard/report/report.h"
#include "shim/launcher/commands.h"
#include "shim/launcher/environment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct cg_run_result cg_run_guarded(char **command, const char *settings, const struct cg_options *options)
{
    struct cg_run_result outcome = {.program.status = CG_USAGE_EXIT_STATUS};
    struct cg_status_file source;
    if (!cg_environment_arrange(settings, options))
        return outcome;
    if (!cg_status_file_open(&source)) {
        cg_say("can't follow child processes without a writable TMPDIR or /proc: %s", strerror(errno));
        return outcome;
    }
    outcome.program = cg_child_run(command);
    if (!cg_status_file_close(&source, outcome.program.pid, &outcome.reported))
        cg_say("warning: the status file was removed or can't be read, so errors in child processes may be missed");
    return outcome;
}

/* A bad suppression file should stop the run now, and not when some descendant first uses CUDA. */
static bool files_are_usable(const struct cg_options *options)
{
    struct cg_text error = {0};
    bool usable = cg_report_configure(options, &error);
    if (!usable)
        cg_say("%s", cg_text_string(&error));
    cg_text_free(&error);
    return usable;
}

static bool judge_children(const struct cg_run_status *reported, const struct cg_options *options)
{
    if (!options->child_errors)
        return true;
    if (reported->running_child && options->verbosity)
        cg_say("warning: process %d still runs; what it finds from now on can't fail this run",
               reported->running_child);
    if (reported->failed_children == 1)
        cg_say("child process %d had errors", reported->failed_child);
    else if (reported->failed_children)
        cg_say("%zu child processes had errors", reported->failed_children);
    return reported->failed_children == 0;
}

static bool judge_use_of_cuda(const struct cg_run_status *reported, const struct cg_options *options)
{
    bool required = options->require & CG_REQUIRE_CUDA;
    if (!reported->used_cuda && (required || options->verbosity))
        cg_say("%s: no process used CUDA, so nothing was checked. If one did, it is statically linked or set-user-ID, "
               "or its LD_PRELOAD was cleared",
               required ? "require=cuda is not met" : "warning");
    return reported->used_cuda || !required;
}

int cg_run(char **command, const char *settings, const struct cg_options *options)
{
    if (!files_are_usable(options))
        return CG_USAGE_EXIT_STATUS;
    struct cg_run_result outcome = cg_run_guarded(command, settings, options);
    if (!outcome.program.started)
        return outcome.program.status;

    const struct cg_run_status *reported = &outcome.reported;
    bool clean = judge_children(reported, options) && !reported->program_failed;
    bool requirements_met = judge_use_of_cuda(reported, options) && !reported->program_missed_requirement &&
                            !(options->child_errors && reported->child_missed_requirement);
    if (outcome.program.signal)
        cg_die_by_signal(outcome.program.signal);
    if (outcome.program.status || (clean && requirements_met))
        return outcome.program.status;
    /* error_exitcode=0 only stops errors from failing the run. An unmet requirement still fails it. */
    return options->error_exitcode || requirements_met ? (int)options->error_exitcode : EXIT_FAILURE;
}
