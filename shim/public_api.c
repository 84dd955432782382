/* The functions of cudaguard.h. Any may be called before our constructor has run, and before CUDA is used. */
#include "libguard/core/calls/controls.h"
#include "libguard/core/calls/runtime.h"
#include "libguard/core/heap/pieces.h"
#include "libguard/include/cudaguard.h"
#include "libguard/report/report.h"
#include "shim/hook.h"

/* False if there is nothing to check yet, or the call comes from inside the library, as from a debugger. */
static bool enter(void)
{
    cg_runtime_load();
    return cg_enter();
}

const char *cudaguard_version(void)
{
    return CUDAGUARD_VERSION_TEXT;
}

static void sweep(void)
{
    if (!enter())
        return;
    cg_runtime_sweep_now();
    cg_leave();
}

size_t cudaguard_sweep(void)
{
    sweep();
    return cg_report_error_count();
}

size_t cudaguard_error_count(void)
{
    return cg_report_error_count();
}

size_t cudaguard_finding_count(void)
{
    return cg_report_finding_count();
}

const struct cudaguard_finding *cudaguard_get_finding(size_t index)
{
    return cg_report_get_finding(index);
}

int cudaguard_expect(const char *kind)
{
    sweep();
    return cg_report_expect(kind) ? 0 : -1;
}

size_t cudaguard_end_expectations(void)
{
    sweep();
    return cg_report_end_expectations();
}

size_t cudaguard_drop_expectations(void)
{
    sweep();
    return cg_report_drop_expectations();
}

void cudaguard_name_test(const char *name)
{
    sweep();
    cg_report_name_test(name);
}

int cudaguard_name_buffer(const void *pointer, const char *name)
{
    if (!name || !enter())
        return -1;
    bool named = cg_runtime_name_buffer((uintptr_t)pointer, name);
    cg_leave();
    return named ? 0 : -1;
}

/* A pause counts even before CUDA is used. */
static void change_pause(void (*change)(void))
{
    bool entered = enter();
    change();
    if (entered)
        cg_leave();
}

void cudaguard_pause(void)
{
    change_pause(cg_runtime_pause);
}

void cudaguard_resume(void)
{
    change_pause(cg_runtime_resume);
}

static int register_piece(struct cg_piece piece)
{
    bool wraps = piece.size > UINT64_MAX - piece.address || piece.room_after > UINT64_MAX - piece.address - piece.size;
    if (!piece.size || wraps || !enter())
        return -1;
    bool added = cg_piece_add(&piece);
    if (added && piece.order == CG_PIECE_AT_ONCE && piece.room_after)
        cg_piece_wait_for_canaries();
    cg_leave();
    return added ? 0 : -1;
}

int cudaguard_register_piece(const void *pointer, size_t size, size_t padding)
{
    return register_piece((struct cg_piece){
        .address = (uintptr_t)pointer, .size = size, .room_after = padding, .order = CG_PIECE_AT_ONCE});
}

int cudaguard_register_piece_async(const void *pointer, size_t size, size_t padding, void *stream)
{
    return register_piece((struct cg_piece){.address = (uintptr_t)pointer,
                                            .size = size,
                                            .room_after = padding,
                                            .order = CG_PIECE_IN_STREAM,
                                            .stream = stream});
}

int cudaguard_release_piece(const void *pointer)
{
    if (!enter())
        return -1;
    bool released = cg_piece_release((uintptr_t)pointer);
    cg_leave();
    return released ? 0 : -1;
}

size_t cudaguard_piece_padding(size_t size)
{
    cg_runtime_load();
    return cg_piece_padding(size);
}

__attribute__((noinline)) void cudaguard_on_finding(const struct cudaguard_finding *finding)
{
    /* Keeps the call, and its argument where a debugger can see it. */
    __asm__ volatile("" : : "r"(finding) : "memory");
}

__attribute__((constructor(101))) static void observe_findings(void)
{
    cg_report_observe(cudaguard_on_finding);
}
