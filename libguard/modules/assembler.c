#include "libguard/modules/assembler.h"

#include "libguard/modules/linker.h"
#include "libguard/modules/ptxas.h"
#include "libguard/support/thread.h"

#include <sched.h>
#include <stdatomic.h>

#define MAX_PROCESSORS 16

struct outcome {
    enum cg_skip_reason reason;
    struct cg_text log;
};

/* The inputs of a link, which several threads take in turn. Each waits for a ptxas process of its own. */
struct work {
    const cg_inputs *inputs;
    struct cg_target target;
    unsigned threads_for_each;
    cg_texts objects;
    struct outcome *outcomes;
    atomic_size_t next;
};

static unsigned processor_count(void)
{
    cpu_set_t processors;
    bool known = sched_getaffinity(0, sizeof processors, &processors) == 0;
    return known ? (unsigned)cg_min((uint64_t)CPU_COUNT(&processors), MAX_PROCESSORS) : MAX_PROCESSORS;
}

static void *make_objects(void *argument)
{
    struct work *work = argument;
    for (size_t i; (i = work->next++) < work->inputs->count;) {
        const struct cg_input *input = &work->inputs->items[i];
        struct cg_text *object = &work->objects.items[i];
        struct outcome *outcome = &work->outcomes[i];
        if (input->is_ptx) {
            outcome->reason = cg_ptxas_run(input, work->target, work->threads_for_each, NULL, object, &outcome->log);
        } else {
            cg_write_bytes(object, input->bytes);
            outcome->reason = object->failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
        }
        if (outcome->reason)
            work->next = work->inputs->count;
    }
    return NULL;
}

static void make_objects_in_parallel(struct work *work)
{
    size_t ptx_inputs = 0;
    CG_VECTOR_EACH (input, work->inputs)
        ptx_inputs += input->is_ptx;
    unsigned processors = processor_count(), workers = (unsigned)cg_max(cg_min(processors, ptx_inputs), 1);
    work->threads_for_each = processors / workers;
    pthread_t helpers[MAX_PROCESSORS];
    size_t started = 0;
    while (started + 1 < workers && cg_thread_start(&helpers[started], make_objects, work))
        started++;
    make_objects(work);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

static bool is_debug(const cg_inputs *inputs)
{
    CG_VECTOR_EACH (input, inputs)
        if (cg_ptxas_option(&input->options, "device-debug"))
            return true;
    return false;
}

enum cg_skip_reason cg_assemble(const struct cg_recipe *recipe, const cg_inputs *inputs, struct cg_text *cubin,
                                struct cg_text *log, size_t *failed_input)
{
    *failed_input = 0;
    if (!recipe->linked) {
        enum cg_skip_reason reason = cg_ptxas_run(inputs->items, recipe->target, processor_count(), NULL, cubin, log);
        if (!reason && is_debug(inputs))
            cg_text_free(log);
        return reason;
    }

    struct work work = {.inputs = inputs,
                        .target = recipe->target,
                        .objects.items = calloc(inputs->count, sizeof *work.objects.items),
                        .outcomes = calloc(inputs->count, sizeof *work.outcomes)};
    enum cg_skip_reason reason = CG_SKIP_NO_MEMORY;
    if (work.objects.items && work.outcomes) {
        work.objects.count = inputs->count;
        make_objects_in_parallel(&work);
        while (*failed_input < inputs->count && !(reason = work.outcomes[*failed_input].reason))
            ++*failed_input;
        if (reason)
            cg_text_add(log, cg_text_string(&work.outcomes[*failed_input].log));
        else
            reason = cg_link(&work.objects, recipe->target, is_debug(inputs), cubin, log);
    }
    for (size_t i = 0; i < work.objects.count; i++)
        cg_text_free(&work.outcomes[i].log);
    free(work.outcomes);
    cg_texts_free(&work.objects);
    return reason;
}
