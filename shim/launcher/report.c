/* `cudaguard report`: merges JSON logs, and writes them as text, SARIF or JUnit. */
#include "libguard/support/paths.h"
#include "shim/launcher/commands.h"
#include "shim/launcher/report_formats.h"

#include <errno.h>
#include <fts.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define INCOMPLETE_STATUS 1

static const char usage[] =
    "Usage: cudaguard report [flags] LOG...\n"
    "Merges the JSON logs of many processes into one list. A LOG is a file, - for the standard input,\n"
    "or a folder, whose *.jsonl and *.json files are read, in its subfolders too.\n"
    "\n"
    "  --format=text|sarif|junit  what to write (default text)\n"
    "  -o, --output=FILE          where to write it (default the standard output)\n"
    "  --root=FOLDER              source paths are given relative to it (default the current folder)\n"
    "  --allow-incomplete         exit 0 even if a log is cut off, damaged or has no summary\n"
    "  --suppressions=FILE, --gen-suppressions, --error-exitcode=N, --print-limit=N, --verbosity=N,\n"
    "  --color=auto|always|never  as for a run\n"
    "\n"
    "Exits 86 for an error in any log, else 1 for an incomplete log, else 0; 125 if it can't do its work.\n";

enum { FORMAT = 256, ROOT, ALLOW_INCOMPLETE, RUN_OPTION };

static const struct option flags[] = {
    {"format", required_argument, NULL, FORMAT},
    {"output", required_argument, NULL, 'o'},
    {"root", required_argument, NULL, ROOT},
    {"allow-incomplete", no_argument, NULL, ALLOW_INCOMPLETE},
    {"help", no_argument, NULL, 'h'},
    {"suppressions", required_argument, NULL, RUN_OPTION},
    {"gen-suppressions", no_argument, NULL, RUN_OPTION},
    {"error-exitcode", required_argument, NULL, RUN_OPTION},
    {"print-limit", required_argument, NULL, RUN_OPTION},
    {"verbosity", required_argument, NULL, RUN_OPTION},
    {"color", required_argument, NULL, RUN_OPTION},
    {0},
};

struct job {
    cg_report_format *format;
    char *output, *root;
    bool allow_incomplete, help;
    struct cg_options options;
    struct cg_logs logs;
    struct cg_map files_read;
    struct cg_text error;
};

static bool choose_format(struct job *job, const char *name)
{
    static const struct {
        const char *name;
        cg_report_format *format;
    } formats[] = {{"text", cg_format_text}, {"sarif", cg_format_sarif}, {"junit", cg_format_junit}};
    for (size_t i = 0; i < CG_COUNT(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            job->format = formats[i].format;
            return true;
        }
    }
    cg_text_printf(&job->error, "--format takes text, sarif or junit, not '%s'", name);
    return false;
}

/* A shell leaves the ~ in --flag=~/x, so it is expanded here. */
static bool read_path(struct job *job, char **path, const char *given)
{
    struct cg_text whole = {0};
    const char *rest = cg_path_home(&whole, given);
    if (rest)
        cg_text_add(&whole, rest);
    else
        cg_text_printf(&job->error, "the home folder in '%s' is unknown; write the whole path", given);
    free(*path);
    *path = rest && !whole.failed ? strdup(cg_text_string(&whole)) : NULL;
    cg_text_free(&whole);
    return *path;
}

static bool read_flags(struct job *job, int argc, char **argv)
{
    struct cg_text settings = {0};
    bool good = true;
    for (int flag, index = 0; good && (flag = getopt_long(argc, argv, ":o:h", flags, &index)) != -1;) {
        if (flag == FORMAT)
            good = choose_format(job, optarg ? optarg : "");
        else if (flag == 'o')
            good = read_path(job, &job->output, optarg ? optarg : "");
        else if (flag == ROOT)
            good = read_path(job, &job->root, optarg ? optarg : "");
        else if (flag == ALLOW_INCOMPLETE)
            job->allow_incomplete = true;
        else if (flag == 'h')
            job->help = true;
        else if (flag == RUN_OPTION)
            cg_option_append(&settings, flags[index].name, optarg ? optarg : "1");
        else {
            cg_text_printf(&job->error, "%s %s; see cudaguard report --help", argv[optind - 1],
                           flag == ':' ? "needs a value" : "is not understood");
            good = false;
        }
    }
    good = good && cg_options_parse(&job->options, cg_text_string(&settings), &job->error);
    cg_text_free(&settings);
    return good;
}

static bool cannot(struct job *job, const char *verb, const char *path)
{
    cg_text_printf(&job->error, "can't %s %s: %s", verb, path, strerror(errno));
    return false;
}

/* Shell patterns that overlap can name a file twice, so each file is known by its inode and read once. */
static enum cg_log_result read_file(struct job *job, const char *path)
{
    FILE *file = fopen(path, "re");
    struct stat status;
    if (!file) {
        cannot(job, "read", path);
        return CG_LOG_UNREADABLE;
    }
    uint64_t key = fstat(fileno(file), &status) == 0 ? cg_key_with(status.st_dev, status.st_ino) : 0;
    enum cg_log_result result =
        cg_map_get(&job->files_read, key) ? CG_LOG_READ : cg_logs_read(&job->logs, path, file, &job->error);
    if (result == CG_LOG_READ)
        cg_map_put(&job->files_read, key, job);
    fclose(file);
    return result;
}

static bool is_named_like_a_log(const char *name)
{
    const char *ending = strrchr(name, '.');
    return ending && (strcmp(ending, ".jsonl") == 0 || strcmp(ending, ".json") == 0);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* Reads one entry of a folder if it is a log, and counts it. Returns false if the command must stop. */
static bool read_entry(struct job *job, const FTSENT *entry, size_t *count)
{
    errno = entry->fts_errno;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        return cannot(job, "read", entry->fts_path);
    if (!is_named_like_a_log(entry->fts_name) || S_ISDIR(entry->fts_statp->st_mode))
        return true;
    if (entry->fts_info == FTS_DEFAULT) {
        cg_text_printf(&job->error, "%s is a pipe or a device; name it by itself to have it read", entry->fts_path);
        return false;
    }
    enum cg_log_result result = read_file(job, entry->fts_path);
    *count += result == CG_LOG_READ;
    /* Subfolders, such as those of a build, often hold other tools' JSON. */
    if (result != CG_LOG_FOREIGN || entry->fts_level == 1)
        return result == CG_LOG_READ;
    cg_say("skipped: %s", cg_text_string(&job->error));
    cg_text_free(&job->error);
    return true;
}

static bool read_folder(struct job *job, char *folder)
{
    FTS *tree = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, by_name);
    if (!tree)
        return cannot(job, "read", folder);
    bool good = true;
    size_t count = 0;
    for (FTSENT *entry; good && (entry = fts_read(tree));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else
            good = read_entry(job, entry, &count);
    }
    good = good && (!errno || cannot(job, "read", folder));
    fts_close(tree);
    if (good && !count)
        cg_text_printf(&job->error, "%s holds no *.jsonl or *.json log; a process that never uses CUDA writes none",
                       folder);
    return good && count;
}

static bool read_logs(struct job *job, char **paths)
{
    if (!*paths) {
        cg_text_add(&job->error, "name at least one log; see cudaguard report --help");
        return false;
    }
    bool good = !job->options.suppressions ||
                cg_suppressions_load(&job->logs.suppressions, job->options.suppressions, &job->error);
    for (; good && *paths; paths++) {
        struct stat status;
        if (strcmp(*paths, "-") == 0)
            good = cg_logs_read(&job->logs, "the standard input", stdin, &job->error) == CG_LOG_READ;
        else if (stat(*paths, &status) == 0 && S_ISDIR(status.st_mode))
            good = read_folder(job, *paths);
        else
            good = read_file(job, *paths) == CG_LOG_READ;
    }
    cg_logs_finish(&job->logs);
    return good && !job->logs.out_of_memory;
}

static bool write_text(struct job *job, const struct cg_text *text)
{
    struct stat status;
    if (job->output && stat(job->output, &status) == 0 && S_ISREG(status.st_mode) &&
        cg_map_get(&job->files_read, cg_key_with(status.st_dev, status.st_ino))) {
        cg_text_printf(&job->error, "%s is one of the logs, and won't be overwritten", job->output);
        return false;
    }
    FILE *file = job->output ? fopen(job->output, "we") : stdout;
    bool written = file && fputs(cg_text_string(text), file) >= 0;
    if (file)
        written &= (job->output ? fclose(file) : fflush(file)) == 0;
    return written || cannot(job, "write", job->output ? job->output : "the report");
}

/* The root need not exist here: the logs may come from another machine. */
static bool find_root(struct job *job, struct cg_text *root)
{
    char *here = getcwd(NULL, 0);
    if (!here)
        return cannot(job, "find", "the current folder");
    cg_path_join(root, here, job->root ? job->root : ".");
    free(here);
    if (!root->failed)
        cg_path_tidy(root->data);
    return !root->failed;
}

static bool write_report(struct job *job)
{
    struct cg_text root = {0}, text = {0};
    bool good = find_root(job, &root);
    if (good) {
        enum cg_color color = job->format == cg_format_text ? job->options.color : CG_COLOR_NEVER;
        bool on_terminal = color == CG_COLOR_AUTO && !job->output && cg_terminal_takes_color(STDOUT_FILENO);
        struct cg_style style = {color == CG_COLOR_ALWAYS || on_terminal, job->options.verbosity >= 2, -1, root.data};
        job->format(&text, &job->logs, &style, &job->options);
        good = !text.failed && write_text(job, &text);
    }
    /* If the report goes to a file or isn't text, the problems are printed too, so a CI log shows why it failed. */
    for (size_t i = 0; good && (job->output || job->format != cg_format_text) && i < job->logs.problems.count; i++)
        cg_say("%s", job->logs.problems.items[i].text);
    cg_text_free(&root);
    cg_text_free(&text);
    return good;
}

static int exit_status(const struct job *job)
{
    bool failed = job->logs.totals.errors > 0, incomplete = false;
    for (size_t i = 0; i < job->logs.problems.count; i++) {
        failed |= job->logs.problems.items[i].fails_run;
        incomplete |= !job->logs.problems.items[i].fails_run;
    }
    if (failed && job->options.error_exitcode)
        return (int)job->options.error_exitcode;
    return incomplete && !job->allow_incomplete ? INCOMPLETE_STATUS : EXIT_SUCCESS;
}

int cg_report_main(int argc, char **argv)
{
    struct job job = {.format = cg_format_text};
    int status = CG_USAGE_EXIT_STATUS;
    bool understood = read_flags(&job, argc, argv);
    if (understood && job.help)
        status = fputs(usage, stdout) < 0 ? CG_USAGE_EXIT_STATUS : EXIT_SUCCESS;
    else if (understood && read_logs(&job, argv + optind) && write_report(&job))
        status = exit_status(&job);
    else
        cg_say("%s", job.error.length ? job.error.data : "out of memory");
    free(job.output);
    free(job.root);
    cg_options_free(&job.options);
    cg_logs_free(&job.logs);
    cg_map_free(&job.files_read);
    cg_text_free(&job.error);
    return status;
}
