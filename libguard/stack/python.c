/*
 * A thread that is inside one of our calls can't change its own Python frames, and they keep their code objects and
 * names alive, so reading them needs no lock. Our only write is to the destructor of the type of code objects.
 */
#include "libguard/stack/python.h"

#include "libguard/support/utf8.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Every offset and size here is for 64-bit builds that have the interpreter lock. No version publishes these. */
enum { TYPE_BASIC_SIZE = 32, TYPE_DESTRUCTOR = 48, WIDE_STRING_EXTRA_SIZE = 16 };
/* The bits of a string's state. */
enum { STRING_WIDTH_SHIFT = 2, STRING_COMPACT = 1 << 5, STRING_ASCII = 1 << 6 };
enum { ABSENT = 0xff, FIRST_INTERNAL_OWNER = 3, CODE_TAG_BITS = 3 };
/* The interpreter puts a frame of its own below each that is called from C. */
enum { MAX_LINKS = 2 * CG_MAX_PYTHON_FRAMES, WALKED_CODE_BITS = 16 };

/* The offsets of the fields that we read, each named after its struct and its field. */
struct layout {
    size_t minor_version;
    size_t thread_frame, link_frame; /* in 3.11 and 3.12 the thread state points to a link, and that to the frame */
    size_t frame_caller, frame_code, frame_instruction, frame_owner;
    size_t code_file, code_name, code_line_table, code_first_line, code_instructions;
    size_t object_type, bytes_length, bytes_data, string_state, string_length, ascii_data, wide_data;
};

/* Versions before 3.13 publish no offsets. */
static const struct layout old_layouts[] = {
    {10, 24, ABSENT, 24, 32, 96, ABSENT, 104, 112, 120, 40, 176, 8, 16, 32, 32, 16, 48, 72},
    {11, 56, 8, 48, 32, 56, 69, 112, 128, 136, 72, 184, 8, 16, 32, 32, 16, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 112, 128, 136, 68, 192, 8, 16, 32, 32, 16, 40, 56},
};

/*
 * From 3.13 on, _PyRuntime starts with a _Py_DebugOffsets: 64-bit words, in a section for each struct. A section holds
 * the struct's size and then the offsets of some of its fields. Each version adds words, so the sections move, and this
 * table has the word at which each starts. To add a version, count them in its definition of _Py_DebugOffsets.
 */
static const struct sections {
    size_t minor_version, thread, frame, code, object, bytes, string;
} published_sections[] = {{13, 19, 28, 34, 44, 64, 67}, {14, 22, 31, 39, 50, 74, 77}};

static struct {
    int (*is_initialized)(void);
    const void *(*this_thread_state)(void);
    int (*line_of)(const void *code, int offset);
    void (*destroy_code)(void *code);
    char *code_type;
    const void *main_loop;
} python;

/* An instruction's address says where a frame is, until other code takes that memory. So a new era starts whenever a
 * code object that a walk has read is destroyed. `was_walked` is indexed by a hash of the object's address. */
static _Atomic uint64_t code_era;
static atomic_bool was_walked[1U << WALKED_CODE_BITS];

static struct layout layout; /* written once, before `is_readable` is set */
static atomic_bool is_readable;

struct string {
    const void *data;
    size_t length, width;
};

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

static struct layout published_layout(const uint64_t *words, const struct sections *at)
{
    enum { FREE_THREADED = 2 };
    if (!words || memcmp(words, "xdebugpy", sizeof *words) != 0 || words[FREE_THREADED])
        return (struct layout){0};
    return (struct layout){.minor_version = at->minor_version,
                           .thread_frame = words[at->thread + 4],
                           .link_frame = ABSENT,
                           .frame_caller = words[at->frame + 1],
                           .frame_code = words[at->frame + 2],
                           .frame_instruction = words[at->frame + 3],
                           .frame_owner = words[at->frame + 5],
                           .code_file = words[at->code + 1],
                           .code_name = words[at->code + 3],
                           .code_line_table = words[at->code + 4],
                           .code_first_line = words[at->code + 5],
                           .code_instructions = words[at->code + 9],
                           .object_type = words[at->object + 1],
                           .bytes_length = words[at->bytes + 1],
                           .bytes_data = words[at->bytes + 2],
                           .string_state = words[at->string + 1],
                           .string_length = words[at->string + 2],
                           .ascii_data = words[at->string + 3],
                           .wide_data = words[at->string + 3] + WIDE_STRING_EXTRA_SIZE};
}

/* Returns all zeros for a version that we can't read. */
static struct layout layout_of(const char *version, const uint64_t *runtime)
{
    size_t minor = strncmp(version, "3.", 2) == 0 ? strtoul(version + 2, NULL, 10) : 0;
    for (size_t i = 0; i < CG_COUNT(old_layouts); i++)
        if (old_layouts[i].minor_version == minor)
            return old_layouts[i];
    for (size_t i = 0; i < CG_COUNT(published_sections); i++)
        if (published_sections[i].minor_version == minor)
            return published_layout(runtime, &published_sections[i]);
    return (struct layout){0};
}

static atomic_bool *walked_flag(const void *code)
{
    return &was_walked[cg_mix((uintptr_t)code) >> (64 - WALKED_CODE_BITS)];
}

static void destroy_code(void *code)
{
    if (atomic_exchange(walked_flag(code), false))
        code_era++;
    python.destroy_code(code);
}

static void watch_code_objects(void)
{
    void (*_Atomic *destructor)(void *) = (void (*_Atomic *)(void *))(python.code_type + TYPE_DESTRUCTOR);
    python.destroy_code = *destructor;
    *destructor = destroy_code;
}

void cg_python_init(void)
{
    const char *(*version)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
    const uint64_t *runtime = NULL;
    if (version) {
        runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
        python.is_initialized = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
        python.this_thread_state = (const void *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
        python.line_of = (int (*)(const void *, int))dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
        python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
        python.main_loop = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    }
    dlerror();
    if (!version || !python.is_initialized || !python.this_thread_state || !python.line_of || !python.code_type)
        return;
    layout = layout_of(version(), runtime);
    /* A code object's instructions follow its fixed part. If the type gives another size for that part, then this build
     * or its published offsets are laid out differently from what we expect, and reading frames could crash. */
    if (!layout.minor_version || FIELD(size_t, python.code_type, TYPE_BASIC_SIZE) != layout.code_instructions)
        return;
    watch_code_objects();
    is_readable = true;
}

bool cg_python_present(void)
{
    return is_readable;
}

uintptr_t cg_python_main_loop(void)
{
    return (uintptr_t)python.main_loop;
}

const void *cg_python_innermost_frame(void)
{
    /* An interpreter that is shutting down frees the state of its daemon threads under them. */
    const void *state = is_readable && python.is_initialized() ? python.this_thread_state() : NULL;
    const void *frame = state ? FIELD(void *, state, layout.thread_frame) : NULL;
    return frame && layout.link_frame != ABSENT ? FIELD(void *, frame, layout.link_frame) : frame;
}

static struct string string_at(const void *code, size_t offset)
{
    const char *object = FIELD(char *, code, offset);
    uint8_t state = FIELD(uint8_t, object, layout.string_state);
    if (!(state & STRING_COMPACT))
        return (struct string){"?", 1, 1};
    return (struct string){object + (state & STRING_ASCII ? layout.ascii_data : layout.wide_data),
                           FIELD(size_t, object, layout.string_length), (state >> STRING_WIDTH_SHIFT) & 7};
}

static struct cg_text to_utf8(struct string string)
{
    struct cg_text text = {0};
    for (size_t i = 0; i < string.length; i++) {
        uint32_t point = string.width == 1   ? ((const uint8_t *)string.data)[i]
                         : string.width == 2 ? ((const uint16_t *)string.data)[i]
                                             : ((const uint32_t *)string.data)[i];
        /* Python keeps the bytes of a file name that isn't UTF-8 as these lone surrogates. */
        if (point >= 0xdc80 && point <= 0xdcff)
            cg_text_append(&text, &(char){(char)point}, 1);
        else
            cg_utf8_append(&text, point);
    }
    return text;
}

/* Returns the offset in bytes of the frame's current instruction. It is negative if the frame hasn't started. */
static int instruction_offset(const void *frame, const char *code)
{
    if (layout.minor_version == 10)
        return FIELD(int, frame, layout.frame_instruction) * 2;
    return (int)(FIELD(char *, frame, layout.frame_instruction) - (code + layout.code_instructions));
}

/* A raw frame's key is a hash of its code's names and lines, since a later code object may reuse the address. */
static struct cg_raw_frame *raw_frame_of(const void *code, int offset)
{
    struct string file = string_at(code, layout.code_file), name = string_at(code, layout.code_name);
    const char *lines = FIELD(char *, code, layout.code_line_table);
    uint64_t parts[] = {
        XXH3_64bits(file.data, file.length * file.width),
        XXH3_64bits(name.data, name.length * name.width),
        XXH3_64bits(lines + layout.bytes_data, FIELD(size_t, lines, layout.bytes_length)),
        (uint64_t)FIELD(uint32_t, code, layout.code_first_line) << 32 | (uint32_t)offset,
    };
    uint64_t key = XXH3_64bits(parts, sizeof parts) | UINT64_C(1) << 63; /* the top bit keeps it apart from addresses */
    struct cg_raw_frame *raw = cg_raw_frame_find(key);
    if (raw)
        return raw;

    int line = python.line_of(code, offset);
    struct cg_text name_text = to_utf8(name), file_text = to_utf8(file);
    if (!name_text.failed && !file_text.failed)
        raw = cg_raw_frame_add_python(key, cg_text_string(&name_text), cg_text_string(&file_text), line > 0 ? line : 0);
    cg_text_free(&name_text);
    cg_text_free(&file_text);
    return raw;
}

/* NULL for a frame that runs no Python code. Only the interpreter's own frames have another kind of object there. */
static const char *code_of(const void *frame)
{
    if (layout.frame_owner != ABSENT && FIELD(uint8_t, frame, layout.frame_owner) >= FIRST_INTERNAL_OWNER)
        return NULL;
    const char *code = (const char *)(FIELD(uintptr_t, frame, layout.frame_code) & ~(uintptr_t)CODE_TAG_BITS);
    return code && FIELD(char *, code, layout.object_type) == python.code_type ? code : NULL;
}

/* From 3.11 on a frame has its instruction's address, and before that its index. */
static uint64_t place_of(const void *frame)
{
    return layout.minor_version > 10 ? FIELD(uintptr_t, frame, layout.frame_instruction)
                                     : cg_hash_with(cg_mix(FIELD(uintptr_t, frame, layout.frame_code)),
                                                    FIELD(uint32_t, frame, layout.frame_instruction));
}

uint64_t cg_python_identity(const void *frame)
{
    /* Each frame names the next, so their cache misses would come one after another. But frames mostly lie where the
     * last call's did, and those can be fetched all at once. Another thread's may be stale, which a prefetch survives.
     */
    static const char *_Atomic last_frames[MAX_LINKS];
    static _Atomic size_t last_count;
    size_t caller = layout.frame_caller, instruction = layout.frame_instruction, count = 0;
    if (!frame)
        return 0;
    for (size_t i = 0, end = atomic_load_explicit(&last_count, memory_order_relaxed); i < end; i++) {
        const char *last = atomic_load_explicit(&last_frames[i], memory_order_relaxed);
        __builtin_prefetch(last + caller);
        __builtin_prefetch(last + instruction);
    }
    uint64_t hash = code_era;
    for (; frame && count < MAX_LINKS; frame = FIELD(void *, frame, caller)) {
        atomic_store_explicit(&last_frames[count++], frame, memory_order_relaxed);
        hash = cg_hash_with(hash, place_of(frame));
    }
    atomic_store_explicit(&last_count, count, memory_order_relaxed);
    return hash;
}

void cg_python_walk(const void *frame, struct cg_trace *trace)
{
    size_t limit = trace->count + CG_MAX_PYTHON_FRAMES;
    for (size_t count = 0; frame && count < MAX_LINKS && trace->count < limit;
         count++, frame = FIELD(void *, frame, layout.frame_caller)) {
        const char *code = code_of(frame);
        if (!code)
            continue;
        *walked_flag(code) = true;
        struct cg_raw_frame *raw = raw_frame_of(code, instruction_offset(frame, code));
        if (raw)
            trace->frames[trace->count++] = raw;
    }
}
