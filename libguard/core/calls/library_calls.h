/*
 * A call into one of NVIDIA's libraries, from before the program makes it until it returns. Its operands are judged at
 * once, but reported only when the library accepts the call: at its first launch or copy, or when it returns success.
 * A call that the library rejects touches nothing, whatever its arguments say.
 */
#pragma once

#include "libguard/core/state/launch_log.h"
#include "libguard/core/state/operand.h"

#define CG_MAX_KEPT_OPERANDS 18U /* enough for a product of six groups */

struct cg_library_call {
    const char *api;
    CUstream stream;  /* in whose order indices and pointers are read; needed only for those */
    bool is_in_doubt; /* something that it touches went unchecked */
    bool is_faulty;   /* an operand is wrong */
    bool is_accepted;
    uint64_t output; /* the operand that it writes */
    size_t kept_count;
    struct cg_operand kept[CG_MAX_KEPT_OPERANDS]; /* the wrong ones, and those whose contents are still to check */
};

/* Makes it the calling thread's current call. These two need no lock, and no cg_runtime_enter. */
void cg_library_call_open(struct cg_library_call *call, const char *api);
void cg_library_call_close(struct cg_library_call *call);
bool cg_library_call_is_open(void);

/* These two take the lock. The first returns the text for the operand's sizes if a finding may need it, or NULL. */
struct cg_text *cg_library_call_judge(struct cg_library_call *call, const struct cg_operand *operand);
void cg_library_call_succeeded(void);

/* The thread is about to launch or copy. Returns what is known of the library call that it is in. Needs the lock. */
struct cg_call_verdict cg_library_call_note_work(void);
