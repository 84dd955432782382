#pragma once

#include "libguard/report/record.h"
#include "libguard/support/text.h"

/* Appends the record's members to an open JSON object. */
void cg_record_json(struct cg_text *json, const struct cg_finding_record *record);
