/* Adds to a finding's details what the frameworks said of its launch and its buffer; see stack/annotations.h. */
#pragma once

#include "libguard/report/details.h"

/* `details` must already have the finding's names, stacks and buffers. */
void cg_details_add_annotations(struct cg_details *details, const struct cg_finding *finding);
