/*
 * Remembers the sources of the cubins that the program compiles or links as it runs, so that they get checks when they
 * are loaded. A cubin is known by its content, and its sources are kept as fat binaries, one for each translation unit.
 * The functions are thread-safe, and may be called before cg_modules_init.
 */
#pragma once

#include "libguard/image/ptxas_options.h"

/* The compiler made `cubin` from `ptx` alone. */
void cg_sources_note_compiled(struct cg_bytes cubin, struct cg_bytes ptx);

/* Follows a link by the linker's own handle. An input is PTX, a cubin, a fat binary, an object file or a library. */
void cg_sources_link_begin(const void *handle, const struct cg_ptxas_options *options);
void cg_sources_link_add(const void *handle, struct cg_bytes input, const struct cg_ptxas_options *options);
void cg_sources_link_add_file(const void *handle, const char *path, const struct cg_ptxas_options *options);
void cg_sources_link_complete(const void *handle, struct cg_bytes cubin);
void cg_sources_link_end(const void *handle);

/* Appends the sources of a cubin, if they are known. That also puts them in the disk cache, since the program may
 * keep the cubin in a cache of its own and not compile it again. */
bool cg_sources_find(struct cg_bytes cubin, struct cg_text *units);
