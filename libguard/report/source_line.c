#include "libguard/report/source_line.h"

#include "libguard/support/file.h"
#include "libguard/support/paths.h"

#include <string.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 64 << 20, LONGEST_LINE = 240 };

static char *copy_line(const char *text, unsigned line)
{
    for (; line > 1 && *text; text++)
        line -= *text == '\n';
    text += strspn(text, " \t");
    size_t kept = cg_min(strcspn(text, "\r\n"), LONGEST_LINE);
    while (kept && (text[kept - 1] == ' ' || text[kept - 1] == '\t'))
        kept--;
    return kept ? strndup(text, kept) : NULL;
}

struct cg_text cg_source_text(const char *folder, const char *path)
{
    struct cg_text whole_path = {0}, content = {0};
    if (!path)
        return content;
    cg_path_join(&whole_path, folder, path);
    /* The path comes from debug information, and opening a device or a FIFO could have side effects, or block. */
    struct stat status;
    bool is_usable = !whole_path.failed && stat(whole_path.data, &status) == 0 && S_ISREG(status.st_mode) &&
                     status.st_size <= LARGEST_FILE && cg_read_file(whole_path.data, LARGEST_FILE, &content) == 0;
    cg_text_free(&whole_path);
    if (!is_usable)
        cg_text_free(&content);
    return content;
}

char *cg_source_line(const char *folder, const char *path, unsigned line)
{
    struct cg_text content = cg_source_text(folder, line ? path : NULL);
    char *text = copy_line(cg_text_string(&content), line);
    cg_text_free(&content);
    return text;
}
