#include "libguard/stack/unwind.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unwind.h>

/* A wrong unwind rule may point into one of AddressSanitizer's red zones, where reading does no harm. */
#define READS_FRAMES __attribute__((no_sanitize("address")))

struct walk {
    struct cg_trace *trace;
    uintptr_t stop_at;
    uintptr_t skip_until; /* libgcc's walk starts inside us, and skips frames until this return address */
};

static CG_THREAD_LOCAL struct {
    uintptr_t low, high;
    bool asked;
} thread_stack;

static void find_thread_stack(void)
{
    int saved_errno = errno;
    pthread_attr_t attributes;
    thread_stack.asked = true;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
            thread_stack.low = (uintptr_t)low;
            thread_stack.high = (uintptr_t)low + size;
        }
        pthread_attr_destroy(&attributes);
    }
    errno = saved_errno;
}

static inline struct cg_raw_frame *caller_of(struct cg_raw_frame *callee, uintptr_t return_address)
{
    struct cg_raw_frame *frame = callee ? atomic_load_explicit(&callee->last_caller, memory_order_acquire) : NULL;
    if (frame && cg_raw_frame_is_for(frame, return_address))
        return frame;
    frame = cg_raw_frame_find(return_address);
    if (!frame && return_address)
        frame = cg_raw_frame_add_native(return_address);
    if (callee)
        atomic_store_explicit(&callee->last_caller, frame, memory_order_release);
    return frame;
}

/* Adds a frame to the trace and returns it, or NULL if the walk should end. `callee` is the previous one, or NULL. */
static inline struct cg_raw_frame *visit(const struct walk *walk, struct cg_raw_frame *callee, uintptr_t return_address)
{
    struct cg_raw_frame *frame = caller_of(callee, return_address);
    if (!frame || (walk->stop_at && frame->function == walk->stop_at))
        return NULL;
    if (!frame->ours)
        walk->trace->frames[walk->trace->count++] = frame;
    return walk->trace->count < CG_MAX_NATIVE_FRAMES ? frame : NULL;
}

static inline bool is_slot(uintptr_t address, uintptr_t low, uintptr_t high)
{
    return address >= low && address < high && address % sizeof(void *) == 0;
}

/* Returns false if the stack needs libgcc's unwinder. Every read is checked to lie between the last frame and the top
 * of the thread's stack, so a wrong rule gives wrong frames but never a crash. */
READS_FRAMES static bool walk_by_rules(const struct walk *walk, const uintptr_t *frame_address,
                                       uintptr_t return_address)
{
#ifdef __x86_64__
    if (!thread_stack.asked)
        find_thread_stack();
    uintptr_t bp = frame_address[0], sp = (uintptr_t)(frame_address + 2), high = thread_stack.high;
    if (sp < thread_stack.low || sp >= high)
        return false; /* a coroutine's or a signal handler's own stack */

    for (struct cg_raw_frame *frame = NULL; (frame = visit(walk, frame, return_address));) {
        const struct cg_rule *rule = &frame->rule;
        if (rule->kind == CG_RULE_OUTERMOST || rule->kind == CG_RULE_COMPLEX)
            return rule->kind == CG_RULE_OUTERMOST;
        uintptr_t caller_sp = (rule->kind == CG_RULE_FROM_SP ? sp : bp) + (uintptr_t)(intptr_t)rule->frame_offset;
        uintptr_t bp_slot = rule->bp_offset ? caller_sp + (uintptr_t)(intptr_t)rule->bp_offset : 0;
        if (rule->kind == CG_RULE_REALIGNED) {
            if (!is_slot(caller_sp, sp, high))
                break;
            caller_sp = *(const uintptr_t *)caller_sp;
            bp_slot = bp;
        }
        if (!is_slot(caller_sp - sizeof(void *), sp, high) || (bp_slot && !is_slot(bp_slot, sp, high)))
            break;
        if (bp_slot)
            bp = *(const uintptr_t *)bp_slot;
        sp = caller_sp;
        return_address = ((const uintptr_t *)sp)[-1];
    }
    return true;
#else
    (void)walk, (void)frame_address, (void)return_address, (void)find_thread_stack;
    return false;
#endif
}

static _Unwind_Reason_Code visit_context(struct _Unwind_Context *context, void *data)
{
    struct walk *walk = data;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (walk->skip_until && address != walk->skip_until)
        return _URC_NO_REASON;
    walk->skip_until = 0;
    /* A signal saves the address of the interrupted instruction, and a call that of the next, so add 1 to match. */
    return visit(walk, NULL, address + (interrupted != 0)) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void cg_unwind(const void *frame_address, uintptr_t return_address, uintptr_t stop_at, struct cg_trace *trace)
{
    struct walk walk = {trace, stop_at, return_address};
    trace->count = 0;
    if (walk_by_rules(&walk, frame_address, return_address))
        return;
    trace->count = 0;
    _Unwind_Backtrace(visit_context, &walk);
}
