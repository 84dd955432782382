#pragma once

#include "libguard/report/record.h"
#include "shim/launcher/json.h"

/* The reverse of cg_record_json. The record's strings stay in the parsed text. */
void cg_record_from_json(struct cg_finding_record *record, const struct cg_json *finding);
