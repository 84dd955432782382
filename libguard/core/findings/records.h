/* Turns what the device has written into findings. Calls nothing in the driver, so it works after a fault. */
#pragma once

#include "libguard/core/state/context.h"

void cg_records_read(struct cg_context *context);
