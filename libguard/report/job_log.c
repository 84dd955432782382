#include "libguard/report/job_log.h"

#include "libguard/options/path_pattern.h"
#include "libguard/report/details.h"
#include "libguard/report/json_writer.h"
#include "libguard/report/sink.h"
#include "libguard/report/status_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[PATH_MAX];
static struct cg_sink sink = {.path = path};
static uint64_t launchers_place;
static bool lost;

void cg_job_configure(void)
{
    const char *log = secure_getenv(CG_JOB_LOG_VARIABLE), *place = secure_getenv(CG_JOB_PLACE_VARIABLE);
    /* Unsetting the status file's variable hides a process from the launcher altogether. */
    snprintf(path, sizeof path, "%s", log && cg_status_has_launcher() ? log : "");
    launchers_place = place ? strtoull(place, NULL, 10) : 0;
}

bool cg_job_has_log(void)
{
    return *path;
}

uint64_t cg_job_place(void)
{
    uint64_t place = 0;
    for (char **entry = environ; entry && *entry; entry++) {
        static const char *const words[] = {"RANK", "SLURM_PROCID", "SLURM_STEP_ID"};
        /* The hashes are added, since a shell may change the order of the variables. */
        for (size_t i = 0; i < CG_COUNT(words); i++)
            place +=
                memmem(*entry, strcspn(*entry, "="), words[i], strlen(words[i])) ? cg_key_with_string(0, *entry) : 0;
    }
    return place;
}

bool cg_job_has_own_rank(void)
{
    return *path && cg_process_rank() >= 0 && cg_job_place() != launchers_place;
}

void cg_job_append(const char *lines, size_t length)
{
    lost |= *path && cg_sink_append(&sink, lines, length) != 0;
}

void cg_job_add_record(const struct cg_text *open_record, const char *report)
{
    if (!*path)
        return;
    struct cg_text line = {0};
    cg_text_add(&line, cg_text_string(open_record));
    cg_json_string(&line, "text", report);
    cg_text_add(&line, "}\n");
    if (open_record->failed || line.failed)
        lost = true;
    else
        cg_job_append(line.data, line.length);
    cg_text_free(&line);
}

bool cg_job_log_is_whole(void)
{
    return *path && !lost;
}
