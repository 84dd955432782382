/* A cubin that is being changed. Its sections and symbols keep their numbers until it is written. */
#pragma once

#include "libguard/image/elf_file.h"
#include "libguard/support/vector.h"

struct cg_draft_section {
    Elf64_Shdr header; /* its offset stays that of the original, or of the model; its size counts only for SHT_NOBITS */
    struct cg_bytes bytes; /* in the original, unless it has been edited */
    struct cg_text edited;
    bool is_edited, is_dropped;
};

struct cg_elf_draft {
    const struct cg_elf *original;
    CG_VECTOR(struct cg_draft_section) sections;
    size_t symbol_table;
    bool failed; /* memory ran out */
};

/* False if the file isn't sound enough to be written again. The caller frees the draft, whatever the outcome. */
bool cg_draft_open(struct cg_elf_draft *draft, const struct cg_elf *original);
void cg_draft_free(struct cg_elf_draft *draft);

/* The section's contents, to be changed. The pointer holds until a section is added. */
struct cg_text *cg_draft_edit(struct cg_elf_draft *draft, size_t index);
/* The same, but emptied. */
struct cg_text *cg_draft_replace(struct cg_elf_draft *draft, size_t index);
/* Returns where the string, which is the two parts, starts in that table. */
uint32_t cg_draft_add_string(struct cg_elf_draft *draft, size_t table, struct cg_bytes prefix, const char *rest);
/* Adds a copy of the section `model`, which will follow it in the file. Its name is the two parts. 0 if out of memory.
 */
size_t cg_draft_add_section(struct cg_elf_draft *draft, size_t model, struct cg_bytes prefix, const char *name);
uint32_t cg_draft_add_symbol(struct cg_elf_draft *draft, const char *name, Elf64_Sym symbol);
/* NULL when out of memory. The pointer holds until a symbol is added. */
Elf64_Sym *cg_draft_symbol(struct cg_elf_draft *draft, size_t index);

/* The symbols in dropped sections are left blank. False when out of memory, or if there are too many sections. */
bool cg_draft_write(struct cg_elf_draft *draft, struct cg_text *out);
