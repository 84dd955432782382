/* The way into every function: start-up, lookup, call counts and injected failures. */
#include "libguard/support/map.h"
#include "tests/standin/driver/streams.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

extern struct entry *const first_entry[] __asm__("__start_api_entries");
extern struct entry *const entries_end[] __asm__("__stop_api_entries");

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
_Thread_local bool per_thread_call;
_Thread_local bool in_host_function;

static bool initialised;
static _Atomic CUresult closed_with;
static struct cg_map handles;

static struct {
    char name[64]; /* empty for any */
    uint64_t countdown;
    CUresult error;
    const char *_Atomic failed;
} failure;

void complain(const char *what)
{
    (void)fprintf(stderr, "standin: undefined: %s\n", what);
}

void give_up(const char *what)
{
    (void)fprintf(stderr, "standin: failed: %s\n", what);
    abort();
}

uint64_t setting(const char *name, uint64_t fallback)
{
    const char *value = getenv(name);
    return value && *value ? strtoull(value, NULL, 0) : fallback;
}

void *new_bytes(size_t size)
{
    void *bytes = calloc(1, size ? size : 1);
    MUST(bytes);
    return bytes;
}

void *copy_bytes(const void *bytes, size_t size)
{
    return memcpy(new_bytes(size), bytes, size);
}

void handle_add(enum handle_kind kind, const void *object)
{
    MUST(cg_map_put(&handles, (uintptr_t)object, (void *)(uintptr_t)kind));
}

void *handle_new(enum handle_kind kind, size_t size)
{
    void *object = new_bytes(size);
    handle_add(kind, object);
    return object;
}

void handle_forget(const void *object)
{
    cg_map_remove(&handles, (uintptr_t)object);
}

void handle_free(void *object)
{
    handle_forget(object);
    free(object);
}

CUresult handle_check(enum handle_kind kind, const void *object)
{
    bool known = object && (uintptr_t)cg_map_get(&handles, (uintptr_t)object) == kind;
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult handle_require(enum handle_kind kind, const void *object)
{
    CUresult result = handle_check(kind, object);
    if (result != CUDA_SUCCESS && object)
        complain("a handle was used after its object was destroyed");
    return result;
}

static CUresult admit(struct entry *entry)
{
    entry->calls++;
    per_thread_call = entry->per_thread;
    if (failure.countdown && (!*failure.name || strcmp(failure.name, entry->name) == 0) && --failure.countdown == 0) {
        failure.failed = entry->name;
        return failure.error;
    }
    if (entry->needs >= NEEDS_INIT && !initialised)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (entry->needs >= NEEDS_CONTEXT)
        TRY(context_check(current_context()));
    return entry->needs >= NEEDS_NO_CAPTURE ? capture_refuse_unsafe_call() : CUDA_SUCCESS;
}

CUresult api_enter(struct entry *entry)
{
    if (in_host_function) {
        complain("a host function called the driver");
        return CUDA_ERROR_NOT_PERMITTED;
    }
    if (closed_with != CUDA_SUCCESS && entry->needs != NEEDS_NOTHING)
        return closed_with;
    pthread_mutex_lock(&driver_lock);
    CUresult result = admit(entry);
    if (result != CUDA_SUCCESS)
        pthread_mutex_unlock(&driver_lock);
    return result;
}

void api_leave(const struct entry *entry, CUresult result)
{
    /* The answer that work isn't finished is no failure, and debuggers don't show it as one. */
    const char *path = result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY ? NULL : getenv("STANDIN_FAILURE_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        (void)fprintf(log, "%s %d\n", entry->name, result);
        (void)fclose(log);
    }
}

uint64_t standin_calls(const char *name)
{
    uint64_t calls = 0;
    pthread_mutex_lock(&driver_lock);
    for (struct entry *const *row = first_entry; row != entries_end; row++)
        if (!name || strcmp((*row)->name, name) == 0)
            calls += (*row)->calls;
    pthread_mutex_unlock(&driver_lock);
    return calls;
}

void standin_fail(const char *name, uint64_t nth, CUresult error)
{
    pthread_mutex_lock(&driver_lock);
    (void)snprintf(failure.name, sizeof failure.name, "%s", name ? name : "");
    failure.countdown = nth;
    failure.error = error;
    pthread_mutex_unlock(&driver_lock);
}

const char *standin_failed_call(void)
{
    return failure.failed;
}

void standin_shut_down(void)
{
    closed_with = CUDA_ERROR_DEINITIALIZED;
}

static void close_in_child(void)
{
    pthread_mutex_init(&driver_lock, NULL);
    if (initialised)
        closed_with = CUDA_ERROR_NOT_INITIALIZED;
}

__attribute__((constructor)) static void load_driver(void)
{
    standin_fail(getenv("STANDIN_FAIL_NAME"), setting("STANDIN_FAIL_NTH", 0),
                 (CUresult)setting("STANDIN_FAIL_ERROR", CUDA_ERROR_OUT_OF_MEMORY));
    pthread_atfork(NULL, NULL, close_in_child);
}

API(cuInit, , 2000, NEEDS_NOTHING, (unsigned)flags)
{
    TRY(closed_with);
    if (flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (!initialised) {
        TRY(devices_start());
        MUST(atexit(standin_shut_down) == 0);
        initialised = true;
    }
    return CUDA_SUCCESS;
}

API(cuDriverGetVersion, , 2020, NEEDS_NOTHING, (int *)version)
{
    *version = driver_version;
    return CUDA_SUCCESS;
}

static bool is_hidden(const char *name)
{
    size_t length = strlen(name);
    for (const char *list = getenv("STANDIN_HIDE"); list; list = strchr(list, ',')) {
        list += *list == ',';
        if (strncmp(list, name, length) == 0 && (list[length] == ',' || list[length] == '\0'))
            return true;
    }
    return false;
}

API(cuGetProcAddress, _v2, 12000, NEEDS_NOTHING, (const char *)name, (void **)address, (int)version, (cuuint64_t)flags,
    (CUdriverProcAddressQueryResult *)status)
{
    if (!name || !address || version > driver_version)
        return CUDA_ERROR_INVALID_VALUE;
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct entry *best = NULL;
    GIVE(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    for (struct entry *const *row = first_entry; row != entries_end; row++) {
        const struct entry *entry = *row;
        if (strcmp(entry->name, name) != 0 || entry->version > driver_version || is_hidden(name))
            continue;
        GIVE(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
        if (entry->version > version || (entry->per_thread && !per_thread))
            continue;
        if (!best || entry->version > best->version || (entry->version == best->version && entry->per_thread))
            best = entry;
    }
    *address = best ? best->address : NULL;
    if (best)
        GIVE(status, CU_GET_PROC_ADDRESS_SUCCESS);
    return CUDA_SUCCESS;
}

API(cuGetProcAddress, , 11030, NEEDS_NOTHING, (const char *)name, (void **)address, (int)version, (cuuint64_t)flags)
{
    TRY(on_cuGetProcAddress_12000(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

#define NAMED(error)    \
    case error:         \
        *name = #error; \
        return CUDA_SUCCESS

API(cuGetErrorName, , 6000, NEEDS_NOTHING, (CUresult)error, (const char **)name)
{
    switch (error) {
        NAMED(CUDA_SUCCESS);
        NAMED(CUDA_ERROR_INVALID_VALUE);
        NAMED(CUDA_ERROR_OUT_OF_MEMORY);
        NAMED(CUDA_ERROR_NOT_INITIALIZED);
        NAMED(CUDA_ERROR_DEINITIALIZED);
        NAMED(CUDA_ERROR_INVALID_CONTEXT);
        NAMED(CUDA_ERROR_INVALID_HANDLE);
        NAMED(CUDA_ERROR_INVALID_IMAGE);
        NAMED(CUDA_ERROR_INVALID_PTX);
        NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU);
        NAMED(CUDA_ERROR_NOT_FOUND);
        NAMED(CUDA_ERROR_NOT_READY);
        NAMED(CUDA_ERROR_NOT_SUPPORTED);
        NAMED(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAMED(CUDA_ERROR_ILLEGAL_INSTRUCTION);
        NAMED(CUDA_ERROR_MISALIGNED_ADDRESS);
        NAMED(CUDA_ERROR_LAUNCH_FAILED);
        NAMED(CUDA_ERROR_ASSERT);
        NAMED(CUDA_ERROR_UNKNOWN);
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

API(cuGetErrorString, , 6000, NEEDS_NOTHING, (CUresult)error, (const char **)text)
{
    return on_cuGetErrorName_6000(error, text);
}
