#include "shim/launcher/places.h"

#include "libguard/support/text.h"
#include "shim/launcher/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* LD_PRELOAD can't hold these: the loader splits it at a space or a colon, with no way to escape them, and expands
 * $. */
#define UNLISTABLE " :$"

static CG_PRINTF(1) char *path_of(const char *format, ...)
{
    char *path;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&path, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : path;
}

char *cg_own_path(void)
{
    /* Without a program interpreter the loader was run by name, and /proc/self/exe is the loader. */
    if (!getauxval(AT_BASE))
        return realpath(program_invocation_name, NULL);
    char *path = realpath("/proc/self/exe", NULL);
    return path ? path : realpath((const char *)getauxval(AT_EXECFN), NULL);
}

static char *if_it_holds_the_library(const char *base, const char *relative)
{
    char *folder = path_of("%s/%s", base, relative);
    char *library = path_of("%s/%s/" CG_LIBRARY_NAME, base, relative);
    char *resolved = folder && library && access(library, R_OK) == 0 ? realpath(folder, NULL) : NULL;
    free(library);
    free(folder);
    return resolved;
}

char *cg_library_folder(void)
{
    char *program = cg_own_path();
    if (!program) {
        cg_say("can't tell where cudaguard is installed: %s", strerror(errno));
        return NULL;
    }
    const char *base = dirname(program);
    char *folder = if_it_holds_the_library(base, ".");
    if (!folder)
        folder = if_it_holds_the_library(base, CUDAGUARD_BIN_TO_LIB);
    if (!folder)
        cg_say("can't find a readable " CG_LIBRARY_NAME " in %s or %s/" CUDAGUARD_BIN_TO_LIB, base, base);
    free(program);
    return folder;
}

/* Returns a temporary folder that only this user can list or change. Other users can open a file in it by name. */
static char *private_folder(void)
{
    const char *temporary = getenv("TMPDIR");
    if (!temporary || *temporary != '/' || strpbrk(temporary, UNLISTABLE))
        temporary = P_tmpdir;
    char *folder = path_of("%s/cudaguard-%u", temporary, (unsigned)geteuid());
    const mode_t mode = S_IRWXU | S_IXGRP | S_IXOTH;
    if (folder && mkdir(folder, mode) == 0)
        chmod(folder, mode); /* whatever the umask */
    struct stat status;
    if (folder && lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & ALLPERMS & ~mode))
        return folder;
    free(folder);
    return NULL;
}

char *cg_descriptor_path(const char *number)
{
    /* getpid() would be wrong in a PID namespace that still has its parent's /proc. */
    char *self = realpath("/proc/self", NULL);
    char *path = self ? path_of("%s/fd/%s", self, number) : NULL;
    free(self);
    return path;
}

static char *name_in_proc(int descriptor)
{
    char number[16];
    snprintf(number, sizeof number, "%d", descriptor);
    return cg_descriptor_path(number);
}

/* Moves a descriptor above 2. If the launcher started with stderr closed, its messages would land in that file. */
static int above_standard_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

static bool links_to(const char *link, const char *target)
{
    char found[PATH_MAX];
    ssize_t length = readlink(link, found, sizeof found);
    return length == (ssize_t)strlen(target) && memcmp(found, target, (size_t)length) == 0;
}

/* Makes a symbolic link to `folder`. It is never removed, since descendants may outlive the launcher. */
static char *link_to(const char *folder)
{
    char *parent = private_folder();
    char *link = parent ? path_of("%s/lib-%016" PRIx64, parent, (uint64_t)XXH3_64bits(folder, strlen(folder))) : NULL;
    free(parent);
    if (link && (symlink(folder, link) == 0 || links_to(link, folder)))
        return link;
    free(link);
    return NULL;
}

char *cg_listable_name(const char *folder)
{
    char *name = strpbrk(folder, UNLISTABLE) ? link_to(folder) : strdup(folder);
    if (name)
        return name;
    int descriptor = above_standard_streams(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
    name = descriptor >= 0 ? name_in_proc(descriptor) : NULL;
    if (!name)
        cg_say("'%s' can't stand in LD_PRELOAD, and there is neither a writable TMPDIR nor /proc to give it another "
               "name; install cudaguard under a path with no space, ':' or '$'",
               folder);
    return name;
}

static bool create_on_disk(struct cg_shared_file *file)
{
    /* A descendant may change user, so anyone may append. The random name keeps other processes from finding it. */
    const mode_t mode = S_IRUSR | S_IWUSR | S_IWGRP | S_IWOTH;
    uint64_t secret[2];
    char *parent = private_folder();
    char *path = parent && getrandom(secret, sizeof secret, GRND_NONBLOCK) == sizeof secret
                     ? path_of("%s/run-%016" PRIx64 "%016" PRIx64, parent, secret[0], secret[1])
                     : NULL;
    free(parent);
    int descriptor = path ? above_standard_streams(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)) : -1;
    *file = (struct cg_shared_file){descriptor, path, descriptor >= 0};
    /* Writing an empty line detects a full disk now, and not when a descendant has an error to report. */
    if (descriptor >= 0 && fchmod(descriptor, mode) == 0 && write(descriptor, "\n", 1) == 1)
        return true;
    cg_shared_file_remove(file);
    return false;
}

bool cg_shared_file_create(struct cg_shared_file *file)
{
    if (create_on_disk(file))
        return true;
    file->descriptor = above_standard_streams(memfd_create("cudaguard-status", MFD_CLOEXEC));
    /* The file starts out executable, and descendants use those bits as marks. */
    file->path = file->descriptor >= 0 && fchmod(file->descriptor, S_IRUSR | S_IWUSR) == 0
                     ? name_in_proc(file->descriptor)
                     : NULL;
    if (!file->path)
        cg_shared_file_remove(file);
    return file->path;
}

void cg_shared_file_remove(struct cg_shared_file *file)
{
    if (file->on_disk && file->path)
        unlink(file->path);
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->path);
    *file = (struct cg_shared_file){.descriptor = -1};
}
