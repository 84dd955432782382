/* Reads an address as an array's element, so that a filter can test a 32-bit index. Terms are in state.h. */
#pragma once

#include "libguard/ptx/checks/state.h"

/* An address that is `array` plus a 32-bit `operand`, which is widened and then multiplied by a positive constant. */
struct ptx_index {
    const struct ptx_operand *array, *operand; /* `operand` is NULL if the address has another form */
    bool is_signed;
    int64_t scale;
};

/* Reads the access's base. The scale must keep the access's alignment. */
struct ptx_index ptx_index_of(const struct ptx_function *function, const struct ptx_access *access);
