/* Reports frees that are wrong in themselves, or that come too early. */
#pragma once

#include "libguard/core/state/block.h"
#include "libguard/core/state/context.h"

/* A double free, or a free of an address that no allocation returned. `buffer` is what lies or lay there. */
void cg_report_bad_free(const char *api, uint64_t address, cg_stack_id stack, struct cg_buffer buffer);
/* Reports work on other streams that was given the block, and that a free on `stream` could overtake. */
void cg_check_free_order(struct cg_block *block, struct cg_stream *stream, cg_stack_id stack);
