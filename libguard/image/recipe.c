#include "libguard/image/recipe.h"

#include "libguard/image/embedded_ptx.h"
#include "libguard/image/image_limits.h"

/* libcudadevrt works on the driver's own memory, where checks would only slow it. */
#define DEVICE_RUNTIME_SYMBOL "__cudaCDP2LaunchDeviceV2"

/* Takes `block`, whatever the outcome. */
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
    enum cg_skip_reason obstacle = cg_entry_expand(entry, &bytes, &block);
    if (!obstacle)
        obstacle = keep(recipe, block, entry->expanded_size);
    if (!obstacle)
        *expanded = bytes;
    return obstacle;
}

static enum cg_skip_reason open_cubin(struct cg_recipe *recipe, const struct cg_fatbin_entry *entry,
                                      struct cg_cubin *cubin)
{
    struct cg_bytes bytes;
    enum cg_skip_reason obstacle = expand(recipe, entry, &bytes);
    return obstacle || cg_cubin_open(cubin, bytes) ? obstacle : CG_SKIP_UNREADABLE;
}

static enum cg_skip_reason add_input(struct cg_recipe *recipe, const struct cg_input *input)
{
    return cg_vector_push(&recipe->inputs, *input) ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
}

static enum cg_skip_reason add_ptx(struct cg_recipe *recipe, const struct cg_fatbin_entry *entry)
{
    struct cg_input input = {.is_ptx = true};
    cg_ptxas_options_add(&input.options, entry->options);
    enum cg_skip_reason obstacle = expand(recipe, entry, &input.bytes);
    return obstacle ? obstacle : add_input(recipe, &input);
}

static enum cg_skip_reason add_embedded_ptx(struct cg_recipe *recipe, const struct cg_cubin *cubin)
{
    cg_texts texts = {0};
    enum cg_skip_reason obstacle = cg_embedded_ptx(cubin, &texts);
    for (size_t i = 0; i < texts.count && !obstacle; i++) {
        struct cg_input input = {.bytes = cg_bytes_of_text(&texts.items[i]), .is_ptx = true};
        cg_cubin_options(cubin, i, &input.options);
        obstacle = keep(recipe, texts.items[i].data, input.bytes.size);
        texts.items[i] = (struct cg_text){0};
        if (!obstacle)
            obstacle = add_input(recipe, &input);
    }
    cg_texts_free(&texts);
    return obstacle;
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
    enum cg_skip_reason obstacle = add_embedded_ptx(recipe, cubin);
    return obstacle == CG_SKIP_NO_PTX && choice->ptx.kind ? CG_SKIP_OTHER_PTX : obstacle;
}

static bool lacks_ptx(enum cg_skip_reason obstacle)
{
    return obstacle == CG_SKIP_NO_PTX || obstacle == CG_SKIP_OTHER_PTX || obstacle == CG_SKIP_LTO;
}

static enum cg_skip_reason add_unit(struct cg_recipe *recipe, struct cg_bytes unit, const struct cg_gpu *gpu)
{
    struct cg_choice choice;
    enum cg_skip_reason obstacle = cg_choose(unit, gpu, &choice);
    if (obstacle)
        return obstacle;
    /* What lies beside LTO IR is the code before it was optimised across units, which may round differently. */
    if (choice.has_lto_ir && (recipe->machine_code.data || !(choice.ptx.kind || choice.cubin.kind)))
        return CG_SKIP_LTO;
    if (!choice.cubin.kind)
        return choice.ptx.kind ? add_ptx(recipe, &choice.ptx) : CG_SKIP_NONE;
    struct cg_cubin cubin;
    obstacle = open_cubin(recipe, &choice.cubin, &cubin);
    if (obstacle)
        return obstacle;
    obstacle =
        cg_cubin_defines(&cubin, DEVICE_RUNTIME_SYMBOL) ? CG_SKIP_NO_PTX : add_source_of(recipe, unit, &choice, &cubin);
    return lacks_ptx(obstacle) ? add_input(recipe, &(struct cg_input){.bytes = cubin.elf.bytes}) : obstacle;
}

static enum cg_skip_reason add_units(struct cg_recipe *recipe, const struct cg_image *image, const struct cg_gpu *gpu)
{
    if (image->units.count > CG_UNIT_LIMIT)
        return CG_SKIP_TOO_LARGE;
    for (size_t i = 0; i < image->units.count; i++) {
        enum cg_skip_reason obstacle = add_unit(recipe, image->units.items[i], gpu);
        if (obstacle)
            return obstacle;
    }
    CG_VECTOR_EACH (input, &recipe->inputs)
        if (input->is_ptx)
            return CG_SKIP_NONE;
    return recipe->inputs.count > 0 || recipe->machine_code.data ? CG_SKIP_NO_PTX : CG_SKIP_NO_CODE;
}

/* The linked cubin's own PTX covers all units but those that went in as machine code without line tables. */
static enum cg_skip_reason add_units_without_text(struct cg_recipe *recipe, const struct cg_image *image)
{
    enum cg_skip_reason obstacle = CG_SKIP_NONE;
    for (size_t i = 0; i < image->units.count && !obstacle; i++) {
        struct cg_choice choice;
        struct cg_cubin cubin;
        obstacle = cg_choose(image->units.items[i], &(struct cg_gpu){.arch = recipe->target.arch}, &choice);
        if (obstacle || choice.has_lto_ir || !choice.cubin.kind)
            continue;
        obstacle = open_cubin(recipe, &choice.cubin, &cubin);
        if (!obstacle && !cg_elf_find_section(&cubin.elf, CG_PTX_LINES_SECTION).bytes.data)
            obstacle = add_input(recipe, &(struct cg_input){.bytes = cubin.elf.bytes});
    }
    return obstacle;
}

static enum cg_skip_reason rebuild_cubin(struct cg_recipe *recipe, const struct cg_image *image,
                                         const struct cg_choice *choice)
{
    struct cg_cubin cubin;
    enum cg_skip_reason obstacle = open_cubin(recipe, &choice->cubin, &cubin);
    if (obstacle)
        return obstacle;
    recipe->machine_code = cubin.elf.bytes;
    recipe->target = choice->cubin.target;
    if (image->units.count == 0)
        return add_source_of(recipe, image->code, choice, &cubin);

    obstacle = add_units(recipe, image, &(struct cg_gpu){.arch = recipe->target.arch});
    if (!lacks_ptx(obstacle))
        return obstacle;
    recipe->inputs.count = 0;
    enum cg_skip_reason second = add_source_of(recipe, image->code, choice, &cubin);
    if (second)
        return lacks_ptx(second) ? obstacle : second;
    return add_units_without_text(recipe, image);
}

static enum cg_skip_reason gather_inputs(struct cg_recipe *recipe, const struct cg_image *image,
                                         const struct cg_gpu *gpu)
{
    struct cg_choice choice;
    enum cg_skip_reason obstacle = cg_choose(image->code, gpu, &choice);
    if (obstacle)
        return obstacle;
    if (choice.cubin.kind)
        return rebuild_cubin(recipe, image, &choice);
    if (gpu->ignores_ptx)
        return CG_SKIP_NO_CODE;
    if (choice.ptx.kind)
        return add_ptx(recipe, &choice.ptx);
    /* The driver links the units itself when the linked code is for another GPU. */
    obstacle = cg_fatbin_at(image->code).data ? add_units(recipe, image, gpu) : CG_SKIP_NO_CODE;
    return obstacle == CG_SKIP_NO_CODE && choice.has_lto_ir ? CG_SKIP_LTO : obstacle;
}

enum cg_skip_reason cg_recipe_make(struct cg_recipe *recipe, const struct cg_image *image, const struct cg_gpu *gpu)
{
    *recipe = (struct cg_recipe){.target.arch = gpu->arch};
    enum cg_skip_reason obstacle = gather_inputs(recipe, image, gpu);
    if (obstacle) {
        recipe->inputs.count = 0;
        return obstacle;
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
