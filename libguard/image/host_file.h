/* Finds the device code in a file: an executable, a shared or static library, an object, a fat binary, a cubin or PTX.
 */
#pragma once

#include "libguard/image/image.h"

typedef CG_VECTOR(struct cg_image) cg_images;

/* Appends the file's images, which point into `file`. The code of NVIDIA's libraries is never among them: one image
 * with `is_vendor` set takes its place. The caller frees `images`, whatever the outcome. */
enum cg_skip_reason cg_images_in_file(struct cg_bytes file, cg_images *images);
/* Appends such an image, for a file that is known by its name to be one of those libraries. */
enum cg_skip_reason cg_images_add_vendor(cg_images *images);
void cg_images_free(cg_images *images);
