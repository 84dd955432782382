#include "libguard/modules/assembler.h"

#include "libguard/modules/linker.h"
#include "libguard/modules/ptxas.h"

static enum cg_skip_reason add_object(cg_texts *objects, const struct cg_input *input, struct cg_target target,
                                      struct cg_text *log)
{
    if (!cg_vector_push(objects, (struct cg_text){0}))
        return CG_SKIP_NO_MEMORY;
    struct cg_text *object = &objects->items[objects->count - 1];
    if (input->is_ptx)
        return cg_ptxas_run(input, target, NULL, object, log);
    cg_write_bytes(object, input->bytes);
    return object->failed ? CG_SKIP_NO_MEMORY : CG_SKIP_NONE;
}

enum cg_skip_reason cg_assemble(const struct cg_recipe *recipe, const cg_inputs *inputs, struct cg_text *cubin,
                                struct cg_text *log, size_t *failed_input)
{
    cg_texts objects = {0};
    bool is_debug = false;
    enum cg_skip_reason reason = CG_SKIP_NONE;
    for (*failed_input = 0; *failed_input < inputs->count; ++*failed_input) {
        const struct cg_input *input = &inputs->items[*failed_input];
        is_debug |= cg_ptxas_option(&input->options, "device-debug") != NULL;
        reason = recipe->linked ? add_object(&objects, input, recipe->target, log)
                                : cg_ptxas_run(input, recipe->target, NULL, cubin, log);
        if (reason)
            break;
        if (recipe->linked || is_debug)
            cg_text_free(log);
    }
    if (!reason && recipe->linked)
        reason = cg_link(&objects, recipe->target, is_debug, cubin, log);
    cg_texts_free(&objects);
    return reason;
}
