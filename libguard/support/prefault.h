/* Maps an array's pages before they are written. In a virtual machine a page fault can cost several launches. */
#pragma once

#include <stddef.h>

/* An array that is filled from its start. */
struct cg_prefault {
    void *start;
    size_t size;
    size_t mapped; /* bytes from the start */
};

/* Maps a fixed multiple of the bytes used so far, so a quiet program pays for few. Other threads may be writing. */
void cg_prefault_ahead(struct cg_prefault *array, size_t used);
