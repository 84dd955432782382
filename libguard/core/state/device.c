#include "libguard/core/state/device.h"

struct cg_device cg_devices[CG_MAX_DEVICES];
