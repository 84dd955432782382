/* Parses the top level of a module. Function bodies are only skimmed here; parse_function.h parses them. */
#pragma once

#include "libguard/ptx/ir/module.h"

void ptx_parse_module(struct ptx_module *module, struct ptx_job *job);
