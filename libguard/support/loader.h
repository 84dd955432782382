/* Tells cheaply whether the set of loaded libraries has changed. */
#pragma once

#include "libguard/support/basics.h"

struct cg_loader_counts {
    uint64_t loads, unloads;
};

/* Takes only the lock on the loader's list, which isn't held while constructors run. `loads` is never 0. */
struct cg_loader_counts cg_loader_counts(void);
