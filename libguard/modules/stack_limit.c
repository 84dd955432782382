#include "libguard/modules/stack_limit.h"

#include "libguard/modules/environment.h"
#include "libguard/report/report.h"
#include "libguard/support/map.h"

#include <string.h>

/* Percentages. They are capped because each KiB of stack costs a large GPU 270 MB. A frame that grows more than
 * fourfold is a small one, or isn't the recursive one. */
#define MIN_GROWTH 200U
#define USUAL_GROWTH 300U
#define MAX_GROWTH 400U
#define SMALLEST_RECURSIVE_FRAME 16U
#define ROOM_FOR_REPORTING 256U /* the frames below the deepest one of the program's */
#define MAX_STACK_SIZE (512U << 10)
#define UNKNOWN_STACK_SIZE UINT32_MAX

struct limit {
    unsigned growth; /* the percentage by which `actual` is scaled */
    size_t asked, actual;
};

/* By context, under the modules' lock. */
static struct cg_map limits;

/* In an optimised whole program, ptxas folds the frame of each function into its kernel's, unless it can't bound the
 * depth of the calls. Only its report tells which happened. */
static bool reports_a_function_with_a_frame(const char *report, const cg_cubin_names *names)
{
    static const char heading[] = "Function properties for ";
    bool found = false;
    while (!found && (report = strstr(report, heading))) {
        report += strlen(heading);
        size_t length = strcspn(report, " \r\n");
        const char *frame_size = report + length + strcspn(report + length, "0123456789");
        if (strtoul(frame_size, NULL, 10) == 0)
            continue;
        char *name = strndup(report, length);
        const struct cg_cubin_name *known = name ? cg_cubin_find_name(names, name) : NULL;
        found = !known || known->kind != CG_NAME_KERNEL;
        free(name);
    }
    return found;
}

static bool has_unknown_stack_size(const cg_cubin_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i].kind == CG_NAME_KERNEL && names->items[i].stack_size == UNKNOWN_STACK_SIZE)
            return true;
    return false;
}

unsigned cg_stack_growth(const cg_cubin_names *original, const cg_cubin_names *rebuilt, const char *report)
{
    if (reports_a_function_with_a_frame(report, rebuilt))
        return USUAL_GROWTH; /* such a cubin doesn't record the original's frames */
    if (!has_unknown_stack_size(rebuilt))
        return 0;
    uint64_t growth = MIN_GROWTH;
    for (size_t i = 0; i < rebuilt->count; i++) {
        const struct cg_cubin_name *after = &rebuilt->items[i], *before = cg_cubin_find_name(original, after->name);
        if (after->kind == CG_NAME_FUNCTION && before && before->frame_size > 0)
            growth =
                cg_max(growth, 100ULL * after->frame_size / cg_max(before->frame_size, SMALLEST_RECURSIVE_FRAME) + 1);
    }
    return (unsigned)cg_min(growth, MAX_GROWTH);
}

static struct limit limit_of(CUcontext context)
{
    cg_modules_lock();
    const struct limit *kept = context ? cg_map_get(&limits, (uintptr_t)context) : NULL;
    struct limit limit = kept ? *kept : (struct limit){0};
    cg_modules_unlock();
    return limit;
}

static void keep(CUcontext context, struct limit limit)
{
    cg_modules_lock();
    struct limit *kept = cg_map_get(&limits, (uintptr_t)context);
    if (!kept && (kept = malloc(sizeof *kept)) && !cg_map_put(&limits, (uintptr_t)context, kept)) {
        free(kept);
        kept = NULL;
    }
    if (kept)
        *kept = limit;
    cg_modules_unlock();
}

/* The driver itself raises the limit for a kernel that it knows to need more. */
static size_t as_asked(struct limit limit, size_t actual)
{
    return limit.growth && actual == limit.actual ? limit.asked : actual;
}

void cg_stack_limit_raise(unsigned growth)
{
    const struct cg_driver *driver = cg_modules_driver;
    CUcontext context = cg_modules_current_context();
    size_t actual;
    if (!context || limit_of(context).growth >= growth || driver->cuCtxGetLimit(&actual, CU_LIMIT_STACK_SIZE))
        return;
    struct limit limit = limit_of(context);
    if (limit.growth >= growth)
        return; /* another thread was first */
    limit.asked = as_asked(limit, actual);
    limit.growth = growth;
    limit.actual = cg_min(cg_round_up(limit.asked * growth / 100 + ROOM_FOR_REPORTING, 16), MAX_STACK_SIZE);
    keep(context, limit);
    CUresult result = driver->cuCtxSetLimit(CU_LIMIT_STACK_SIZE, limit.actual);
    cg_notice(result == CUDA_SUCCESS ? 2 : 1,
              "%s the stack from %zu to %zu bytes a thread, as checks make recursive calls take more.",
              result == CUDA_SUCCESS ? "raised" : "could not raise", limit.asked, limit.actual);
    if (driver->cuCtxGetLimit(&limit.actual, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS)
        keep(context, limit);
}

/* The program's call has just waited for the device, so this one costs no further wait. A graph that is
 * already instantiated needs the larger stack at once. */
void cg_stack_limit_was_set(void)
{
    CUcontext context = cg_modules_current_context();
    unsigned growth = limit_of(context).growth;
    cg_stack_limit_forget(context);
    if (growth)
        cg_stack_limit_raise(growth);
}

size_t cg_stack_limit_as_asked(size_t actual)
{
    return as_asked(limit_of(cg_modules_current_context()), actual);
}

void cg_stack_limit_forget(CUcontext context)
{
    cg_modules_lock();
    free(context ? cg_map_remove(&limits, (uintptr_t)context) : NULL);
    cg_modules_unlock();
}
