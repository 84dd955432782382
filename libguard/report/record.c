#include "libguard/report/record.h"

#include <string.h>
#include <xxhash.h>

#define MEMBER(name) #name, offsetof(struct cg_finding_record, name)

const struct cg_record_string cg_record_strings[CG_RECORD_STRING_COUNT] = {
    {MEMBER(kind)},    {MEMBER(detector)}, {MEMBER(access)}, {MEMBER(space)},  {MEMBER(api)}, {MEMBER(kernel)},
    {MEMBER(mangled)}, {MEMBER(library)},  {MEMBER(file)},   {MEMBER(source)}, {MEMBER(note)}};

const char *const cg_kind_words[] = {
    [CG_KIND_OUT_OF_BOUNDS] = "out-of-bounds",
    [CG_KIND_USE_AFTER_FREE] = "use-after-free",
    [CG_KIND_DOUBLE_FREE] = "double-free",
    [CG_KIND_INVALID_FREE] = "invalid-free",
    [CG_KIND_WILD_ACCESS] = "wild-access",
    [CG_KIND_MISALIGNED] = "misaligned",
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

void *cg_record_own(struct cg_finding_record *record, void *memory)
{
    if (!memory || cg_vector_push(&record->owned, memory))
        return memory;
    free(memory);
    return NULL;
}

void *cg_record_own_array(struct cg_finding_record *record, size_t count, size_t size)
{
    return count ? cg_record_own(record, calloc(count, size)) : NULL;
}

void cg_record_free(struct cg_finding_record *record)
{
    for (size_t i = 0; i < record->owned.count; i++)
        free(record->owned.items[i]);
    cg_vector_free(&record->owned);
}

bool cg_record_is(const struct cg_finding_record *record, enum cg_kind kind)
{
    return strcmp(record->kind, cg_kind_words[kind]) == 0;
}

bool cg_record_is_from(const struct cg_finding_record *record, enum cg_detector detector)
{
    return record->detector && strcmp(record->detector, cg_detector_words[detector]) == 0;
}

const char *cg_record_severity(const struct cg_finding_record *record)
{
    return record->warning ? "warning" : "error";
}

int64_t cg_record_offset(const struct cg_finding_record *record)
{
    return record->has_address && record->allocation.known ? (int64_t)(record->address - record->allocation.address)
                                                           : 0;
}

struct cg_frames cg_record_blamed_stack(const struct cg_finding_record *record)
{
    if (cg_record_is(record, CG_KIND_LEAK))
        return record->allocation.stack;
    bool only_suspected = !record->mangled && record->suspect_count && !cg_record_is_from(record, CG_DETECTOR_API);
    return only_suspected ? record->suspects[0].stack : record->stack;
}

const struct cg_frame *cg_user_frame(struct cg_frames stack)
{
    for (size_t i = 0; i < stack.count; i++) {
        if (!stack.items[i].runtime)
            return &stack.items[i];
    }
    return stack.count ? stack.items : NULL;
}

struct cg_record_suspect cg_record_blamed_kernel(const struct cg_finding_record *record)
{
    if (!record->kernel && !record->mangled && record->suspect_count)
        return record->suspects[0];
    return (struct cg_record_suspect){.kernel = record->kernel, .mangled = record->mangled};
}

const char *cg_record_blamed_line(const struct cg_finding_record *record, unsigned *line)
{
    const struct cg_frame *frame = record->file ? NULL : cg_user_frame(cg_record_blamed_stack(record));
    *line = frame ? frame->line : record->line;
    return frame ? frame->file : record->file;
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

/* A frame without a name may be inside a stripped CUDA runtime, which every call passes through, so its callers count
 * too. */
static uint64_t key_with_call_site(uint64_t key, struct cg_frames stack)
{
    const struct cg_frame *frame = cg_user_frame(stack);
    return frame && frame->function && !frame->runtime ? key_with_frame(key, frame) : key_with_stack(key, stack);
}

uint64_t cg_record_key(const struct cg_finding_record *record)
{
    uint64_t key = cg_key_with_string(cg_key_with_string(record->warning, record->kind), record->detector);
    if (cg_record_is(record, CG_KIND_LEAK))
        return key_with_stack(key, record->allocation.stack);
    if (cg_record_is_from(record, CG_DETECTOR_CANARY))
        return key_with_call_site(cg_key_with(key, cg_record_offset(record) < 0), record->allocation.stack);
    const char *kernel = record->mangled ? record->mangled : record->kernel;
    key = cg_key_with_string(cg_key_with_string(key, record->api), kernel);
    if (!kernel)
        return key_with_call_site(key, cg_record_blamed_stack(record));
    return record->line ? cg_key_with(cg_key_with_string(key, record->file), record->line)
                        : cg_key_with(key, record->site);
}
