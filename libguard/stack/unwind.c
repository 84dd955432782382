#include "libguard/stack/unwind.h"

#include <errno.h>
#include <pthread.h>
#include <unwind.h>

/* A wrong unwind rule may point into one of AddressSanitizer's red zones, where reading does no harm. */
#define READS_FRAMES __attribute__((no_sanitize("address")))
#define UNLISTED (CG_MAX_WORDS_READ + 1)

struct walk {
    struct cg_trace *trace;
    struct cg_words_read *words;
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

size_t cg_words_above(const uintptr_t *address)
{
    if (!thread_stack.asked)
        find_thread_stack();
    uintptr_t at = (uintptr_t)address;
    return at >= thread_stack.low && at < thread_stack.high ? (thread_stack.high - at) / sizeof *address : 0;
}

/* Adds a frame to the trace and returns it, or NULL if the walk should end. */
static struct cg_raw_frame *visit(const struct walk *walk, uintptr_t return_address)
{
    struct cg_raw_frame *frame = cg_raw_frame_find(return_address);
    if (!frame && return_address && !(frame = cg_raw_frame_add_native(return_address)))
        walk->words->count = UNLISTED;
    if (!frame || (walk->stop_at && frame->function == walk->stop_at))
        return NULL;
    if (!frame->ours)
        walk->trace->frames[walk->trace->count++] = frame;
    return walk->trace->count < CG_MAX_NATIVE_FRAMES ? frame : NULL;
}

READS_FRAMES static inline uintptr_t read_word(struct cg_words_read *words, const uintptr_t *frame_address,
                                               uintptr_t slot)
{
    size_t position = (size_t)((const uintptr_t *)slot - frame_address);
    if (words->count < CG_MAX_WORDS_READ && position <= UINT16_MAX)
        words->positions[words->count++] = (uint16_t)position;
    else
        words->count = UNLISTED;
    return *(const uintptr_t *)slot;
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
    if (!cg_words_above(frame_address))
        return false;
    uintptr_t bp_slot = (uintptr_t)frame_address, sp = (uintptr_t)(frame_address + 2), high = thread_stack.high;
    for (const struct cg_raw_frame *frame; (frame = visit(walk, return_address));) {
        const struct cg_rule *rule = &frame->rule;
        if (rule->kind == CG_RULE_OUTERMOST || rule->kind == CG_RULE_COMPLEX)
            return rule->kind == CG_RULE_OUTERMOST;
        /* Most functions keep other things in bp, so it is read only for a rule that needs it. */
        uintptr_t base = rule->kind == CG_RULE_FROM_SP ? sp : read_word(walk->words, frame_address, bp_slot);
        uintptr_t caller_sp = base + (uintptr_t)(intptr_t)rule->frame_offset;
        uintptr_t new_bp_slot = rule->bp_offset ? caller_sp + (uintptr_t)(intptr_t)rule->bp_offset : 0;
        if (rule->kind == CG_RULE_REALIGNED) {
            if (!is_slot(caller_sp, sp, high))
                break;
            caller_sp = read_word(walk->words, frame_address, caller_sp);
            new_bp_slot = base;
        }
        if (!is_slot(caller_sp - sizeof(void *), sp, high) || (new_bp_slot && !is_slot(new_bp_slot, sp, high)))
            break;
        bp_slot = new_bp_slot ? new_bp_slot : bp_slot;
        sp = caller_sp;
        return_address = read_word(walk->words, frame_address, sp - sizeof(void *));
    }
    return true;
#else
    (void)walk, (void)frame_address, (void)return_address;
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
    return visit(walk, address + (interrupted != 0)) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void cg_unwind(const uintptr_t *frame_address, uintptr_t return_address, uintptr_t stop_at, struct cg_trace *trace,
               struct cg_words_read *words)
{
    struct walk walk = {trace, words, stop_at, return_address};
    trace->count = words->count = 0;
    if (walk_by_rules(&walk, frame_address, return_address))
        return;
    trace->count = 0;
    words->count = UNLISTED;
    _Unwind_Backtrace(visit_context, &walk);
}
