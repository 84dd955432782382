#include "libguard/stack/stack.h"

#include "libguard/stack/annotations.h"
#include "libguard/stack/known_walks.h"
#include "libguard/stack/python.h"
#include "libguard/stack/symbols.h"
#include "libguard/stack/unwind.h"
#include "libguard/stack/user_frames.h"
#include "libguard/support/vector.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <string.h>

/* Recursion can give a new stack at every call, so the store's memory is limited. Past the first limit a new stack
 * keeps only its innermost frames, and past the second it is not stored. */
enum { BUCKET_BITS = 15, BYTES_FOR_WHOLE_STACKS = 48 << 20, MAX_BYTES = 64 << 20, FRAMES_WHEN_SHORT = 8 };

struct stack {
    struct stack *next;
    uint64_t hash;
    cg_stack_id id;
    uint32_t count;
    struct cg_frames symbolised; /* empty until the stack is first shown */
    struct cg_raw_frame *frames[];
};

static struct stack *_Atomic buckets[1 << BUCKET_BITS];
static CG_VECTOR(struct stack *) stacks; /* by id, from 1; guarded by cg_stack_store_lock */
static _Atomic size_t bytes_used;
/* Looking up symbols is slow, so it has a lock that capturing never waits for. It comes before cg_stack_store_lock. */
static pthread_mutex_t symbols_lock = PTHREAD_MUTEX_INITIALIZER;

void cg_stack_init(void)
{
    cg_python_init();
}

static size_t bytes_of_frames(const struct cg_trace *trace)
{
    return trace->count * sizeof(struct cg_raw_frame *);
}

static uint64_t hash_of(const struct cg_trace *trace)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < trace->count; i++)
        hash = cg_hash_with(hash, (uintptr_t)trace->frames[i]);
    return hash;
}

static cg_stack_id find(const struct cg_trace *trace)
{
    uint64_t hash = hash_of(trace);
    for (const struct stack *stack = buckets[hash >> (64 - BUCKET_BITS)]; stack; stack = stack->next)
        if (stack->hash == hash && stack->count == trace->count &&
            memcmp(stack->frames, trace->frames, bytes_of_frames(trace)) == 0)
            return stack->id;
    return 0;
}

static cg_stack_id add(const struct cg_trace *trace)
{
    size_t size = sizeof(struct stack) + bytes_of_frames(trace);
    struct stack *stack = bytes_used + size <= MAX_BYTES ? malloc(size) : NULL;
    if (!stack || !cg_vector_push(&stacks, stack)) {
        free(stack);
        return 0;
    }
    uint64_t hash = hash_of(trace);
    struct stack *_Atomic *bucket = &buckets[hash >> (64 - BUCKET_BITS)];
    *stack = (struct stack){*bucket, hash, (cg_stack_id)stacks.count, (uint32_t)trace->count, {0}};
    memcpy(stack->frames, trace->frames, bytes_of_frames(trace));
    bytes_used += size;
    *bucket = stack;
    return stack->id;
}

static void shorten(struct cg_trace *trace)
{
    size_t kept = 0, seen[2] = {0};
    for (size_t i = 0; i < trace->count; i++)
        if (seen[trace->frames[i]->python]++ < FRAMES_WHEN_SHORT)
            trace->frames[kept++] = trace->frames[i];
    trace->count = kept;
}

static cg_stack_id intern(struct cg_trace *trace)
{
    if (bytes_used > BYTES_FOR_WHOLE_STACKS)
        shorten(trace);
    pthread_mutex_lock(&cg_stack_store_lock);
    cg_stack_id id = find(trace);
    if (!id && trace->count)
        id = add(trace);
    pthread_mutex_unlock(&cg_stack_store_lock);
    return id;
}

/* Where a capture starts. */
struct start {
    const uintptr_t *frame_address;
    uintptr_t return_address;
    const void *python_frame;
};

static void take_trace(const struct start *start, struct cg_trace *trace, struct cg_words_read *words)
{
    cg_unwind(start->frame_address, start->return_address, start->python_frame ? cg_python_main_loop() : 0, trace,
              words);
    cg_python_walk(start->python_frame, trace);
}

static cg_stack_id walk(const struct start *start, uint64_t key)
{
    struct cg_trace trace;
    struct cg_words_read words;
    take_trace(start, &trace, &words);
    cg_stack_id id = find(&trace);
    if (!id) {
        if (cg_raw_frames_refresh())
            take_trace(start, &trace, &words);
        id = intern(&trace);
    }
    cg_known_walk_add(key, start->frame_address, &words, id);
    return id;
}

__attribute__((noinline)) cg_stack_id cg_stack_capture(void)
{
    int saved_errno = errno;
    struct start start = {__builtin_frame_address(0), (uintptr_t)__builtin_return_address(0),
                          cg_python_innermost_frame()};
    /* Asking whether a library was unloaded takes the lock on the loader's list. Python code such as threadpoolctl
     * holds that lock while it waits for the interpreter lock, which this thread may hold. Python keeps its extensions
     * loaded, so under Python we ask only when a stack is new. */
    if (!cg_python_present())
        cg_raw_frames_refresh();
    uint64_t key = cg_hash_with(cg_python_identity(start.python_frame), cg_objects_unloaded());
    key = cg_hash_with(cg_hash_with(key, (uintptr_t)start.frame_address), start.return_address);
    cg_stack_id id = cg_known_walk_find(key, start.frame_address);
    if (!id)
        id = walk(&start, key);
    errno = saved_errno;
    return cg_stack_annotated(id);
}

cg_stack_id cg_stack_of(void *const *return_addresses, size_t count)
{
    struct cg_trace trace = {0};
    for (size_t i = 0; i < cg_min(count, CG_MAX_NATIVE_FRAMES); i++) {
        struct cg_raw_frame *frame = cg_raw_frame_add_native((uintptr_t)return_addresses[i]);
        if (frame && !frame->ours)
            trace.frames[trace.count++] = frame;
    }
    return intern(&trace);
}

static struct cg_frames symbolise(const struct stack *stack)
{
    CG_VECTOR(struct cg_frame) frames = {0};
    for (size_t i = 0; i < stack->count; i++) {
        struct cg_raw_frame *frame = stack->frames[i];
        if (!frame->symbolised.count)
            frame->symbolised = cg_symbolise(frame->object, frame->key);
        if (!frame->symbolised.count || !cg_vector_reserve(&frames, frame->symbolised.count)) {
            cg_vector_free(&frames);
            break;
        }
        for (size_t j = 0; j < frame->symbolised.count; j++)
            frames.items[frames.count++] = frame->symbolised.items[j];
    }
    struct cg_frames result = {frames.items, frames.count};
    cg_mark_runtime_frames(result);
    return result;
}

static struct stack *stack_with(cg_stack_id id)
{
    id = cg_stack_plain(id);
    pthread_mutex_lock(&cg_stack_store_lock);
    struct stack *stack = id && id <= stacks.count ? stacks.items[id - 1] : NULL;
    pthread_mutex_unlock(&cg_stack_store_lock);
    return stack;
}

struct cg_frames cg_stack_frames(cg_stack_id id)
{
    struct stack *stack = stack_with(id);
    if (!stack)
        return (struct cg_frames){0};

    int saved_errno = errno;
    pthread_mutex_lock(&symbols_lock);
    if (!stack->symbolised.count) {
        cg_raw_frames_refresh();
        stack->symbolised = symbolise(stack);
    }
    struct cg_frames frames = stack->symbolised;
    pthread_mutex_unlock(&symbols_lock);
    errno = saved_errno;
    return frames;
}

static const char *symbol_of(struct cg_raw_frame *frame)
{
    int saved_errno = errno;
    pthread_mutex_lock(&symbols_lock);
    if (!frame->symbol)
        frame->symbol = cg_find_symbol(frame->object, frame->key - 1);
    if (!frame->symbol)
        frame->symbol = "";
    pthread_mutex_unlock(&symbols_lock);
    errno = saved_errno;
    return frame->symbol;
}

bool cg_stack_calls(cg_stack_id id, const char *module, const char *part)
{
    const struct stack *stack = stack_with(id);
    for (size_t i = 0; stack && i < stack->count; i++) {
        struct cg_raw_frame *frame = stack->frames[i];
        if (frame->object && fnmatch(module, basename(frame->object->path), FNM_EXTMATCH) == 0 &&
            (!part[0] || strstr(symbol_of(frame), part)))
            return true;
    }
    return false;
}

const char *cg_symbol_at(const void *address)
{
    struct cg_raw_frame *frame = cg_raw_frame_add_native((uintptr_t)address + 1);
    const char *symbol = frame ? symbol_of(frame) : "";
    return symbol[0] ? symbol : NULL;
}
