#include "libguard/report/output.h"

#include "libguard/options/path_pattern.h"
#include "libguard/report/json_writer.h"
#include "libguard/report/sink.h"
#include "libguard/support/paths.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct log {
    const char *pattern; /* NULL if there is no such log */
    struct cg_sink sink;
    bool complained;
};

static struct {
    const struct cg_options *options;
    char *folder;
    long rank;
    char host[CG_HOST_NAME_SIZE];
    struct log text, json;
} output;

static void resolve(struct log *log, const char *pattern)
{
    free(log->sink.path);
    *log = (struct log){.pattern = pattern, .sink.create = true};
    if (!pattern)
        return;
    struct cg_text expanded = {0}, path = {0};
    cg_path_expand(pattern, &expanded);
    cg_path_join(&path, output.folder, cg_text_string(&expanded));
    if (expanded.failed || path.failed)
        cg_text_free(&path);
    log->sink.path = path.data;
    cg_text_free(&expanded);
}

static void resolve_logs(void)
{
    output.rank = cg_process_rank();
    cg_host_name(output.host);
    resolve(&output.text, output.options->log_file);
    resolve(&output.json, output.options->json_file);
}

void cg_output_configure(const struct cg_options *options)
{
    free(output.folder);
    output.options = options;
    output.folder = getcwd(NULL, 0);
    cg_stderr_init();
    resolve_logs();
}

struct cg_style cg_output_style(void)
{
    enum cg_color color = output.options->color;
    bool on_terminal = color == CG_COLOR_AUTO && !output.text.pattern && cg_terminal_takes_color(STDERR_FILENO);
    return (struct cg_style){.color = color == CG_COLOR_ALWAYS || on_terminal,
                             .whole = output.options->verbosity >= 2,
                             .rank = output.rank,
                             .folder = output.folder};
}

static void complain(struct log *log, int error)
{
    if (log->complained)
        return;
    log->complained = true;
    char line[640], cause[64];
    int length = snprintf(line, sizeof line, "cudaguard: can't write to %.400s (%s), so that log goes to stderr\n",
                          log->sink.path ? log->sink.path : log->pattern, strerror_r(error, cause, sizeof cause));
    cg_stderr_append(line, cg_min((size_t)length, sizeof line - 1));
}

static void append(struct log *log, const char *lines)
{
    size_t length = strlen(lines);
    if (log->pattern) {
        int error = log->sink.path ? cg_sink_append(&log->sink, lines, length) : ENOMEM;
        if (!error)
            return;
        complain(log, error);
    }
    cg_stderr_append(lines, length);
}

void cg_output_start(void)
{
    resolve_logs();
    /* Appending nothing creates the file, or says at once that it can't be written. */
    if (output.text.pattern)
        append(&output.text, "");
}

void cg_output_text(const char *lines)
{
    if (*lines)
        append(&output.text, lines);
}

/* Formats the seconds since 1970 from integers, because a double would follow the program's locale. */
static void format_time(char *text, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(text, size, "%lld.%06ld", (long long)now.tv_sec, now.tv_nsec / 1000);
}

bool cg_output_begin_json_line(struct cg_text *json, const char *type)
{
    if (!output.json.pattern)
        return false;
    char time[48];
    format_time(time, sizeof time);
    cg_json_open(json, NULL, '{');
    cg_json_string(json, "type", type);
    cg_json_signed(json, "pid", getpid());
    cg_json_string(json, "host", output.host);
    cg_text_printf(json, ",\"time\":%s", time);
    if (output.rank >= 0)
        cg_json_signed(json, "rank", output.rank);
    return true;
}

/* Writes a line without allocating. It can't escape characters, so a host name ends at its first unusual one. */
static void write_essentials(const char *type, const char *essentials)
{
    char line[768], time[48], rank[32] = "";
    format_time(time, sizeof time);
    if (output.rank >= 0)
        snprintf(rank, sizeof rank, ",\"rank\":%ld", output.rank);
    int host = (int)strspn(output.host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    snprintf(line, sizeof line, "{\"type\":\"%s\",\"pid\":%d,\"host\":\"%.*s\",\"time\":%s%s%s}\n", type, getpid(),
             host, output.host, time, rank, essentials);
    append(&output.json, line);
}

void cg_output_end_json_line(struct cg_text *json, const char *type, const char *essentials)
{
    cg_text_add(json, "}\n");
    if (json->failed)
        write_essentials(type, essentials);
    else
        append(&output.json, json->data);
    cg_text_free(json);
}
