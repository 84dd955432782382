/* Chooses where each access is checked: at a checkpoint, or before its loop. Terms are in state.h. */
#pragma once

#include "libguard/ptx/checks/induction.h"

struct ptx_checkpoint {
    struct ptx_point point;
    ptx_groups groups;
    ptx_indices early_loads;            /* instructions moved here, because addresses depend on them */
    const struct ptx_term *nest_failed; /* if a nest filter covers it: true at run time if that failed */
};

void ptx_plan_checks(struct ptx_checks *checks);
