/* The driver's shared library. We never load it ourselves: we use the one that the program has loaded. */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/support/basics.h"

/* The driver's own definition of `symbol`, or NULL. May change what dlerror returns. */
void *cg_driver_symbol(const char *symbol);
/* NULL until the driver is loaded. */
const struct cg_driver *cg_driver_table(void);
