#include "shim/launcher/run_status.h"

#include "libguard/report/status_file.h"
#include "libguard/support/map.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_LINE 128

struct tally {
    struct cg_map failed, missed_requirement, unfinished; /* sets of process ids */
    bool seeks_match, has_match, has_member, has_silent;
    size_t printed_summaries;
};

bool cg_status_file_open(struct cg_shared_file *file)
{
    if (!cg_shared_file_create(file))
        return false;
    cg_status_configure();
    if (setenv(CG_STATUS_FILE_VARIABLE, file->path, 1) == 0)
        return true;
    cg_shared_file_remove(file);
    return false;
}

static void add_process(struct cg_processes *processes, uint64_t pid)
{
    processes->count++;
    processes->example = (pid_t)pid;
}

/* False when out of memory. */
static bool count_word(const char *word, uint64_t pid, struct tally *tally, struct cg_run_status *reported)
{
    tally->seeks_match |= strcmp(word, CG_STATUS_SEEKS) == 0;
    tally->has_match |= strcmp(word, CG_STATUS_MATCH) == 0;
    tally->has_member |= strcmp(word, CG_STATUS_MEMBER) == 0;
    tally->has_silent |= strcmp(word, CG_STATUS_SILENT) == 0;
    tally->printed_summaries += strcmp(word, CG_STATUS_PRINTED) == 0;
    if (strcmp(word, CG_STATUS_FAIL) == 0 && !cg_map_put(&tally->missed_requirement, pid, tally))
        return false;
    if (strcmp(word, CG_STATUS_ERROR) == 0 || strcmp(word, CG_STATUS_FAIL) == 0)
        return cg_map_put(&tally->failed, pid, tally);
    if (strcmp(word, CG_STATUS_DONE) == 0)
        cg_map_remove(&tally->unfinished, pid);
    if (strcmp(word, CG_STATUS_CUDA) != 0)
        return true;
    reported->used_cuda = true;
    /* A process starts again after an exec. */
    if (cg_map_get(&tally->unfinished, pid))
        add_process(&reported->cut_short, pid);
    return cg_map_put(&tally->unfinished, pid, tally);
}

static bool read_lines(FILE *lines, struct tally *tally, struct cg_run_status *reported)
{
    bool whole = true;
    rewind(lines);
    for (char line[LONGEST_LINE]; fgets(line, sizeof line, lines);) {
        char *space = strchr(line, ' ');
        long pid = space ? strtol(space, NULL, 10) : 0;
        if (pid <= 0)
            continue;
        *space = '\0';
        whole &= count_word(line, (uint64_t)pid, tally, reported);
        cg_status_tell_of(line, (pid_t)pid);
    }
    return whole && !ferror(lines);
}

static void sum_up(struct tally *tally, pid_t program, mode_t lost, struct cg_run_status *reported)
{
    reported->program_failed = cg_map_remove(&tally->failed, (uint64_t)program);
    reported->unknown_process_failed = lost & (CG_STATUS_LOST_ERROR | CG_STATUS_LOST_FAIL);
    reported->program_missed_requirement =
        cg_map_remove(&tally->missed_requirement, (uint64_t)program) || lost & CG_STATUS_LOST_FAIL;
    reported->child_missed_requirement = tally->missed_requirement.count > 0;
    reported->owes_summary =
        tally->has_member || tally->printed_summaries > 1 || (tally->has_silent && !tally->printed_summaries);
    struct cg_map_entry *entry;
    for (size_t cursor = 0; (entry = cg_map_next(&tally->failed, &cursor));)
        add_process(&reported->failed_children, entry->key);
    /* What follows is inferred from lines that are absent, which proves nothing once a line was lost. */
    if (lost & CG_STATUS_LOST_OTHER) {
        reported->used_cuda = true;
        return;
    }
    reported->lacks_match = tally->seeks_match && !tally->has_match;
    for (size_t cursor = 0; (entry = cg_map_next(&tally->unfinished, &cursor));) {
        bool has_ended = kill((pid_t)entry->key, 0) != 0 && errno == ESRCH;
        add_process(has_ended ? &reported->cut_short : &reported->running, entry->key);
    }
}

bool cg_status_file_close(struct cg_shared_file *file, pid_t program, struct cg_run_status *reported)
{
    *reported = (struct cg_run_status){0};
    struct stat status = {0};
    bool was_removed = fstat(file->descriptor, &status) == 0 && file->on_disk && status.st_nlink == 0;
    mode_t lost = status.st_mode & (CG_STATUS_LOST_ERROR | CG_STATUS_LOST_FAIL | CG_STATUS_LOST_OTHER);
    cg_status_mark_lost(lost);
    FILE *lines = fdopen(file->descriptor, "r");
    struct tally tally = {0};
    bool whole = lines && read_lines(lines, &tally, reported) && !was_removed;
    sum_up(&tally, program, lost, reported);

    cg_map_free(&tally.failed);
    cg_map_free(&tally.missed_requirement);
    cg_map_free(&tally.unfinished);
    if (lines) {
        fclose(lines);
        file->descriptor = -1;
    }
    cg_shared_file_remove(file);
    return whole;
}
