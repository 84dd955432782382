#include "libguard/support/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct cg_bytes map_descriptor(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return (struct cg_bytes){0};
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return (struct cg_bytes){0};
    }
    if (status.st_size == 0)
        return cg_bytes_of_string("");
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return data == MAP_FAILED ? (struct cg_bytes){0} : (struct cg_bytes){data, (size_t)status.st_size};
}

struct cg_bytes cg_map_file(const char *path)
{
    /* A FIFO isn't even opened: that would wake its writer, whose data would be lost to the intended reader. */
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
        errno = ESPIPE;
        return (struct cg_bytes){0};
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return (struct cg_bytes){0};
    struct cg_bytes file = map_descriptor(descriptor);
    int cause = errno;
    close(descriptor);
    errno = cause;
    return file;
}

void cg_unmap_file(struct cg_bytes file)
{
    /* The kernel unmaps whole pages anyway. ThreadSanitizer would remember the last one, and blame its next user. */
    if (file.size > 0)
        munmap((void *)file.data, cg_round_up(file.size, (size_t)getpagesize()));
}
