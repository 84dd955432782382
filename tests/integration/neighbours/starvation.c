/*
 * Linked into a copy of the library with --wrap. Of its allocations, counted from 1, those from STARVE_FROM to
 * STARVE_TO fail. With neither set, their number is printed at the end.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static atomic_ulong allocations;

static unsigned long limit(const char *name)
{
    const char *value = getenv(name);
    return value ? strtoul(value, NULL, 10) : 0;
}

static bool starves(void)
{
    unsigned long number = ++allocations;
    if (number < limit("STARVE_FROM") || number > limit("STARVE_TO"))
        return false;
    errno = ENOMEM;
    return true;
}

__attribute__((destructor)) static void print_count(void)
{
    if (limit("STARVE_FROM") == 0)
        (void)fprintf(stderr, "allocations: %lu\n", allocations);
}

#define WRAP(Result, name, failure, parameters, arguments)      \
    Result __real_##name parameters;                            \
    Result __wrap_##name parameters                             \
    {                                                           \
        return starves() ? (failure) : __real_##name arguments; \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(void *, mmap, MAP_FAILED, (void *hint, size_t size, int protection, int flags, int file, off_t offset),
     (hint, size, protection, flags, file, offset))
WRAP(int, pthread_create, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *data),
     (thread, attributes, run, data))
