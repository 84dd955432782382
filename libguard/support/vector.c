#include "libguard/support/vector.h"

#include <string.h>

bool cg_vector_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = cg_max(wanted, cg_max(2 * *capacity, 4));
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}
