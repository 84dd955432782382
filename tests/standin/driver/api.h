/*
 * Declares the driver's functions. Each macro exports the symbol, enters a separate internal address in the table
 * behind cuGetProcAddress, and opens the body, which runs under the driver's one lock:
 *
 *     API(cuMemFree, _v2, 3020, NEEDS_CONTEXT, (CUdeviceptr)address)
 */
#pragma once

#include "tests/standin/control.h"

#include <cudaTypedefs.h>
#include <pthread.h>

/* Each includes those before it. */
enum needs {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT,    /* a current one that hasn't faulted */
    NEEDS_NO_CAPTURE, /* refused during a capture, unless the thread's mode allows it */
};

struct entry {
    const char *name;
    int version;
    bool per_thread;
    enum needs needs;
    void *address;
    uint64_t calls;
};

extern pthread_mutex_t driver_lock;
/* The newest CUDA version that this build of the driver knows. */
extern const int driver_version;
/* In the call under way, stream 0 is the thread's own. */
extern _Thread_local bool per_thread_call;
extern _Thread_local bool in_host_function;

/* Holds the lock if it succeeds. */
CUresult api_enter(struct entry *entry);
/* Logs the call if it failed. */
void api_leave(const struct entry *entry, CUresult result);
/* Reports a call that a real driver might answer with a crash or a hang. The test harness fails on the message. */
void complain(const char *what);
uint64_t setting(const char *name, uint64_t fallback);
/* Zeroed. Like MUST, aborts when the host is out of memory. */
void *new_bytes(size_t size);
void *copy_bytes(const void *bytes, size_t size);
_Noreturn void give_up(const char *what);

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))
#define TRY(call)                  \
    do {                           \
        CUresult tried = (call);   \
        if (tried != CUDA_SUCCESS) \
            return tried;          \
    } while (0)
/* For results that the caller may leave out. */
#define GIVE(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declarations
#define API_EACH_1(f, a) f a
#define API_EACH_2(f, a, ...) f a, API_EACH_1(f, __VA_ARGS__)
#define API_EACH_3(f, a, ...) f a, API_EACH_2(f, __VA_ARGS__)
#define API_EACH_4(f, a, ...) f a, API_EACH_3(f, __VA_ARGS__)
#define API_EACH_5(f, a, ...) f a, API_EACH_4(f, __VA_ARGS__)
#define API_EACH_6(f, a, ...) f a, API_EACH_5(f, __VA_ARGS__)
#define API_EACH_7(f, a, ...) f a, API_EACH_6(f, __VA_ARGS__)
#define API_EACH_8(f, a, ...) f a, API_EACH_7(f, __VA_ARGS__)
#define API_EACH_9(f, a, ...) f a, API_EACH_8(f, __VA_ARGS__)
#define API_EACH_10(f, a, ...) f a, API_EACH_9(f, __VA_ARGS__)
#define API_EACH_11(f, a, ...) f a, API_EACH_10(f, __VA_ARGS__)
#define API_PICK(a, b, c, d, e, f, g, h, i, j, k, count, ...) API_EACH_##count
#define API_EACH(f, ...) API_PICK(__VA_ARGS__, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)(f, __VA_ARGS__)
#define API_TYPE(type) type
#define API_NO_TYPE(type)
#define API_PARAMETERS(...) (API_EACH(API_TYPE, __VA_ARGS__))
#define API_ARGUMENTS(...) (API_EACH(API_NO_TYPE, __VA_ARGS__))

#define API_ENTRY(id, body, name, symbol, version, per_thread, needs, ...)                           \
    static CUresult internal_##id API_PARAMETERS(__VA_ARGS__);                                       \
    static struct entry entry_##id = {name, version, per_thread, needs, (void *)internal_##id, 0};   \
    static struct entry *const row_##id __attribute__((used, section("api_entries"))) = &entry_##id; \
    static __attribute__((noinline)) CUresult internal_##id API_PARAMETERS(__VA_ARGS__)              \
    {                                                                                                \
        CUresult api_result = api_enter(&entry_##id);                                                \
        if (api_result == CUDA_SUCCESS) {                                                            \
            api_result = body API_ARGUMENTS(__VA_ARGS__);                                            \
            pthread_mutex_unlock(&driver_lock);                                                      \
        }                                                                                            \
        api_leave(&entry_##id, api_result);                                                          \
        return api_result;                                                                           \
    }                                                                                                \
    CG_EXPORT CUresult export_##id API_PARAMETERS(__VA_ARGS__) __asm__(symbol);                      \
    CUresult export_##id API_PARAMETERS(__VA_ARGS__)                                                 \
    {                                                                                                \
        return internal_##id API_ARGUMENTS(__VA_ARGS__);                                             \
    }

/* The body can be called by its name, such as on_cuMemFree_3020, from the same file. */
#define API(name, suffix, version, needs, ...)                                                                   \
    static CUresult on_##name##_##version API_PARAMETERS(__VA_ARGS__);                                           \
    API_ENTRY(name##_##version, on_##name##_##version, #name, #name #suffix, version, false, needs, __VA_ARGS__) \
    static CUresult on_##name##_##version API_PARAMETERS(__VA_ARGS__)

/* Also declares the per-thread variant, whose symbol ends in `variant`. The stream supplies the context. */
#define STREAM_API(name, suffix, version, variant, ...)                                                               \
    static CUresult on_##name##_##version API_PARAMETERS(__VA_ARGS__);                                                \
    API_ENTRY(name##_##version, on_##name##_##version, #name, #name #suffix, version, false, NEEDS_INIT, __VA_ARGS__) \
    API_ENTRY(name##_##version##variant, on_##name##_##version, #name, #name #suffix #variant, version, true,         \
              NEEDS_INIT, __VA_ARGS__)                                                                                \
    static CUresult on_##name##_##version API_PARAMETERS(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

enum handle_kind {
    HANDLE_NONE,
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_POOL,
    HANDLE_PHYSICAL,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_LIBRARY,
    HANDLE_KERNEL,
    HANDLE_LINK,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
};

void *handle_new(enum handle_kind kind, size_t size);
void handle_add(enum handle_kind kind, const void *object);
void handle_forget(const void *object);
void handle_free(void *object);
CUresult handle_check(enum handle_kind kind, const void *object);
/* As handle_check, for objects whose stale handles a real driver would follow. */
CUresult handle_require(enum handle_kind kind, const void *object);
