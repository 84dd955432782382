/* Growable arrays of any type. All zeros is an empty vector. Running out of memory is returned, never fatal. */
#pragma once

#include "libguard/support/basics.h"

#include <stdlib.h>

#define CG_VECTOR(type)          \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

/* Makes room for `extra` more items. */
#define cg_vector_reserve(vector, extra)                        \
    ((vector)->capacity - (vector)->count >= (size_t)(extra) || \
     cg_vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count + (extra), sizeof *(vector)->items))

/* False when out of memory; the vector is then unchanged. */
#define cg_vector_push(vector, ...) \
    (cg_vector_reserve(vector, 1) ? ((vector)->items[(vector)->count++] = (__VA_ARGS__), true) : false)

#define cg_vector_free(vector) \
    (free((vector)->items), (vector)->items = NULL, (void)((vector)->count = (vector)->capacity = 0))

/* `item` points to each element in turn. */
#define CG_VECTOR_EACH(item, vector)                                                                                   \
    for (__typeof__((vector)->items + 0) item = (vector)->items; (item) && (item) < (vector)->items + (vector)->count; \
         (item)++)

bool cg_vector_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
