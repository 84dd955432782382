#include "libguard/stack/demangle.h"

#include "libguard/support/spare_stack.h"
#include "libguard/support/text.h"

#include <demangle.h>
#include <string.h>

/* libiberty's demangler recurses and keeps everything on the stack, which could overflow a thread of the program's, so
 * it runs on a stack that we map to fit the name. A short name can expand enormously, so the result is limited too. */
enum { LONGEST_NAME = 16 << 10, LONGEST_RESULT = 1 << 20 };

struct job {
    const char *name;
    struct cg_text result;
    bool is_valid;
};

static void collect(const char *part, size_t length, void *data)
{
    struct job *job = data;
    cg_text_append(&job->result, part, length);
    if (job->result.failed || job->result.length > LONGEST_RESULT)
        cg_spare_stack_give_up();
}

static void work(void *data)
{
    struct job *job = data;
    job->is_valid =
        cplus_demangle_v3_callback(job->name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect, job);
}

char *cg_demangle(const char *name)
{
    size_t length = name ? strnlen(name, LONGEST_NAME + 1) : 0;
    if (length < 3 || length > LONGEST_NAME || strncmp(name, "_Z", 2) != 0)
        return NULL;
    /* The demangler's table of templates can grow with the square of the length. Few of these pages are touched. */
    size_t size = (1 << 20) + 1024 * length + 2 * length * length;
    struct job job = {.name = name};
    if (!cg_call_on_spare_stack(size, work, &job) || !job.is_valid)
        cg_text_free(&job.result);
    return job.result.data;
}
