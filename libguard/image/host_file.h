/* The device code in a file of any kind. */
#pragma once

#include "libguard/image/image.h"

typedef CG_VECTOR(struct cg_image) cg_images;

/* For an executable, shared library, object file or static library; a fat binary, cubin or PTX file is its own only
 * image. They point into `file`. The caller frees `images`, whatever the outcome. */
enum cg_skip_reason cg_images_in_file(struct cg_bytes file, cg_images *images);
void cg_images_free(cg_images *images);
