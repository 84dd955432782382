/* Keeps floating-point results the same to the bit where a check separates a product from its sum. */
#pragma once

#include "libguard/ptx/checks/state.h"

void ptx_keep_products_with_sums(struct ptx_checks *checks);
