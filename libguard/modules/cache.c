/* One file for each value, named by its key: a checksum of key and value, then the value. A file is written under
 * another name and renamed, so a reader sees all of it or none. */
#include "libguard/modules/cache.h"

#include "libguard/support/vector.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define KEY_DIGITS 32
#define SUFFIX ".cudaguard"
#define TEMPORARY_SUFFIX ".XXXXXX"
#define NAME_SIZE (KEY_DIGITS + sizeof SUFFIX TEMPORARY_SUFFIX)
#define LARGEST_SHARE 4  /* no value takes more than this fraction of the limit */
#define TRIM_INTERVAL 16 /* a process trims at its first write, then after each such fraction of the limit */

static char folder[PATH_MAX];
static uint64_t size_limit;
static _Atomic uint64_t written_since_trim;

struct cg_key cg_key_of(struct cg_bytes bytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.size);
    return (struct cg_key){hash.low64, hash.high64};
}

static void choose_folder(struct cg_text *chosen, const char *path)
{
    const char *xdg = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if (!path && xdg && xdg[0] == '/') {
        cg_text_printf(chosen, "%s/cudaguard", xdg);
    } else if (!path && home && home[0] == '/') {
        cg_text_printf(chosen, "%s/.cache/cudaguard", home);
    } else if (path && path[0] == '/') {
        cg_text_add(chosen, path);
    } else if (path && path[0]) {
        char *current = getcwd(NULL, 0); /* the program may change directory later */
        if (current)
            cg_text_printf(chosen, "%s/%s", current, path);
        free(current);
    }
}

void cg_cache_open(const char *path, uint64_t limit)
{
    struct cg_text chosen = {0};
    choose_folder(&chosen, path);
    bool usable = !chosen.failed && chosen.length < sizeof folder;
    snprintf(folder, sizeof folder, "%s", usable ? cg_text_string(&chosen) : "");
    cg_text_free(&chosen);
    size_limit = limit;
    atomic_store(&written_since_trim, limit);
}

static bool path_of(struct cg_text *path, struct cg_key key, const char *suffix)
{
    if (folder[0])
        cg_text_printf(path, "%s/%016" PRIx64 "%016" PRIx64 SUFFIX "%s", folder, key.high, key.low, suffix);
    return path->data && !path->failed;
}

static uint64_t checksum(struct cg_key key, struct cg_bytes value)
{
    return XXH3_64bits_withSeed(value.data, value.size, key.low ^ key.high);
}

static bool read_all(int file, uint8_t *to, size_t size)
{
    for (ssize_t done; size > 0; to += done, size -= (size_t)done)
        if ((done = TEMP_FAILURE_RETRY(read(file, to, size))) <= 0)
            return false;
    return true;
}

static bool write_all(int file, const uint8_t *from, size_t size)
{
    for (ssize_t done; size > 0; from += done, size -= (size_t)done)
        if ((done = TEMP_FAILURE_RETRY(write(file, from, size))) <= 0)
            return false;
    return true;
}

/* Read rather than mapped: a mapping faults if the file is cut short meanwhile. */
static bool read_value(int file, struct cg_key key, struct cg_text *value)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || (uint64_t)status.st_size > size_limit)
        return false;
    uint8_t *contents = malloc((size_t)status.st_size + 1);
    struct cg_bytes whole = {contents, (size_t)status.st_size};
    struct cg_bytes stored = cg_bytes_from(whole, sizeof(uint64_t));
    bool intact = stored.data && read_all(file, contents, whole.size) &&
                  cg_bytes_number(whole, 0, sizeof(uint64_t)) == checksum(key, stored);
    if (intact)
        cg_write_bytes(value, stored);
    free(contents);
    return intact && !value->failed;
}

bool cg_cache_get(struct cg_key key, struct cg_text *value)
{
    struct cg_text path = {0};
    int file = path_of(&path, key, "") ? open(path.data, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    cg_text_free(&path);
    if (file < 0)
        return false;
    bool found = read_value(file, key, value);
    if (found)
        futimens(file, NULL);
    close(file);
    return found;
}

struct stored_file {
    char name[NAME_SIZE];
    uint64_t size;
    struct timespec used;
};

static int newest_first(const void *left, const void *right)
{
    struct timespec a = ((const struct stored_file *)left)->used, b = ((const struct stored_file *)right)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec) - (a.tv_sec > b.tv_sec) : (int)(b.tv_nsec - a.tv_nsec);
}

/* The folder may hold the user's files too. Temporary files that a killed writer left count as ours. */
static bool is_ours(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strncmp(name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) == 0 &&
           strlen(name) < NAME_SIZE;
}

static void trim(void)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    CG_VECTOR(struct stored_file) files = {0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!is_ours(entry->d_name) || fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct stored_file file = {.size = (uint64_t)status.st_size, .used = status.st_mtim};
        memcpy(file.name, entry->d_name, strlen(entry->d_name));
        if (!cg_vector_push(&files, file))
            break;
    }
    if (files.count > 0)
        qsort(files.items, files.count, sizeof *files.items, newest_first);
    /* Leave room for what is written before the next trim. */
    uint64_t total = size_limit / TRIM_INTERVAL;
    CG_VECTOR_EACH (file, &files)
        if ((total += file->size) > size_limit)
            unlinkat(dirfd(listing), file->name, 0);
    cg_vector_free(&files);
    closedir(listing);
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_file(char *temporary, const char *path, struct cg_key key, struct cg_bytes value)
{
    if (access(folder, F_OK) != 0)
        make_folders(temporary);
    int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0)
        return false;
    uint64_t sum = checksum(key, value);
    bool written = write_all(file, (const uint8_t *)&sum, sizeof sum) && write_all(file, value.data, value.size);
    if (close(file) == 0 && written && rename(temporary, path) == 0)
        return true;
    unlink(temporary);
    return false;
}

/* Writing past the process's limit on a file's size would kill it. */
static bool may_write(uint64_t size)
{
    struct rlimit limit;
    return size <= size_limit / LARGEST_SHARE && getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

void cg_cache_put(struct cg_key key, struct cg_bytes value)
{
    struct cg_text path = {0}, temporary = {0};
    uint64_t size = sizeof(uint64_t) + value.size;
    if (may_write(size) && path_of(&path, key, "") && path_of(&temporary, key, TEMPORARY_SUFFIX) &&
        write_file(temporary.data, path.data, key, value) &&
        atomic_fetch_add(&written_since_trim, size) + size > size_limit / TRIM_INTERVAL) {
        written_since_trim = 0;
        trim();
    }
    cg_text_free(&path);
    cg_text_free(&temporary);
}
