/* The adapter for ggml: with the option ggml_tensors, gives each weight and cache its own bounds, and its name. */
#pragma once

#include "shim/import_slots.h"

/* Whether the option is on, the file is libggml-base, and we haven't attached to another copy. */
bool cg_ggml_wants(const struct cg_linked_file *file);
void cg_ggml_attach(const struct cg_linked_file *library);
