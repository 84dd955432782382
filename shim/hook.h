/*
 * Declares hooks. Each macro exports the driver's symbol, enters it in the table that dlsym and cuGetProcAddress are
 * answered from, and opens the function that does the work:
 *
 *     CG_HOOK(cuMemFree, _v2, 3020, (CUdeviceptr address), (address))
 *     {
 *         return real(address);
 *     }
 *
 * The arguments are the name that cuGetProcAddress takes, the symbol's suffix, and the first version with this ABI.
 * `real` has the driver's own type for that version, so a wrong signature fails to compile. The body runs only for
 * the program's calls: those that we, or a profiler inside one of our calls, make go straight to the driver.
 */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

struct cg_hook {
    const char *name, *symbol;
    int version;
    bool per_thread;
    void *ours;
    void *_Atomic real;
    _Atomic bool is_outdated; /* the program asked for a newer version, and the user was told */
};

/* False if this thread is already inside the library, or the library isn't active. Otherwise cg_leave must follow.
 * The first call after cuInit starts the library. */
bool cg_enter(void);
void cg_leave(void);
/* The same, at the end of a hook that returns `result`. */
void cg_leave_with(CUresult result);
/* Whether the call failed for want of memory, and we have since given some back. */
bool cg_is_worth_retrying(CUresult result);
/* The driver's function, or NULL. */
void *cg_hook_real(struct cg_hook *hook);

#define CG_SPREAD(...) __VA_ARGS__
#define CG_UNUSED __attribute__((unused))
/* Lets a hook that takes no arguments write `()` for both lists. */
#define CG_AFTER_COMMA(...) , ##__VA_ARGS__

#define CG_HOOK_ROW(id, name, symbol, version, per_thread, function)                                        \
    static struct cg_hook hook_##id = {name, symbol, version, per_thread, (void *)(function), NULL, false}; \
    static struct cg_hook *const row_##id __attribute__((used, section("cg_hooks"))) = &hook_##id

#define CG_HOOK_ENTRY(id, type, name, symbol, version, per_thread, body, parameters, arguments)      \
    CG_EXPORT CUresult export_##id parameters __asm__(symbol);                                       \
    CG_HOOK_ROW(id, name, symbol, version, per_thread, export_##id);                                 \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&export_##id), type), "wrong signature"); \
    CUresult export_##id parameters                                                                  \
    {                                                                                                \
        type real = (type)cg_hook_real(&hook_##id);                                                  \
        if (!real)                                                                                   \
            return CUDA_ERROR_NOT_SUPPORTED;                                                         \
        if (!cg_enter())                                                                             \
            return real arguments;                                                                   \
        CUstream stream_zero = (per_thread) ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;               \
        CUresult hook_result = body(real, stream_zero CG_AFTER_COMMA arguments);                     \
        if (cg_is_worth_retrying(hook_result))                                                       \
            hook_result = body(real, stream_zero CG_AFTER_COMMA arguments);                          \
        cg_leave_with(hook_result);                                                                  \
        return hook_result;                                                                          \
    }

#define CG_HOOK_BODY(body, type, parameters) \
    static CUresult body(type real, CUstream default_stream CG_UNUSED CG_AFTER_COMMA parameters)

#define CG_HOOK(name, suffix, version, parameters, arguments)                                      \
    CG_HOOK_BODY(on_##name##_##version, PFN_##name##_v##version, parameters);                      \
    CG_HOOK_ENTRY(name##_##version, PFN_##name##_v##version, #name, #name #suffix, version, false, \
                  on_##name##_##version, parameters, arguments)                                    \
    CG_HOOK_BODY(on_##name##_##version, PFN_##name##_v##version, parameters)

/* As CG_HOOK, and also the per-thread variant, whose symbol ends in `variant` (_ptds or _ptsz). In the body,
 * `default_stream` is what stream 0 stands for. */
#define CG_STREAM_HOOK(name, suffix, version, variant, parameters, arguments)                                     \
    CG_STREAM_HOOK_NAMED(name##_##version, #name, #suffix, PFN_##name##_v##version, version, variant, parameters, \
                         arguments)

/* For macros of one's own: cuda.h would rename a function whose bare name they passed on. */
#define CG_STREAM_HOOK_NAMED(id, name, suffix, type, version, variant, parameters, arguments)                   \
    CG_HOOK_BODY(on_##id, type, parameters);                                                                    \
    CG_HOOK_ENTRY(id, type, name, name suffix, version, false, on_##id, parameters, arguments)                  \
    CG_HOOK_ENTRY(id##variant, type, name, name suffix #variant, version, true, on_##id, parameters, arguments) \
    CG_HOOK_BODY(on_##id, type, parameters)

/* For a body: the stream that a handle stands for. */
#define CG_STREAM(handle) ((handle) ? (handle) : default_stream)
