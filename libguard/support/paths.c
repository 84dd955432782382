#include "libguard/support/paths.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

void cg_path_join(struct cg_text *text, const char *folder, const char *path)
{
    if (folder && *path != '/')
        cg_text_printf(text, "%s/", folder);
    cg_text_add(text, path);
}

const char *cg_path_below(const char *folder, const char *path)
{
    size_t length = folder ? strlen(folder) : 0;
    if (!length || strncmp(path, folder, length) != 0 || path[length] != '/')
        return path;
    path += length + 1;
    return strncmp(path, "./", 2) == 0 ? path + 2 : path;
}

const char *cg_path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void cg_path_tidy(char *path)
{
    char *start = path + (*path == '/'), *to = start;
    size_t removable = 0;
    for (const char *from = start; *(from += strspn(from, "/"));) {
        size_t length = strcspn(from, "/");
        bool up = length == 2 && from[0] == '.' && from[1] == '.';
        if (up && removable) {
            char *slash = memrchr(start, '/', (size_t)(to - start));
            to = slash ? slash : start;
            removable--;
        } else if (length != 1 || *from != '.') {
            if (to != start)
                *to++ = '/';
            memmove(to, from, length);
            to += length;
            removable += !up;
        }
        from += length;
    }
    *to = '\0';
}

const char *cg_path_home(struct cg_text *home, const char *path)
{
    if (*path != '~')
        return path;
    size_t length = strcspn(path, "/");
    char *prefix = strndup(path, length);
    glob_t found = {0};
    bool is_known = prefix && glob(prefix, GLOB_TILDE_CHECK, NULL, &found) == 0 && found.gl_pathv[0][0] != '~';
    if (is_known)
        cg_text_add(home, found.gl_pathv[0]);
    globfree(&found);
    free(prefix);
    if (is_known)
        return path + length;
    /* A name such as ~notes.txt is a file's. */
    return length > 1 && !path[length] ? path : NULL;
}

bool cg_path_is_descriptor(const char *path)
{
    return strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
           strncmp(path, "/proc/self/fd/", strlen("/proc/self/fd/")) == 0;
}
