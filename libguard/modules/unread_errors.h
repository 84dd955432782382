/* Tells whether the program could read the error of the launch that this thread is in. image/error_readers.h says how
 * a file shows that. */
#pragma once

#include "libguard/support/basics.h"

/* True only if a CUDA runtime made the launch, and no code that could ask that runtime for the error exists. A launch
 * straight through the driver returns its error to the program. Call it with no lock held. */
bool cg_launch_error_is_unread(void);
