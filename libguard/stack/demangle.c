#include "libguard/stack/stack.h"

#include "libguard/support/text.h"

#include <demangle.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* libiberty keeps everything on the stack, so a long name gets a stack of its own. Substitutions let a short name
 * stand for an enormous one, so the result has a limit too. */
enum { LONGEST_ON_CALLERS_STACK = 96, LONGEST_NAME = 16 << 10, LONGEST_RESULT = 1 << 20 };

struct job {
    const char *name;
    struct cg_text result;
    bool done;
    jmp_buf give_up;
};

struct contexts {
    ucontext_t caller, worker;
};

static CG_THREAD_LOCAL struct job *current_job;

static void collect(const char *part, size_t length, void *data)
{
    struct job *job = data;
    cg_text_append(&job->result, part, length);
    if (job->result.failed || job->result.length > LONGEST_RESULT)
        longjmp(job->give_up, 1);
}

static void run_current_job(void)
{
    if (setjmp(current_job->give_up) == 0)
        current_job->done = cplus_demangle_v3_callback(
            current_job->name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect, current_job);
}

static void switch_to_job(struct contexts *contexts, size_t size)
{
    if (getcontext(&contexts->worker) != 0)
        return;
    contexts->worker.uc_stack = (stack_t){.ss_sp = contexts + 1, .ss_size = size - sizeof *contexts};
    contexts->worker.uc_link = &contexts->caller;
    makecontext(&contexts->worker, run_current_job, 0);
    swapcontext(&contexts->caller, &contexts->worker);
}

static void run_on_own_stack(size_t length)
{
    /* Its table of template scopes can grow with the square of the length. Little of this is ever touched. */
    size_t size = (2 << 20) + 1024 * length + 2 * length * length;
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return;
    switch_to_job(memory, size);
    munmap(memory, size);
}

char *cg_demangle(const char *name)
{
    size_t length = name ? strnlen(name, LONGEST_NAME + 1) : 0;
    if (length < 3 || length > LONGEST_NAME || strncmp(name, "_Z", 2) != 0)
        return NULL;
    struct job job = {.name = name};
    current_job = &job;
    if (length <= LONGEST_ON_CALLERS_STACK)
        run_current_job();
    else
        run_on_own_stack(length);
    current_job = NULL;
    if (!job.done)
        cg_text_free(&job.result);
    return job.result.data;
}
