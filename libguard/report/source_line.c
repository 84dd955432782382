#include "libguard/report/source_line.h"

#include "libguard/support/paths.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20, CHUNK = 64 << 10, LONGEST_LINE = 240 };

/* Where `line` starts, or -1. */
static off_t find_line(int file, unsigned line, char *chunk)
{
    off_t start = 0;
    while (line > 1) {
        ssize_t length = pread(file, chunk, CHUNK, start);
        if (length <= 0)
            return -1;
        ssize_t at = 0;
        while (at < length && line > 1)
            line -= chunk[at++] == '\n';
        start += at;
    }
    return start;
}

static char *read_line(int file, unsigned line, char *chunk)
{
    off_t start = find_line(file, line, chunk);
    ssize_t length = start < 0 ? -1 : pread(file, chunk, CHUNK - 1, start);
    if (length <= 0)
        return NULL;
    chunk[length] = '\0';
    const char *text = chunk + strspn(chunk, " \t");
    size_t kept = cg_min(strcspn(text, "\r\n"), LONGEST_LINE);
    while (kept && (text[kept - 1] == ' ' || text[kept - 1] == '\t'))
        kept--;
    return kept ? strndup(text, kept) : NULL;
}

/* The path comes from debug information, and opening a device or a FIFO could have effects, or block. */
static int open_source(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

char *cg_source_line(const char *folder, const char *path, unsigned line)
{
    if (!path || !line)
        return NULL;
    struct cg_text whole = {0};
    cg_path_join(&whole, folder, path);
    int file = whole.failed ? -1 : open_source(whole.data);
    cg_text_free(&whole);
    if (file < 0)
        return NULL;
    char *chunk = malloc(CHUNK);
    char *text = chunk ? read_line(file, line, chunk) : NULL;
    free(chunk);
    close(file);
    return text;
}
