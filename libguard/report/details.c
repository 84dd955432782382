#include "libguard/report/details.h"

#include "libguard/instrument/library_paths.h"

#include <string.h>
#include <xxhash.h>

#define MEMBER(name) #name, offsetof(struct cg_details, name)

const struct cg_details_string cg_details_strings[CG_DETAILS_STRING_COUNT] = {
    {MEMBER(kind)},
    {MEMBER(detector)},
    {MEMBER(access)},
    {MEMBER(space)},
    {MEMBER(api)},
    {MEMBER(argument)},
    {MEMBER(kernel)},
    {MEMBER(mangled)},
    {MEMBER(library)},
    {MEMBER(file)},
    {MEMBER(source)},
    {MEMBER(note)},
    {MEMBER(header_file)},
    {MEMBER(test)},
    {MEMBER(generated_file)},
    {MEMBER(inner_operator)},
    {"operator", offsetof(struct cg_details, operator_name)}};

const char *const cg_kind_words[] = {
    [CG_KIND_OUT_OF_BOUNDS] = "out-of-bounds",
    [CG_KIND_USE_AFTER_FREE] = "use-after-free",
    [CG_KIND_DOUBLE_FREE] = "double-free",
    [CG_KIND_INVALID_FREE] = "invalid-free",
    [CG_KIND_WILD_ACCESS] = "wild-access",
    [CG_KIND_MISALIGNED] = "misaligned",
    [CG_KIND_REJECTED_LAUNCH] = "rejected-launch",
    [CG_KIND_UNINITIALIZED] = "uninitialized",
    [CG_KIND_LEAK] = "leak",
    [CG_KIND_FAULT] = "fault",
};

const char *const cg_detector_words[] = {
    [CG_DETECTOR_API] = "api",     [CG_DETECTOR_CANARY] = "canary", [CG_DETECTOR_ACCESS] = "access",
    [CG_DETECTOR_FENCE] = "fence", [CG_DETECTOR_DEVICE] = "device",
};

int cg_kind_of_word(const char *word)
{
    for (size_t kind = 0; kind < CG_COUNT(cg_kind_words); kind++) {
        if (strcmp(word, cg_kind_words[kind]) == 0)
            return (int)kind;
    }
    return -1;
}

void *cg_details_own(struct cg_details *details, void *memory)
{
    if (!memory || cg_vector_push(&details->owned, memory))
        return memory;
    free(memory);
    return NULL;
}

void *cg_details_own_array(struct cg_details *details, size_t count, size_t size)
{
    return count ? cg_details_own(details, calloc(count, size)) : NULL;
}

const char *cg_details_copy(struct cg_details *details, const char *string)
{
    return string && *string ? cg_details_own(details, strdup(string)) : NULL;
}

void cg_details_free(struct cg_details *details)
{
    for (size_t i = 0; i < details->owned.count; i++)
        free(details->owned.items[i]);
    cg_vector_free(&details->owned);
}

bool cg_details_is(const struct cg_details *details, enum cg_kind kind)
{
    return strcmp(details->kind, cg_kind_words[kind]) == 0;
}

bool cg_details_is_from(const struct cg_details *details, enum cg_detector detector)
{
    return details->detector && strcmp(details->detector, cg_detector_words[detector]) == 0;
}

const char *cg_details_severity(const struct cg_details *details)
{
    return details->warning ? "warning" : "error";
}

int64_t cg_details_offset(const struct cg_details *details)
{
    return details->has_address && details->allocation.known ? (int64_t)(details->address - details->allocation.address)
                                                             : 0;
}

struct cg_frames cg_details_launch_stack(const struct cg_details *details)
{
    return details->capture_stack.count ? details->capture_stack : details->stack;
}

struct cg_frames cg_details_blamed_stack(const struct cg_details *details)
{
    if (cg_details_is(details, CG_KIND_LEAK))
        return details->allocation.stack;
    bool only_suspected = !details->mangled && details->suspect_count && !cg_details_is_from(details, CG_DETECTOR_API);
    return only_suspected ? details->suspects[0].stack : details->stack;
}

const struct cg_frame *cg_user_frame(struct cg_frames stack)
{
    for (size_t i = 0; i < stack.count; i++) {
        if (!stack.items[i].runtime)
            return &stack.items[i];
    }
    return stack.count ? stack.items : NULL;
}

struct cg_details_suspect cg_details_blamed_kernel(const struct cg_details *details)
{
    if (!details->kernel && !details->mangled && details->suspect_count)
        return details->suspects[0];
    return (struct cg_details_suspect){.kernel = details->kernel, .mangled = details->mangled};
}

const char *cg_details_blamed_line(const struct cg_details *details, unsigned *line)
{
    const struct cg_frame *frame = details->file ? NULL : cg_user_frame(cg_details_blamed_stack(details));
    *line = frame ? frame->line : details->line;
    return frame ? frame->file : details->file;
}

/* The instrumenters have already looked for a line of the user's among the device's frames. */
void cg_details_blame_user(struct cg_details *details)
{
    if (!details->kernel || !details->file || !cg_is_library_path(details->file))
        return;
    struct cg_frames stack = cg_details_launch_stack(details);
    for (size_t i = 0; i < stack.count; i++) {
        const struct cg_frame *frame = &stack.items[i];
        if (frame->runtime || !frame->file || !frame->line || cg_is_library_path(frame->file))
            continue;
        if (!details->header_file) {
            details->header_file = details->file;
            details->header_line = details->line;
        }
        details->file = frame->file;
        details->line = frame->line;
        details->source = NULL;
        return;
    }
}

uint64_t cg_key_with(uint64_t key, uint64_t number)
{
    return XXH3_64bits_withSeed(&number, sizeof number, key) | 1;
}

uint64_t cg_key_with_string(uint64_t key, const char *string)
{
    return XXH3_64bits_withSeed(string ? string : "", string ? strlen(string) : 0, key) | 1;
}

static uint64_t key_with_frame(uint64_t key, const struct cg_frame *frame)
{
    return frame->file && frame->line ? cg_key_with(cg_key_with_string(key, frame->file), frame->line)
                                      : cg_key_with(cg_key_with_string(key, frame->module), frame->offset);
}

static uint64_t key_with_stack(uint64_t key, struct cg_frames stack)
{
    for (size_t i = 0; i < stack.count; i++)
        key = key_with_frame(key, &stack.items[i]);
    return key;
}

/* A call is identified by the user's innermost frame. But a frame without a name may be in a stripped CUDA runtime,
 * which every call passes through, so then the whole stack is used. */
static uint64_t key_with_call_site(uint64_t key, struct cg_frames stack)
{
    const struct cg_frame *frame = cg_user_frame(stack);
    return frame && frame->function && !frame->runtime ? key_with_frame(key, frame) : key_with_stack(key, stack);
}

uint64_t cg_details_key(const struct cg_details *details)
{
    uint64_t key = cg_key_with_string(cg_key_with_string(details->warning, details->kind), details->detector);
    if (cg_details_is(details, CG_KIND_LEAK))
        return key_with_stack(key, details->allocation.stack);
    if (cg_details_is_from(details, CG_DETECTOR_CANARY))
        return key_with_call_site(cg_key_with(key, cg_details_offset(details) < 0), details->allocation.stack);
    const char *kernel = details->mangled ? details->mangled : details->kernel;
    key = cg_key_with_string(cg_key_with_string(key, details->api), kernel);
    if (details->argument && !kernel)
        key = cg_key_with_string(key, details->argument);
    if (!kernel)
        return key_with_call_site(key, cg_details_blamed_stack(details));
    if (details->line)
        return cg_key_with(cg_key_with_string(key, details->file), details->line);
    /* In machine code, one site stands for all of a function's reads or writes, since a compiler unrolls loops. */
    return cg_key_with(details->has_pc ? key_with_stack(key, details->allocation.stack) : key, details->site);
}

/* A framework reaches one launch by several routes, as when it tunes a kernel, so only the user's frames count. */
static uint64_t key_with_user_frames(uint64_t key, struct cg_frames stack)
{
    for (size_t i = 0; i < stack.count; i++)
        key = stack.items[i].runtime ? key : key_with_frame(key, &stack.items[i]);
    return key;
}

static void drop_common_callers(struct cg_frames *a, struct cg_frames *b)
{
    while (a->count && b->count) {
        const struct cg_frame *outer_a = &a->items[a->count - 1], *outer_b = &b->items[b->count - 1];
        if (outer_a->runtime || outer_b->runtime) {
            a->count -= outer_a->runtime;
            b->count -= outer_b->runtime;
        } else if (key_with_frame(0, outer_a) == key_with_frame(0, outer_b)) {
            a->count--;
            b->count--;
        } else {
            break;
        }
    }
}

size_t cg_details_call_keys(const struct cg_details *details, uint64_t key, uint64_t keys[CG_CALL_KEY_COUNT])
{
    struct cg_frames launch = cg_details_launch_stack(details);
    struct cg_frames allocation = details->allocation.stack;
    if (!cg_details_is_from(details, CG_DETECTOR_ACCESS) || !launch.count || !allocation.count)
        return 0;
    keys[0] = key_with_user_frames(cg_key_with_string(key, "launch"), launch);
    keys[1] = key_with_user_frames(cg_key_with_string(key, "allocation"), allocation);
    drop_common_callers(&launch, &allocation);
    keys[2] = key_with_user_frames(cg_key_with_string(key_with_user_frames(key, launch), "both"), allocation);
    return CG_CALL_KEY_COUNT;
}
