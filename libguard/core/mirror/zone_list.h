/* Hands out the slots of the device's list of guard zones, which sweeps go through. */
#pragma once

#include "libguard/core/state/context.h"

/* Takes the lowest free slot, so that a sweep has few to skip. False when out of memory. */
bool cg_zone_slot_take(struct cg_context *context, uint32_t *slot);
void cg_zone_slot_return(struct cg_zone_list *list, uint32_t slot);
uint64_t cg_zone_slot_address(const struct cg_zone_list *list, uint32_t slot);
/* How many entries of a segment a sweep must read. */
uint32_t cg_zone_segment_length(const struct cg_zone_list *list, unsigned segment);
void cg_zone_list_close(struct cg_zone_list *list);
