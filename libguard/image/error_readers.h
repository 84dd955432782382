/*
 * Tells from a host file whether its code could learn that a launch was rejected. A launch with <<< >>> returns
 * nothing, so only cudaGetLastError or cudaPeekAtLastError shows its error. The runtime's launch functions count as
 * readers too, as they return the error. The code of the runtime itself is never looked at.
 */
#pragma once

#include "libguard/image/elf_file.h"

/* Whether the file's own `address` is in a CUDA runtime that is linked in statically, whose readers nothing else in the
 * file uses. In doubt, as without symbols, the answer is no. */
bool cg_is_in_unread_runtime(const struct cg_elf *file, uint64_t address);

/* What a file takes from, or offers as, a shared runtime. */
struct cg_runtime_symbols {
    bool imports_reader, imports_chevron_launch, exports_reader;
};

struct cg_runtime_symbols cg_runtime_symbols_of(const struct cg_elf *file);
