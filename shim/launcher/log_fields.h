#pragma once

#include "libguard/report/details.h"
#include "shim/launcher/json.h"

/* The reverse of cg_details_json. The record's strings stay in the parsed text. */
void cg_details_from_json(struct cg_details *details, const struct cg_json *finding);
