/* One call from the program into one of NVIDIA's libraries, as the rows of the tables in shim/extents see it. */
#pragma once

#include "libguard/core/calls/library_calls.h"
#include "shim/libraries/routes.h"

/* An extent or a size that we aren't sure of. Any negative number means the same. */
#define CG_DOUBT (-1)

struct cg_call {
    const struct cg_library_function *function;
    void *copy;                /* tells apart the copies of a library in one process */
    const uint64_t *arguments; /* without the floating-point ones */
    struct cg_library_call core;
};

/* These pass a doubt on, and saturate. */
int64_t cg_times(int64_t a, int64_t b);
int64_t cg_plus(int64_t a, int64_t b);

/* Judges `bytes` at `operand.span.address`. Returns the text to add the operand's sizes to if a finding may need them,
 * or NULL. */
struct cg_text *cg_call_judge(struct cg_call *call, struct cg_operand operand, int64_t bytes);
/* Adds "name=value" for each of the call's parameters that `expression` names. `sizes` may be NULL. */
void cg_call_describe(const struct cg_call *call, struct cg_text *sizes, const char *expression);

typedef int cg_getter_function(uint64_t object, ...);

/* Calls one of the library's getters, and returns whether it succeeded. */
#define CG_ASK(call, name, object, ...)                                                               \
    ({                                                                                                \
        static struct cg_getter *_Atomic known;                                                       \
        cg_getter_function *getter = (cg_getter_function *)cg_getter_of(&known, (call)->copy, #name); \
        (object) && getter &&getter(object, __VA_ARGS__) == 0;                                        \
    })
