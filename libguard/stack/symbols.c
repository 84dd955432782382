#include "libguard/stack/symbols.h"

#include "libguard/stack/demangle.h"
#include "libguard/stack/object_file.h"
#include "libguard/stack/user_frames.h"
#include "libguard/support/loader.h"
#include "libguard/support/spare_stack.h"
#include "libguard/support/vector.h"

#include <backtrace.h>
#include <string.h>

/* libbacktrace can't free a state, and each one maps the debug information of every library. */
enum { MAX_STATES = 32 };
/* libbacktrace recurses over the debug information, and has tables for decompression on its stack. */
enum { STACK_FOR_LINES = 8 << 20 };

struct lookup {
    CG_VECTOR(struct cg_frame) frames;
    struct cg_frame blank;
    uintptr_t call;
};

static void ignore_error(void *data, const char *message, int number)
{
    (void)data, (void)message, (void)number;
}

/* A libbacktrace state knows only the libraries that were loaded when it was first used, so a new one is made when they
 * change. Returns NULL if no more may be made and a library has been unloaded since the last. */
static struct backtrace_state *current_state(void)
{
    static struct backtrace_state *state;
    static struct cg_loader_counts made_at;
    static unsigned made;
    struct cg_loader_counts now = cg_loader_counts();
    if (now.loads == made_at.loads && now.unloads == made_at.unloads)
        return state;
    if (made == MAX_STATES)
        return now.unloads == made_at.unloads ? state : NULL;
    made++;
    made_at = now;
    state = backtrace_create_state(cg_program_file(), 0, ignore_error, NULL);
    return state;
}

static char *readable_name(const char *symbol)
{
    char *name = symbol ? cg_demangle(symbol) : NULL;
    return name || !symbol ? name : strdup(symbol);
}

static int add_frame(void *data, uintptr_t address, const char *file, int line, const char *function)
{
    (void)address;
    struct lookup *lookup = data;
    if (!cg_vector_push(&lookup->frames, lookup->blank))
        return 1;
    struct cg_frame *frame = &lookup->frames.items[lookup->frames.count - 1];
    frame->function = readable_name(function);
    frame->file = file; /* libbacktrace never frees this string */
    frame->line = line > 0 ? (unsigned)line : 0;
    return 0;
}

static void look_up_lines(void *data)
{
    struct lookup *lookup = data;
    struct backtrace_state *state = current_state();
    if (state)
        backtrace_pcinfo(state, lookup->call, add_frame, ignore_error, lookup);
}

char *cg_find_symbol(const struct cg_object *object, uintptr_t address)
{
    struct cg_object_file file;
    if (!object || !cg_object_file_open(&file, object))
        return NULL;
    const char *symbol = cg_object_file_function(&file, address - object->bias);
    char *copy = symbol ? strdup(symbol) : NULL;
    cg_unmap_file(file.bytes);
    return copy;
}

struct cg_frames cg_symbolise(const struct cg_object *object, uintptr_t return_address)
{
    uintptr_t call = return_address - 1;
    struct lookup lookup = {
        .blank = {.module = object ? object->path : NULL, .offset = call - (object ? object->bias : 0)}, .call = call};
    struct cg_object_file file;
    bool opened = object && cg_object_file_open(&file, object);

    /* Making a libbacktrace state takes seconds in a large process, so it is done only for the user's own lines. */
    if (opened && object->loaded && !cg_is_runtime_module(object->path) && cg_object_file_has_lines(&file))
        cg_call_on_spare_stack(STACK_FOR_LINES, look_up_lines, &lookup);
    if (!lookup.frames.count)
        add_frame(&lookup, call, NULL, 0, NULL);
    if (opened) {
        struct cg_frame *outermost = lookup.frames.count ? &lookup.frames.items[lookup.frames.count - 1] : NULL;
        if (outermost && !outermost->function)
            outermost->function = readable_name(cg_object_file_function(&file, outermost->offset));
        cg_unmap_file(file.bytes);
    }
    return (struct cg_frames){lookup.frames.items, lookup.frames.count};
}
