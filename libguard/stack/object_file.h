/* Reads the symbol tables in the file of an executable or library, which may have been unloaded since. */
#pragma once

#include "libguard/stack/objects.h"
#include "libguard/support/mapped_file.h"

struct cg_object_file {
    struct cg_bytes bytes;
    const ElfW(Shdr) * sections;
    size_t section_count, names_section;
};

/* Maps the file into `bytes`, which the caller unmaps. False if it can't be read, or is now another build. */
bool cg_object_file_open(struct cg_object_file *file, const struct cg_object *object);

/* Whether the file has debug information, or names another file that has it. */
bool cg_object_file_has_lines(const struct cg_object_file *file);
/* Returns the symbol of the function at `address`, an offset in the object, or NULL. It points into the file. */
const char *cg_object_file_function(const struct cg_object_file *file, uint64_t address);
