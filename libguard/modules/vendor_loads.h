/*
 * Tells whether device code that is being loaded, compiled or linked belongs to one of NVIDIA's libraries, which we
 * must not decode or change. The functions are thread-safe, and may be called before cg_modules_init.
 */
#pragma once

#include "libguard/image/image.h"

/* Whether such a library made the call that this thread is in, as opposed to the user's code, even in a callback. */
bool cg_is_vendor_call(void);
/* Whether the file that holds `address` has any code of such a library. */
bool cg_has_vendor_code_at(const void *address);
/* The same as cg_is_vendor_call, for an image that this thread is loading. It reads only the image's addresses, not its
 * bytes. */
bool cg_is_vendor_load(const struct cg_image *image);
