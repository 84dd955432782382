#include "libguard/image/recipe.h"

#include "libguard/image/embedded_ptx.h"
#include "libguard/image/image_limits.h"

/* Makes the recipe the owner of `block`, or frees it. */
static enum cg_skip_reason keep(struct cg_recipe *recipe, void *block, size_t size)
{
    if (block && !cg_vector_push(&recipe->blocks, block)) {
        free(block);
        return CG_SKIP_NO_MEMORY;
    }
    recipe->expanded_size += size;
    return recipe->expanded_size > CG_EXPANDED_LIMIT ? CG_SKIP_TOO_LARGE : CG_SKIP_NONE;
}

static enum cg_skip_reason expand(struct cg_recipe *recipe, const struct cg_fatbin_entry *entry,
                                  struct cg_bytes *expanded)
{
    void *block;
    struct cg_bytes bytes;
    enum cg_skip_reason reason = cg_entry_expand(entry, &bytes, &block);
    if (!reason)
        reason = keep(recipe, block, entry->expanded_size);
    if (!reason)
        *expanded = bytes;
    return reason;
}

static enum cg_skip_reason open_cubin(struct cg_recipe *recipe, const struct cg_fatbin_entry *entry,
                                      struct cg_cubin *cubin)
{
    struct cg_bytes bytes;
    enum cg_skip_reason reason = expand(recipe, entry, &bytes);
    return reason || cg_cubin_open(cubin, bytes) ? reason : CG_SKIP_UNREADABLE;
}

static enum cg_skip_reason add_input(struct cg_recipe *recipe, const struct cg_input *input)
{
    return cg_vector_push(&recipe->inputs, *input) ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
}

static enum cg_skip_reason add_ptx(struct cg_recipe *recipe, const struct cg_fatbin_entry *entry)
{
    struct cg_input input = {.is_ptx = true};
    cg_ptxas_options_add(&input.options, entry->options);
    enum cg_skip_reason reason = expand(recipe, entry, &input.bytes);
    return reason ? reason : add_input(recipe, &input);
}

static enum cg_skip_reason add_embedded_ptx(struct cg_recipe *recipe, const struct cg_cubin *cubin)
{
    cg_texts texts = {0};
    enum cg_skip_reason reason = cg_embedded_ptx(cubin, &texts);
    for (size_t i = 0; i < texts.count && !reason; i++) {
        struct cg_input input = {.bytes = cg_bytes_of_text(&texts.items[i]), .is_ptx = true};
        cg_cubin_options(cubin, i, &input.options);
        reason = keep(recipe, texts.items[i].data, input.bytes.size);
        texts.items[i] = (struct cg_text){0};
        if (!reason)
            reason = add_input(recipe, &input);
    }
    cg_texts_free(&texts);
    return reason;
}

/* Adds the PTX that the chosen cubin was assembled from. PTX for any other target may have taken other
 * __CUDA_ARCH__ paths, so it won't do. */
static enum cg_skip_reason add_source_of(struct cg_recipe *recipe, struct cg_bytes code, const struct cg_choice *choice,
                                         const struct cg_cubin *cubin)
{
    struct cg_target source = {cubin->source_arch ? cubin->source_arch : cubin->arch, choice->cubin.target.variant};
    struct cg_fatbin_entry ptx = cg_find_ptx(code, source);
    if (ptx.kind)
        return add_ptx(recipe, &ptx);
    enum cg_skip_reason reason = add_embedded_ptx(recipe, cubin);
    return reason == CG_SKIP_NO_PTX && choice->ptx.kind ? CG_SKIP_OTHER_PTX : reason;
}

static bool lacks_ptx(enum cg_skip_reason reason)
{
    return reason == CG_SKIP_NO_PTX || reason == CG_SKIP_OTHER_PTX || reason == CG_SKIP_LTO;
}

static enum cg_skip_reason add_unit(struct cg_recipe *recipe, struct cg_bytes unit, const struct cg_gpu *gpu)
{
    struct cg_choice choice;
    enum cg_skip_reason reason = cg_choose(unit, gpu, &choice);
    if (reason)
        return reason;
    /* What lies beside LTO IR is the code before it was optimised across units, which may round differently. */
    if (choice.has_lto_ir && (recipe->machine_code.data || !(choice.ptx.kind || choice.cubin.kind)))
        return CG_SKIP_LTO;
    if (!choice.cubin.kind)
        return choice.ptx.kind ? add_ptx(recipe, &choice.ptx) : CG_SKIP_NONE;
    struct cg_cubin cubin;
    reason = open_cubin(recipe, &choice.cubin, &cubin);
    if (reason)
        return reason;
    reason = cg_cubin_defines(&cubin, CG_DEVICE_RUNTIME_SYMBOL) ? CG_SKIP_NO_PTX
                                                                : add_source_of(recipe, unit, &choice, &cubin);
    return lacks_ptx(reason) ? add_input(recipe, &(struct cg_input){.bytes = cubin.elf.bytes}) : reason;
}

static enum cg_skip_reason add_units(struct cg_recipe *recipe, const struct cg_image *image, const struct cg_gpu *gpu)
{
    if (image->units.count > CG_UNIT_LIMIT)
        return CG_SKIP_TOO_LARGE;
    for (size_t i = 0; i < image->units.count; i++) {
        enum cg_skip_reason reason = add_unit(recipe, image->units.items[i], gpu);
        if (reason)
            return reason;
    }
    CG_VECTOR_EACH (input, &recipe->inputs)
        if (input->is_ptx)
            return CG_SKIP_NONE;
    return recipe->inputs.count > 0 || recipe->machine_code.data ? CG_SKIP_NO_PTX : CG_SKIP_NO_CODE;
}

/* The linked cubin's own PTX covers all units but those that went in as machine code without line tables. */
static enum cg_skip_reason add_units_without_text(struct cg_recipe *recipe, const struct cg_image *image)
{
    enum cg_skip_reason reason = CG_SKIP_NONE;
    for (size_t i = 0; i < image->units.count && !reason; i++) {
        struct cg_choice choice;
        struct cg_cubin cubin;
        reason = cg_choose(image->units.items[i], &(struct cg_gpu){.arch = recipe->target.arch}, &choice);
        if (reason || choice.has_lto_ir || !choice.cubin.kind)
            continue;
        reason = open_cubin(recipe, &choice.cubin, &cubin);
        if (!reason && !cg_elf_find_section(&cubin.elf, CG_PTX_LINES_SECTION).bytes.data)
            reason = add_input(recipe, &(struct cg_input){.bytes = cubin.elf.bytes});
    }
    return reason;
}

static enum cg_skip_reason rebuild_cubin(struct cg_recipe *recipe, const struct cg_image *image,
                                         const struct cg_choice *choice)
{
    struct cg_cubin cubin;
    enum cg_skip_reason reason = open_cubin(recipe, &choice->cubin, &cubin);
    if (reason)
        return reason;
    recipe->machine_code = cubin.elf.bytes;
    recipe->target = choice->cubin.target;
    if (image->units.count == 0)
        return add_source_of(recipe, image->code, choice, &cubin);

    reason = add_units(recipe, image, &(struct cg_gpu){.arch = recipe->target.arch});
    if (!lacks_ptx(reason))
        return reason;
    recipe->inputs.count = 0;
    enum cg_skip_reason second = add_source_of(recipe, image->code, choice, &cubin);
    if (second)
        return lacks_ptx(second) ? reason : second;
    return add_units_without_text(recipe, image);
}

static enum cg_skip_reason gather_inputs(struct cg_recipe *recipe, const struct cg_image *image,
                                         const struct cg_gpu *gpu)
{
    struct cg_choice choice;
    enum cg_skip_reason reason = cg_choose(image->code, gpu, &choice);
    if (reason)
        return reason;
    if (choice.cubin.kind)
        return rebuild_cubin(recipe, image, &choice);
    if (gpu->ignores_ptx)
        return CG_SKIP_NO_CODE;
    if (choice.ptx.kind)
        return add_ptx(recipe, &choice.ptx);
    /* The driver links the units itself when the linked code is for another GPU. */
    reason = cg_fatbin_at(image->code).data ? add_units(recipe, image, gpu) : CG_SKIP_NO_CODE;
    return reason == CG_SKIP_NO_CODE && choice.has_lto_ir ? CG_SKIP_LTO : reason;
}

enum cg_skip_reason cg_recipe_make(struct cg_recipe *recipe, const struct cg_image *image, const struct cg_gpu *gpu)
{
    *recipe = (struct cg_recipe){.target.arch = gpu->arch};
    enum cg_skip_reason reason = gather_inputs(recipe, image, gpu);
    if (reason) {
        recipe->inputs.count = 0;
        return reason;
    }
    recipe->linked = recipe->inputs.count > 1 || cg_ptxas_option(&recipe->inputs.items[0].options, "compile-only");
    CG_VECTOR_EACH (input, &recipe->inputs) {
        if (!input->is_ptx)
            continue;
        if (recipe->linked)
            cg_ptxas_options_add_flag(&input->options, "compile-only");
        if (recipe->target.variant != 'a' && cg_ptx_target(input->bytes).variant)
            recipe->target.variant = cg_ptx_target(input->bytes).variant;
    }
    return CG_SKIP_NONE;
}

void cg_recipe_free(struct cg_recipe *recipe)
{
    CG_VECTOR_EACH (block, &recipe->blocks)
        free(*block);
    cg_vector_free(&recipe->blocks);
    cg_vector_free(&recipe->inputs);
}
