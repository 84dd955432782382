/* The symbol tables in the file behind a loaded, or formerly loaded, object. */
#pragma once

#include "libguard/stack/objects.h"
#include "libguard/support/mapped_file.h"

struct cg_object_file {
    struct cg_bytes bytes;
    const ElfW(Shdr) * sections;
    size_t section_count, names_section;
};

/* False if the file can't be read, or has been replaced by another build. */
bool cg_object_file_open(struct cg_object_file *file, const struct cg_object *object);

/* Whether it has debug information, or names a file that has. */
bool cg_object_file_has_lines(const struct cg_object_file *file);
/* The symbol that holds `address`, as the file counts addresses, or NULL. It lasts until the file is closed. */
const char *cg_object_file_function(const struct cg_object_file *file, uint64_t address);
