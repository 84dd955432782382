/* Decides which frames are the user's own. */
#pragma once

#include "libguard/stack/frame.h"

/* The driver, the CUDA runtime, the C and C++ libraries or the Python interpreter. */
bool cg_is_runtime_module(const char *path);
/* Sets `runtime` in each frame of a whole stack. */
void cg_mark_runtime_frames(struct cg_frames frames);
