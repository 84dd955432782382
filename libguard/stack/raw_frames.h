/* The table of raw frames. A raw frame is a place in the program that was seen on some stack: a return address, or an
 * instruction of Python code. Raw frames are never freed, so they can be looked up without a lock. */
#pragma once

#include "libguard/stack/cfi.h"
#include "libguard/stack/frame.h"
#include "libguard/stack/objects.h"

#include <pthread.h>

enum { CG_MAX_NATIVE_FRAMES = 48, CG_MAX_PYTHON_FRAMES = 32, CG_FRAME_BUCKET_BITS = 14 };

struct cg_raw_frame {
    struct cg_raw_frame *next;
    uint64_t key; /* a return address, or the fingerprint of a Python instruction */
    const struct cg_object *object;
    struct cg_rule rule;
    bool python, ours;           /* `ours` is a frame in cudaguard itself, which stacks leave out */
    uintptr_t function;          /* where a native frame's function starts, or 0 if that is unknown */
    const char *symbol;          /* NULL until it is asked for; empty if there is none */
    struct cg_frames symbolised; /* several if calls were inlined; a native frame has none until it is shown */
};

/* One captured stack, innermost first: the native frames, then the Python ones. */
struct cg_trace {
    struct cg_raw_frame *frames[CG_MAX_NATIVE_FRAMES + CG_MAX_PYTHON_FRAMES];
    size_t count;
};

extern struct cg_raw_frame *_Atomic cg_raw_frame_buckets[1 << CG_FRAME_BUCKET_BITS];

static inline struct cg_raw_frame *_Atomic *cg_raw_frame_bucket(uint64_t key)
{
    return &cg_raw_frame_buckets[cg_mix(key) >> (64 - CG_FRAME_BUCKET_BITS)];
}

static inline bool cg_raw_frame_is_for(const struct cg_raw_frame *frame, uint64_t key)
{
    return frame->key == key && (!frame->object || frame->object->loaded);
}

static inline struct cg_raw_frame *cg_raw_frame_find(uint64_t key)
{
    struct cg_raw_frame *frame = *cg_raw_frame_bucket(key);
    while (frame && !cg_raw_frame_is_for(frame, key))
        frame = frame->next;
    return frame;
}

/* These add a frame, or return the one that another thread added meanwhile. They return NULL when out of memory. */
struct cg_raw_frame *cg_raw_frame_add_native(uintptr_t return_address);
struct cg_raw_frame *cg_raw_frame_add_python(uint64_t key, const char *function, const char *file, unsigned line);

/* Makes lookups skip the frames of unloaded libraries. Returns true if any was unloaded since the last call. */
bool cg_raw_frames_refresh(void);

/* Held to add a frame or a stack, and to refresh the list of loaded objects. */
extern pthread_mutex_t cg_stack_store_lock;
