#include "libguard/report/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_TIMEOUT_MS = 5000 };

static bool started_without_stderr;

/* A pipe keeps a write whole only up to PIPE_BUF. Past that we break between lines, so that none is garbled. */
static size_t next_piece(const char *lines, size_t length, bool regular)
{
    if (regular || length <= PIPE_BUF)
        return length;
    const char *end = memrchr(lines, '\n', PIPE_BUF);
    if (!end)
        end = memchr(lines, '\n', length);
    return end ? (size_t)(end + 1 - lines) : length;
}

static bool wait_for_room(int file)
{
    struct pollfd wanted = {.fd = file, .events = POLLOUT};
    return poll(&wanted, 1, WRITE_TIMEOUT_MS) != 0;
}

static int write_pieces(int file, const char *lines, size_t length, size_t *written)
{
    struct stat status;
    bool regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    while (*written < length) {
        ssize_t done = write(file, lines + *written, next_piece(lines + *written, length - *written, regular));
        int error = done < 0 ? errno : EIO;
        if (done > 0)
            *written += (size_t)done;
        else if (error != EINTR && !(error == EAGAIN && wait_for_room(file)))
            return error;
    }
    return 0;
}

/* A closed pipe raises SIGPIPE and a file size limit SIGXFSZ, and either would kill the program. */
static int write_without_signals(int file, const char *lines, size_t length, size_t *written)
{
    sigset_t raised, before, pending;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    sigpending(&pending);
    *written = 0;
    int error = write_pieces(file, lines, length, written);
    int ours = error == EPIPE ? SIGPIPE : SIGXFSZ;
    if ((error == EPIPE || error == EFBIG) && !sigismember(&pending, ours)) {
        sigdelset(&raised, ours == SIGPIPE ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int cg_sink_append(struct cg_sink *sink, const char *lines, size_t length)
{
    /* Without O_NONBLOCK, opening a FIFO that nobody reads would hang the program. */
    int file =
        open(sink->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (sink->create ? O_CREAT : 0), 0666);
    if (file < 0)
        return errno;
    size_t written;
    int error = sink->torn ? write_without_signals(file, "\n", 1, &written) : 0;
    if (!error) {
        error = write_without_signals(file, lines, length, &written);
        sink->torn = error && written;
    }
    /* A network file system may report a full disk only now. */
    if (close(file) != 0 && !error && errno != EINTR)
        error = errno;
    return error;
}

void cg_stderr_init(void)
{
    started_without_stderr = fcntl(STDERR_FILENO, F_GETFD) < 0;
}

int cg_stderr_append(const char *lines, size_t length)
{
    /* The program may have closed stderr and opened a data file, which then got descriptor 2 and must not get our text.
     * Such a file is usually close-on-exec, while a stderr that was redirected with dup2 never is. */
    int flags = fcntl(STDERR_FILENO, F_GETFD);
    if (started_without_stderr || flags < 0 || (flags & FD_CLOEXEC))
        return EBADF;
    size_t written;
    return write_without_signals(STDERR_FILENO, lines, length, &written);
}
