/* Any file, as a host file, a fat binary, a cubin or PTX, through to the recipe for a few GPUs. */
#include "libguard/image/host_file.h"
#include "libguard/image/ptx_parts.h"

static void make_recipes(const struct cg_image *image)
{
    static const unsigned archs[] = {86, 90, 120};
    for (size_t i = 0; i < CG_COUNT(archs); i++) {
        struct cg_recipe recipe;
        bool made = cg_recipe_make(&recipe, image, &(struct cg_gpu){.arch = archs[i]}) == CG_SKIP_NONE;
        if (made != (recipe.inputs.count > 0))
            abort();
        struct cg_recipe parts = {0};
        if (made && cg_recipe_split(&recipe, &parts) && parts.inputs.count < 2)
            abort();
        cg_recipe_free(&parts);
        cg_recipe_free(&recipe);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cg_bytes file = {data, size};
    cg_images images = {0};
    cg_images_in_file(file, &images);
    CG_VECTOR_EACH (image, &images)
        make_recipes(image);
    cg_images_free(&images);

    struct cg_image linked = {.code = file};
    cg_image_add_units(&linked, file);
    make_recipes(&linked);
    cg_image_free(&linked);
    return 0;
}
