/* Writes a finding for the JSON log. */
#pragma once

#include "libguard/report/details.h"
#include "libguard/support/text.h"

/* Appends the finding's members to an open JSON object. */
void cg_details_json(struct cg_text *json, const struct cg_details *details);
