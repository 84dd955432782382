#include "shim/launcher/run_status.h"

#include "libguard/report/status_file.h"
#include "libguard/support/map.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_LINE 128

/* Sets of process ids. */
struct processes {
    struct cg_map failed, missed_requirement, unfinished;
};

bool cg_status_file_open(struct cg_status_file *source)
{
    if (!cg_shared_file_create(&source->file))
        return false;
    const char *outer = getenv(CG_STATUS_FILE_VARIABLE);
    source->outer_path = outer ? strdup(outer) : NULL;
    if (setenv(CG_STATUS_FILE_VARIABLE, source->file.path, 1) == 0)
        return true;
    cg_shared_file_remove(&source->file);
    free(source->outer_path);
    return false;
}

static bool starts_with_word(const char *line, const char *word)
{
    return strncmp(line, word, strlen(word)) == 0 && line[strlen(word)] == ' ';
}

/* False when out of memory. */
static bool count_line(const char *line, struct processes *processes, struct cg_run_status *reported)
{
    long pid = strtol(line + strcspn(line, " "), NULL, 10);
    if (pid <= 0)
        return true;
    if (starts_with_word(line, CG_STATUS_FAIL) && !cg_map_put(&processes->missed_requirement, (uint64_t)pid, reported))
        return false;
    if (starts_with_word(line, CG_STATUS_ERROR) || starts_with_word(line, CG_STATUS_FAIL))
        return cg_map_put(&processes->failed, (uint64_t)pid, reported);
    if (starts_with_word(line, CG_STATUS_DONE))
        cg_map_remove(&processes->unfinished, (uint64_t)pid);
    if (!starts_with_word(line, CG_STATUS_CUDA))
        return true;
    reported->used_cuda = true;
    return cg_map_put(&processes->unfinished, (uint64_t)pid, reported);
}

static void sum_up(struct processes *processes, pid_t program, struct cg_run_status *reported)
{
    reported->program_failed = cg_map_remove(&processes->failed, (uint64_t)program);
    reported->program_missed_requirement = cg_map_remove(&processes->missed_requirement, (uint64_t)program);
    reported->child_missed_requirement = processes->missed_requirement.count > 0;
    reported->failed_children = processes->failed.count;
    if (reported->failed_children)
        reported->failed_child = (pid_t)cg_map_next(&processes->failed, &(size_t){0})->key;
    size_t cursor = 0;
    for (struct cg_map_entry *entry; (entry = cg_map_next(&processes->unfinished, &cursor));) {
        if (kill((pid_t)entry->key, 0) == 0)
            reported->running_child = (pid_t)entry->key;
    }
}

static bool read_lines(FILE *lines, int outer, struct processes *processes, struct cg_run_status *reported)
{
    bool whole = true;
    rewind(lines);
    for (char line[LONGEST_LINE]; fgets(line, sizeof line, lines);) {
        whole &= count_line(line, processes, reported);
        if (outer >= 0)
            whole &= write(outer, line, strlen(line)) > 0;
    }
    return whole && !ferror(lines);
}

bool cg_status_file_close(struct cg_status_file *source, pid_t program, struct cg_run_status *reported)
{
    *reported = (struct cg_run_status){0};
    struct stat status;
    bool was_removed = source->file.on_disk && fstat(source->file.descriptor, &status) == 0 && status.st_nlink == 0;
    int outer = source->outer_path ? open(source->outer_path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    FILE *lines = fdopen(source->file.descriptor, "r");
    struct processes processes = {0};
    bool whole = lines && read_lines(lines, outer, &processes, reported) && !was_removed;
    sum_up(&processes, program, reported);

    cg_map_free(&processes.failed);
    cg_map_free(&processes.missed_requirement);
    cg_map_free(&processes.unfinished);
    if (outer >= 0)
        close(outer);
    if (lines) {
        fclose(lines);
        source->file.descriptor = -1;
    }
    cg_shared_file_remove(&source->file);
    free(source->outer_path);
    return whole;
}
