/* Links relocatable cubins with the driver's linker. It runs in the program's process, so it is never given PTX. */
#pragma once

#include "libguard/image/embedded_ptx.h"
#include "libguard/image/target.h"

/* Appends to `cubin`, or to `log` on failure. */
enum cg_skip_reason cg_link(const cg_texts *objects, struct cg_target target, bool with_debug_info,
                            struct cg_text *cubin, struct cg_text *log);
