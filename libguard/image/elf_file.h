/* Sections, symbols and relocations of a 64-bit little-endian ELF file: a cubin, or a host file that holds some. */
#pragma once

#include "libguard/support/bytes.h"

#include <elf.h>

struct cg_elf {
    struct cg_bytes bytes;
    Elf64_Ehdr header;
    size_t section_count, symbol_count;
    struct cg_bytes section_names, symbols, symbol_names;
};

struct cg_section {
    const char *name;      /* never NULL */
    struct cg_bytes bytes; /* none if the section has no contents, or they aren't in the file */
    Elf64_Shdr header;
};

struct cg_symbol {
    const char *name; /* never NULL */
    Elf64_Sym entry;
};

bool cg_elf_open(struct cg_elf *elf, struct cg_bytes bytes);
/* How many bytes from its start the file's headers account for. */
size_t cg_elf_extent(const struct cg_elf *elf);

/* Each gives an empty section or symbol if there is none. */
struct cg_section cg_elf_section(const struct cg_elf *elf, size_t index);
struct cg_section cg_elf_find_section(const struct cg_elf *elf, const char *name);
struct cg_symbol cg_elf_symbol(const struct cg_elf *elf, size_t index);

/* Reads a section of type SHT_REL or SHT_RELA. False past its end. */
bool cg_elf_relocation(const struct cg_section *section, size_t index, Elf64_Rela *relocation);
