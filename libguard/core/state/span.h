/* The bytes that one side of a copy or a fill touches, from the first to the last. */
#pragma once

#include "libguard/support/access.h"
#include "libguard/support/basics.h"

struct cg_span {
    uint64_t address, size; /* with no size, it stands for nothing */
    enum cg_access access;
    bool on_device; /* the call says that this side is device memory */
    /* In pitched memory, `width` bytes are touched at each multiple of `pitch`, and at the end. Else both are 0. */
    struct {
        uint64_t width, pitch;
    } rows;
};
