/*
 * Decodes the operands that wgmma reads from shared memory. Each is a "tile", given by a 64-bit descriptor that holds
 * its address, two strides and a swizzle mode. Other terms are in state.h.
 */
#pragma once

#include "libguard/ptx/checks/state.h"

/* The descriptor of a wgmma's operand A or B, or NULL if that operand is in registers. */
const struct ptx_operand *ptx_tile_descriptor(const struct ptx_instruction *wgmma, enum ptx_measure tile);
/* The array that all of a function's tiles must be in, or an origin with no root if there could be several. */
struct ptx_origin ptx_find_tile_origin(const struct ptx_facts *facts);
/*
 * Fills in a tile's layout. If its descriptor is that of a recent tile plus a constant, as for the slices of one
 * matrix, it takes that descriptor and an offset instead, so that the two can share a group.
 */
void ptx_describe_tile(const struct ptx_checks *checks, struct ptx_access *tile);
struct ptx_term ptx_emit_tile_address(struct ptx_code *code, const struct ptx_access *access);
/* Computes the distance from the tile's first byte to the end of its last row. */
struct ptx_term ptx_emit_tile_size(struct ptx_code *code, const struct ptx_access *access);
