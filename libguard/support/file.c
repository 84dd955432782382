#include "libguard/support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { WRITER_TIMEOUT_MS = 5000 };

static bool wait_for_data(int file, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, timeout_ms) != 0;
}

int cg_read_file(const char *path, size_t limit, struct cg_text *content)
{
    /* Without O_NONBLOCK, opening a FIFO that nobody writes would hang. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0)
        return errno;
    bool has_writer = wait_for_data(file, WRITER_TIMEOUT_MS);
    int error = 0;
    char chunk[1024];
    for (ssize_t length; !error && (length = read(file, chunk, sizeof chunk)) != 0;) {
        has_writer = true;
        if (length > 0)
            cg_text_append(content, chunk, (size_t)length);
        else if (errno == EAGAIN)
            wait_for_data(file, -1);
        else if (errno != EINTR)
            error = errno;
        if (content->failed || content->length > limit)
            error = content->failed ? ENOMEM : EFBIG;
    }
    close(file);
    return has_writer ? error : ETIMEDOUT;
}
