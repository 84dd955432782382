/* The DWARF line programs of a cubin, with NVIDIA's extension for inlined calls. */
#pragma once

#include "libguard/image/elf_file.h"
#include "libguard/support/vector.h"

#define CG_NO_FILE UINT32_MAX

struct cg_line_row {
    uint64_t address; /* the index of the code's section in the upper half, and an offset into it in the lower */
    uint32_t file;    /* an index into the table's files, or CG_NO_FILE */
    uint32_t line;    /* 0 where a sequence ends */
    uint32_t caller;  /* for inlined code, 1 + the index of an earlier row that has the call's line; otherwise 0 */
};

struct cg_line_file {
    const char *folder, *name; /* in the cubin's bytes; the folder may be empty */
    size_t first_row, end_row; /* those of the program that names it */
};

struct cg_line_table {
    CG_VECTOR(struct cg_line_row) rows; /* in the section's order */
    CG_VECTOR(struct cg_line_file) files;
};

/* Reads as much as makes sense of a damaged section, and nothing of a missing one. False when out of memory. */
bool cg_line_table_read(struct cg_line_table *table, const struct cg_elf *elf, const char *section_name);
void cg_line_table_free(struct cg_line_table *table);
