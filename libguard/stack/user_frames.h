/* Decides which frames of a stack are in the user's own code, so that reports can point at those. */
#pragma once

#include "libguard/stack/frame.h"

/* Whether the file is the driver, the CUDA runtime, the C or C++ library, or the Python interpreter. */
bool cg_is_runtime_module(const char *path);
/* Sets `runtime` in each frame of a whole stack. */
void cg_mark_runtime_frames(struct cg_frames frames);
/* Whether torch.compile generated the Python module. */
bool cg_is_inductor_file(const char *path);
