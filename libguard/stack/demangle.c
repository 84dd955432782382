#include "libguard/stack/demangle.h"

#include "libguard/support/text.h"

#include <demangle.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* libiberty's demangler recurses and keeps everything on the stack, which could overflow a thread of the program's, so
 * it runs on a stack that we map to fit the name. A short name can expand enormously, so the result is limited too. */
enum { LONGEST_NAME = 16 << 10, LONGEST_RESULT = 1 << 20 };

/* The state of one call. It lies at the low end of the mapped stack. */
struct job {
    const char *name;
    struct cg_text result;
    volatile bool started, done;
    ucontext_t caller, worker;
};

static CG_THREAD_LOCAL struct job *current_job;

static void collect(const char *part, size_t length, void *data)
{
    struct job *job = data;
    cg_text_append(&job->result, part, length);
    if (job->result.failed || job->result.length > LONGEST_RESULT)
        setcontext(&job->caller);
}

static void work(void)
{
    struct job *job = current_job;
    job->done = cplus_demangle_v3_callback(job->name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect, job);
}

/* Switches to the job's stack and back. swapcontext would do that, but makes AddressSanitizer print a warning. */
static void run_current_job(size_t size)
{
    if (getcontext(&current_job->worker) != 0 || getcontext(&current_job->caller) != 0 || current_job->started)
        return;
    current_job->started = true;
    current_job->worker.uc_stack = (stack_t){.ss_sp = current_job + 1, .ss_size = size - sizeof *current_job};
    current_job->worker.uc_link = &current_job->caller;
    makecontext(&current_job->worker, work, 0);
    setcontext(&current_job->worker);
}

char *cg_demangle(const char *name)
{
    size_t length = name ? strnlen(name, LONGEST_NAME + 1) : 0;
    if (length < 3 || length > LONGEST_NAME || strncmp(name, "_Z", 2) != 0)
        return NULL;
    /* The demangler's table of templates can grow with the square of the length. Few of these pages are touched. */
    size_t size = (1 << 20) + 1024 * length + 2 * length * length;
    struct job *job =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (job == MAP_FAILED)
        return NULL;
    job->name = name;
    current_job = job;
    run_current_job(size);
    if (!job->done)
        cg_text_free(&job->result);
    char *result = job->result.data;
    munmap(job, size);
    return result;
}
