#include "libguard/support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int cg_read_file(const char *path, size_t limit, struct cg_text *content)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = 0;
    char chunk[2048];
    for (ssize_t length; !error && (length = read(file, chunk, sizeof chunk)) != 0;) {
        if (length > 0)
            cg_text_append(content, chunk, (size_t)length);
        else if (errno != EINTR)
            error = errno;
        if (content->failed || content->length > limit)
            error = content->failed ? ENOMEM : EFBIG;
    }
    close(file);
    return error;
}
