/* Why a kernel gets no access checks. */
#pragma once

#include <stdbool.h>

enum cg_skip_reason {
    CG_SKIP_NONE,
    /* Found in the image. */
    CG_SKIP_VENDOR_LIBRARY,
    CG_SKIP_NO_CODE,
    CG_SKIP_NO_PTX,
    CG_SKIP_OTHER_PTX,
    CG_SKIP_LTO,
    CG_SKIP_UNREADABLE,
    CG_SKIP_TOO_LARGE,
    CG_SKIP_NO_MEMORY,
    /* Met while preparing or loading the module. */
    CG_SKIP_NOT_UNDERSTOOD,
    CG_SKIP_NOT_DECODED,
    CG_SKIP_NO_ROOM,
    CG_SKIP_NOT_ASSEMBLED,
    CG_SKIP_ASSEMBLER_LIMIT,
    CG_SKIP_NO_ASSEMBLER,
    CG_SKIP_NOT_LOADED,
    CG_SKIP_LAUNCH_LIMITS,
    CG_SKIP_MIXED_GPUS,
    CG_SKIP_EAGER_LOADING,
    CG_SKIP_UNSEEN,
    /* Met at a launch. */
    CG_SKIP_NO_PROXY,
    CG_SKIP_NO_TABLE,
    /* The user's own choice. */
    CG_SKIP_EXCLUDED,
    CG_SKIP_TURNED_OFF,
    CG_SKIP_REASON_COUNT
};

/* A word, such as "no-ptx", and a sentence that has the fix. Both are NULL for CG_SKIP_NONE. */
const char *cg_skip_name(enum cg_skip_reason reason);
const char *cg_skip_advice(enum cg_skip_reason reason);
/* Whether the reason is a lack of PTX, or trouble with it, so that the machine code may yet get checks. */
bool cg_skip_is_for_ptx(enum cg_skip_reason reason);
