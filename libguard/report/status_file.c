#include "libguard/report/status_file.h"

#include "libguard/report/sink.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[PATH_MAX];
static struct cg_sink sink = {.path = path};

void cg_status_configure(void)
{
    const char *variable = secure_getenv(CG_STATUS_FILE_VARIABLE);
    snprintf(path, sizeof path, "%s", variable ? variable : "");
}

bool cg_status_has_launcher(void)
{
    return *path;
}

void cg_status_mark_lost(mode_t bits)
{
    /* Another process may change the mode at the same moment, so it is read back. */
    struct stat status;
    for (int tries = 0; tries < 3 && stat(path, &status) == 0 && (status.st_mode & bits) != bits; tries++)
        chmod(path, status.st_mode | bits);
}

void cg_status_tell_of(const char *word, pid_t process)
{
    char line[64];
    int length = snprintf(line, sizeof line, "%s %d\n", word, process);
    if (*path && cg_sink_append(&sink, line, (size_t)length) != 0)
        cg_status_mark_lost(strcmp(word, CG_STATUS_ERROR) == 0  ? CG_STATUS_LOST_ERROR
                            : strcmp(word, CG_STATUS_FAIL) == 0 ? CG_STATUS_LOST_FAIL
                                                                : CG_STATUS_LOST_OTHER);
}

void cg_status_tell(const char *word)
{
    cg_status_tell_of(word, getpid());
}
