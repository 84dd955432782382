/* Why a kernel gets no access checks. */
#pragma once

enum cg_obstacle {
    CG_OBSTACLE_NONE,
    /* Found in the image. */
    CG_OBSTACLE_NO_CODE,
    CG_OBSTACLE_NO_PTX,
    CG_OBSTACLE_OTHER_PTX,
    CG_OBSTACLE_LTO,
    CG_OBSTACLE_UNREADABLE,
    CG_OBSTACLE_TOO_LARGE,
    CG_OBSTACLE_NO_MEMORY,
    /* Met while preparing or loading the module. */
    CG_OBSTACLE_NOT_UNDERSTOOD,
    CG_OBSTACLE_NOT_ASSEMBLED,
    CG_OBSTACLE_NOT_LOADED,
    CG_OBSTACLE_LAUNCH_LIMITS,
    CG_OBSTACLE_MIXED_GPUS,
    CG_OBSTACLE_EAGER_LOADING,
    CG_OBSTACLE_UNSEEN,
    /* The user's own choice. */
    CG_OBSTACLE_EXCLUDED,
    CG_OBSTACLE_TURNED_OFF,
};

/* A word, such as "no-ptx", and a sentence that has the fix. Both are NULL for CG_OBSTACLE_NONE. */
const char *cg_obstacle_reason(enum cg_obstacle obstacle);
const char *cg_obstacle_advice(enum cg_obstacle obstacle);
