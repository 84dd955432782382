/* Warns of a launch that the driver refused, if the program has no way to learn of that. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/report/finding.h"

/* Call this from the hook, with the driver's result. Takes the lock itself. */
void cg_launch_rejected(CUfunction function, struct cg_launch_shape shape, unsigned shared_bytes, CUresult result);
