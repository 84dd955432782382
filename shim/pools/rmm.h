/* The adapter for RMM: gives each rmm::device_buffer its own bounds, and so each of cuDF's columns. */
#pragma once

#include "shim/import_slots.h"

/* Whether the file is librmm, and we haven't attached to another copy. */
bool cg_rmm_wants(const struct cg_linked_file *file);
void cg_rmm_attach(const struct cg_linked_file *library);
bool cg_rmm_is_attached(void);
