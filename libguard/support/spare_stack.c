#include "libguard/support/spare_stack.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The state of one call. It lies above the mapped stack. */
struct call {
    void (*run)(void *);
    void *argument;
    volatile bool started, done;
    ucontext_t caller, worker;
};

static CG_THREAD_LOCAL struct call *current;

static void work(void)
{
    current->run(current->argument);
    current->done = true;
}

/* Switches to the stack and back. swapcontext would do that, but makes AddressSanitizer print a warning. */
static void switch_to(stack_t stack)
{
    if (getcontext(&current->worker) != 0 || getcontext(&current->caller) != 0 || current->started)
        return;
    current->started = true;
    current->worker.uc_stack = stack;
    current->worker.uc_link = &current->caller;
    sigfillset(&current->worker.uc_sigmask);
    makecontext(&current->worker, work, 0);
    setcontext(&current->worker);
}

bool cg_call_on_spare_stack(size_t size, void (*run)(void *), void *argument)
{
    size = cg_round_up(size, _Alignof(struct call));
    char *memory = mmap(NULL, size + sizeof(struct call), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    struct call *outer = current;
    current = (struct call *)(memory + size);
    current->run = run;
    current->argument = argument;
    switch_to((stack_t){.ss_sp = memory, .ss_size = size});
    bool done = current->done;
    current = outer;
    munmap(memory, size + sizeof(struct call));
    return done;
}

void cg_spare_stack_give_up(void)
{
    setcontext(&current->caller);
}
