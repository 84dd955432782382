/*
 * A thread that is inside one of our calls can't change its own Python frames, and they keep their code objects and
 * names alive, so reading them needs no lock. Nothing here writes to an object, not even its reference count.
 */
#include "libguard/stack/python.h"

#include "libguard/support/text.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Offsets that all the supported versions share, on 64-bit builds that have the interpreter lock. */
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, TYPE_BASIC_SIZE = 32, BYTES_DATA = 32 };
enum { STRING_HASH = 24, STRING_STATE = 32, STRING_WIDTH_SHIFT = 2, STRING_COMPACT = 1 << 5, STRING_ASCII = 1 << 6 };
enum { ABSENT = 0xff, FIRST_INTERNAL_OWNER = 3, CODE_TAG_BITS = 3, RECENT_FRAME_BITS = 10 };

struct layout {
    uint8_t minor_version;
    uint8_t thread_frame, link_frame; /* the thread state holds the frame, or a link that holds it */
    uint8_t frame_caller, frame_code, frame_instruction, frame_owner;
    uint8_t code_file, code_name, code_line_table, code_first_line, code_serial, code_size;
    uint8_t ascii_data, wide_data;
};

static const struct layout layouts[] = {
    {10, 24, ABSENT, 24, 32, 96, ABSENT, 104, 112, 120, 40, ABSENT, 176, 48, 72},
    {11, 56, 8, 48, 32, 56, 69, 112, 128, 136, 72, ABSENT, 184, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 112, 128, 136, 68, 92, 192, 40, 56},
    {13, 72, ABSENT, 8, 0, 56, 70, 112, 128, 136, 68, 92, 200, 40, 56},
    {14, 72, ABSENT, 8, 0, 56, 74, 112, 128, 136, 68, 92, 208, 40, 56},
};

static struct {
    int (*is_initialized)(void);
    const void *(*this_thread_state)(void);
    int (*line_of)(const void *code, int offset);
    const void *code_type, *main_loop;
} python;

static const struct layout *_Atomic layout_in_use;

struct string {
    const void *data;
    size_t length, width;
};

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

void cg_python_init(void)
{
    const char *(*version)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
    if (version) {
        python.is_initialized = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
        python.this_thread_state = (const void *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
        python.line_of = (int (*)(const void *, int))dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
        python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
        python.main_loop = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    }
    dlerror();
    if (!version || !python.is_initialized || !python.this_thread_state || !python.line_of || !python.code_type)
        return;
    const char *text = version();
    long minor = strncmp(text, "3.", 2) == 0 ? strtol(text + 2, NULL, 10) : 0;
    /* The size rules out builds that lay objects out differently, such as the free-threaded ones. */
    for (const struct layout *layout = layouts; layout < layouts + CG_COUNT(layouts); layout++)
        if (layout->minor_version == minor && FIELD(size_t, python.code_type, TYPE_BASIC_SIZE) == layout->code_size)
            layout_in_use = layout;
}

bool cg_python_present(void)
{
    return layout_in_use;
}

uintptr_t cg_python_main_loop(void)
{
    return (uintptr_t)python.main_loop;
}

const void *cg_python_innermost_frame(void)
{
    /* An interpreter that is shutting down frees the state of its daemon threads under them. */
    const struct layout *layout = layout_in_use;
    const void *state = layout && python.is_initialized() ? python.this_thread_state() : NULL;
    const void *frame = state ? FIELD(void *, state, layout->thread_frame) : NULL;
    return frame && layout->link_frame != ABSENT ? FIELD(void *, frame, layout->link_frame) : frame;
}

static struct string string_at(const struct layout *layout, const void *code, size_t offset)
{
    const char *object = FIELD(char *, code, offset);
    uint8_t state = FIELD(uint8_t, object, STRING_STATE);
    if (!(state & STRING_COMPACT))
        return (struct string){"?", 1, 1};
    return (struct string){object + (state & STRING_ASCII ? layout->ascii_data : layout->wide_data),
                           FIELD(size_t, object, OBJECT_LENGTH), (state >> STRING_WIDTH_SHIFT) & 7};
}

static void add_utf8(struct cg_text *text, uint32_t point)
{
    /* Python keeps the bytes of a file name that isn't UTF-8 as these lone surrogates. */
    bool raw = point < 0x80 || (point >= 0xdc80 && point <= 0xdcff);
    unsigned extra = raw ? 0 : 1 + (point >= 0x800) + (point >= 0x10000);
    char bytes[4] = {(char)(raw ? point : (0xff80U >> extra) | (point >> (6 * extra)))};
    for (unsigned i = 1; i <= extra; i++)
        bytes[i] = (char)(0x80 | ((point >> (6 * (extra - i))) & 0x3f));
    cg_text_append(text, bytes, extra + 1);
}

static struct cg_text to_utf8(struct string string)
{
    struct cg_text text = {0};
    for (size_t i = 0; i < string.length; i++) {
        if (string.width == 1)
            add_utf8(&text, ((const uint8_t *)string.data)[i]);
        else if (string.width == 2)
            add_utf8(&text, ((const uint16_t *)string.data)[i]);
        else
            add_utf8(&text, ((const uint32_t *)string.data)[i]);
    }
    return text;
}

/* In bytes. Negative if the frame hasn't started. */
static int instruction_offset(const struct layout *layout, const void *frame, const char *code)
{
    if (layout->minor_version == 10)
        return FIELD(int, frame, layout->frame_instruction) * 2;
    return (int)(FIELD(char *, frame, layout->frame_instruction) - (code + layout->code_size));
}

/* A site is known by what its code says and not by the object's address, which the next code object may take over. */
static struct cg_raw_frame *raw_frame_by_content(const struct layout *layout, const void *code, int offset)
{
    struct string file = string_at(layout, code, layout->code_file), name = string_at(layout, code, layout->code_name);
    const char *lines = FIELD(char *, code, layout->code_line_table);
    uint64_t parts[] = {
        XXH3_64bits(file.data, file.length * file.width),
        XXH3_64bits(name.data, name.length * name.width),
        XXH3_64bits(lines + BYTES_DATA, FIELD(size_t, lines, OBJECT_LENGTH)),
        (uint64_t)FIELD(uint32_t, code, layout->code_first_line) << 32 | (uint32_t)offset,
    };
    uint64_t key = XXH3_64bits(parts, sizeof parts) | UINT64_C(1) << 63; /* never a return address */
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

/* From 3.12 an interpreter numbers its code objects, with 0 once the numbers run out. A later interpreter counts anew
 * and may get the same addresses, so the file and the line are part of the identity too. */
static struct cg_raw_frame *raw_frame_of(const struct layout *layout, const char *code, int offset)
{
    static struct cg_raw_frame *_Atomic recent[1 << RECENT_FRAME_BITS];
    uint64_t serial = layout->code_serial == ABSENT ? 0 : FIELD(uint32_t, code, layout->code_serial);
    if (!serial)
        return raw_frame_by_content(layout, code, offset);
    uint64_t parts[] = {
        (uintptr_t)code,
        serial << 32 | (uint32_t)offset,
        FIELD(uint64_t, FIELD(char *, code, layout->code_file), STRING_HASH),
        (uint64_t)FIELD(uint32_t, code, layout->code_first_line) << 32 | FIELD(uint32_t, code, OBJECT_LENGTH),
    };
    uint64_t identity = XXH3_64bits(parts, sizeof parts);
    struct cg_raw_frame *_Atomic *place = &recent[identity >> (64 - RECENT_FRAME_BITS)];
    struct cg_raw_frame *raw = atomic_load_explicit(place, memory_order_acquire);
    if (raw && atomic_load_explicit(&raw->last_identity, memory_order_relaxed) == identity)
        return raw;
    raw = raw_frame_by_content(layout, code, offset);
    if (raw)
        atomic_store_explicit(&raw->last_identity, identity, memory_order_relaxed);
    atomic_store_explicit(place, raw, memory_order_release);
    return raw;
}

void cg_python_walk(const void *frame, struct cg_trace *trace)
{
    const struct layout *layout = layout_in_use;
    size_t limit = trace->count + CG_MAX_PYTHON_FRAMES;
    for (; frame && trace->count < limit; frame = FIELD(void *, frame, layout->frame_caller)) {
        if (layout->frame_owner != ABSENT && FIELD(uint8_t, frame, layout->frame_owner) >= FIRST_INTERNAL_OWNER)
            continue;
        const char *code = (const char *)(FIELD(uintptr_t, frame, layout->frame_code) & ~(uintptr_t)CODE_TAG_BITS);
        if (!code || FIELD(void *, code, OBJECT_TYPE) != python.code_type)
            continue;
        struct cg_raw_frame *raw = raw_frame_of(layout, code, instruction_offset(layout, frame, code));
        if (raw)
            trace->frames[trace->count++] = raw;
    }
}
