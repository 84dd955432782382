#include "libguard/support/paths.h"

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
