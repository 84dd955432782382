#include "libguard/core/calls/host_ranges.h"

#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/registry.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* AddressSanitizer reads the shadow of a whole range before it answers, and aborts for an absurd one. So it is asked in
 * steps, and only about the start of a span that is larger than any real copy. */
#define STEP ((uint64_t)1 << 20)
#define MOST_CHECKED ((uint64_t)1 << 36)

enum { MOST_FRAMES = 32 };

/* These are NULL in a process without AddressSanitizer. */
#define FROM_ASAN(name) __asm__("__asan_" #name) __attribute__((weak, visibility("default")))
extern void *region_is_poisoned(void *start, size_t size) FROM_ASAN(region_is_poisoned);
extern const char *locate_address(void *address, char *name, size_t name_size, void **start, size_t *size)
    FROM_ASAN(locate_address);
extern size_t get_alloc_stack(void *address, void **frames, size_t size, int *thread) FROM_ASAN(get_alloc_stack);
extern size_t get_free_stack(void *address, void **frames, size_t size, int *thread) FROM_ASAN(get_free_stack);

static bool range_is_forbidden(uint64_t start, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += STEP)
        if (region_is_poisoned((void *)(uintptr_t)(start + done), cg_min(size - done, STEP)))
            return true;
    return false;
}

/* The bytes between the rows of a pitched copy aren't touched, and may belong to anyone. */
static bool span_is_forbidden(struct cg_span span)
{
    uint64_t size = cg_min(span.size, MOST_CHECKED);
    if (span.rows.pitch <= span.rows.width)
        return range_is_forbidden(span.address, size);
    for (uint64_t row = 0; row < size; row += cg_min(span.rows.pitch, size))
        if (range_is_forbidden(span.address + row, cg_min(span.rows.width, size - row)))
            return true;
    return size == span.size && range_is_forbidden(span.address + size - span.rows.width, span.rows.width);
}

static cg_stack_id stack_from(__typeof__(get_alloc_stack) *get, void *address)
{
    void *frames[MOST_FRAMES];
    int thread;
    size_t count = get(address, frames, MOST_FRAMES, &thread);
    /* AddressSanitizer gives an address inside each call, just before the one that it returns to. */
    for (size_t i = 0; i < count; i++)
        frames[i] = (char *)frames[i] + 1;
    /* The first frame is its own malloc or free, which would pass for the user's when it is linked statically. */
    return count > 1 ? cg_stack_of(frames + 1, count - 1) : 0;
}

/* The heap block or variable in or beside which the span starts. `name` holds a variable's name. */
static struct cg_buffer buffer_at(void *address, char *name, size_t name_size)
{
    void *start = NULL;
    size_t size = 0;
    bool on_heap = strcmp(locate_address(address, name, name_size, &start, &size), "heap") == 0;
    struct cg_buffer buffer = {.known = size != 0, .address = (uintptr_t)start, .size = size, .name = name};
    if (on_heap) {
        buffer.stack = stack_from(get_alloc_stack, address);
        buffer.freed_stack = stack_from(get_free_stack, address);
        buffer.freed = buffer.freed_stack != 0;
    }
    return buffer;
}

/* A registered range is ordinary memory. Every other block that we know has bounds of our own. */
static bool may_be_ordinary_memory(struct cg_span span)
{
    const struct cg_block *block = cg_block_at(span.address);
    return !span.on_device && span.size && span.address < UINT64_MAX - MOST_CHECKED &&
           (!block || block->kind == CG_BLOCK_REGISTERED);
}

/* AddressSanitizer calls an address outside all memory poisoned, and aborts if it is asked to describe one. */
static bool is_mapped(uint64_t address)
{
    unsigned char is_resident;
    return mincore((void *)(uintptr_t)(address - address % (uint64_t)getpagesize()), 1, &is_resident) == 0;
}

bool cg_host_range_check(const char *api, struct cg_span span, cg_stack_id stack)
{
    if (!region_is_poisoned || !may_be_ordinary_memory(span) || !span_is_forbidden(span) || !is_mapped(span.address))
        return false;
    char name[128] = "";
    struct cg_buffer buffer = buffer_at((void *)(uintptr_t)span.address, name, sizeof name);
    bool is_inside =
        buffer.known && !buffer.freed && cg_range_holds(buffer.address, buffer.size, span.address, span.size);
    cg_submit(&(struct cg_finding){
        .kind = buffer.freed ? CG_KIND_USE_AFTER_FREE : CG_KIND_OUT_OF_BOUNDS,
        .detector = CG_DETECTOR_API,
        .access = span.access,
        .space = CG_SPACE_HOST,
        .has_address = true,
        .address = span.address,
        .size = span.size,
        .device = -1,
        .api = api,
        .stack = stack,
        .allocation = buffer,
        .note = is_inside ? "AddressSanitizer forbids some of these bytes, as it does past a container's size, or "
                            "once a variable's scope has ended."
                          : "The bounds of host memory come from AddressSanitizer."});
    return true;
}
