/*
 * Copies the bounds of much-used kernel arguments into their module's constant memory (kernels/checks_abi.h). In a
 * kernel that runs for a microsecond, the table's two loads would otherwise take as long as all the rest.
 */
#pragma once

#include "libguard/support/map.h"
#include "libguard/support/vector.h"

struct cg_call;
struct cg_context;
struct cg_shortcut_set;

struct cg_taken_shortcut {
    uint64_t root;
    struct cg_shortcut_set *set;
    uint32_t slot;
};

/* Those of one context. */
struct cg_shortcuts {
    struct cg_map sets;                        /* by module */
    CG_VECTOR(struct cg_taken_shortcut) taken; /* by rising root */
    struct cg_shortcut_set *changed;           /* a list of those that the device has yet to hear of */
    bool must_be_awaited;                      /* a change among them ends a shortcut; nothing waits for a new one */
};

/* Before the call is launched: may put its pointers into its kernel's slots. */
void cg_shortcuts_offer(struct cg_context *context, const struct cg_call *call);
/* The registry has changed here. Losing a shortcut early does no harm, so this follows no stream of the program's. */
void cg_shortcuts_drop(struct cg_context *context, uint64_t start, uint64_t end);
/* Puts the changes into a batch of the context's own stream. None may be open. */
void cg_shortcuts_update(struct cg_context *context);
/* Before a CUmodule or CUlibrary is unloaded. Takes the lock itself. */
void cg_shortcuts_forget_module(const void *handle);
void cg_shortcuts_close(struct cg_shortcuts *shortcuts);
