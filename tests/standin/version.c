/* The one file that differs between the two builds of the driver. */
#include "tests/standin/driver/api.h"

const int driver_version = STANDIN_VERSION;
