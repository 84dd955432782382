/* Finds an instruction's source line, in a cubin that has a line table. */
#pragma once

#include "libguard/image/line_table.h"
#include "libguard/instrument/unit.h"

struct sass_lines {
    struct cg_line_table table;
    struct sass_line_place *places; /* the rows that have a line, by address */
    size_t count;
};

/* Also gives the unit its files. False when out of memory. The caller frees `lines`, whatever the outcome. */
bool sass_lines_read(struct sass_lines *lines, const struct cg_elf *elf, struct cg_unit *unit);
void sass_lines_free(struct sass_lines *lines);
/* Sets the site's file and line from its `pc`, if they are known. */
void sass_place_site(struct cg_site *site, const struct sass_lines *lines, const struct cg_unit *unit, size_t section);
