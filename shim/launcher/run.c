#include "shim/launcher/run.h"

#include "libguard/options/path_pattern.h"
#include "libguard/report/report.h"
#include "libguard/report/status_file.h"
#include "shim/launcher/commands.h"
#include "shim/launcher/environment.h"
#include "shim/launcher/job.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cg_run_result cg_run_guarded(char **command, const char *settings, const struct cg_options *options)
{
    struct cg_run_result outcome = {.program.status = CG_USAGE_EXIT_STATUS};
    struct cg_shared_file source;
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
    if (reported->unknown_process_failed)
        cg_say("a process had errors, and no descriptor or disk space left to say which it was");
    if (!options->child_errors)
        return !reported->unknown_process_failed;
    if (reported->running.count && options->verbosity)
        cg_say("warning: process %d still runs; what it finds from now on can't fail this run",
               reported->running.example);
    if (reported->failed_children.count == 1)
        cg_say("child process %d had errors", reported->failed_children.example);
    else if (reported->failed_children.count)
        cg_say("%zu child processes had errors", reported->failed_children.count);
    return !reported->failed_children.count && !reported->unknown_process_failed;
}

/* Programs kill their workers on purpose, so this is only a warning. */
static void warn_of_sudden_ends(const struct cg_processes *cut_short)
{
    const char *rest = "without a summary, as after a signal or exec, so the last kernels may have gone unchecked";
    if (cut_short->count == 1)
        cg_say("warning: process %d ended %s", cut_short->example, rest);
    else if (cut_short->count)
        cg_say("warning: %zu processes ended %s", cut_short->count, rest);
}

static bool judge_kernel_name(const struct cg_run_status *reported)
{
    /* Other ranks, or other processes under an outer launcher, may have launched those kernels. */
    if (!reported->lacks_match || cg_process_rank() >= 0 || cg_status_has_launcher())
        return true;
    cg_say("require=access is not met: no process launched a kernel that kernel_name selects");
    return false;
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
    struct cg_shared_file job_log = cg_job_open(options);
    struct cg_run_result outcome = cg_run_guarded(command, settings, options);
    const struct cg_run_status *reported = &outcome.reported;
    struct cg_text summary = {0};
    cg_job_close(&job_log, reported, options, &summary);
    if (!outcome.program.started)
        return outcome.program.status;

    if (options->verbosity && !outcome.program.status)
        warn_of_sudden_ends(&reported->cut_short);
    bool clean = judge_children(reported, options) && !reported->program_failed;
    bool requirements_met = judge_use_of_cuda(reported, options) && judge_kernel_name(reported) &&
                            !reported->program_missed_requirement &&
                            !(options->child_errors && reported->child_missed_requirement);
    if (reported->program_missed_requirement && reported->cut_short.count)
        cg_say("the program missed require=access or an expectation");
    fputs(cg_text_string(&summary), stderr);
    cg_text_free(&summary);
    if (outcome.program.signal)
        cg_die_by_signal(outcome.program.signal);
    if (outcome.program.status || (clean && requirements_met))
        return outcome.program.status;
    /* error_exitcode=0 only stops errors from failing the run. An unmet requirement still fails it. */
    return options->error_exitcode || requirements_met ? (int)options->error_exitcode : EXIT_FAILURE;
}
