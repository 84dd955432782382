#include "libguard/image/elf_file.h"

#include <string.h>

static bool copy_item(void *item, size_t size, struct cg_bytes table, size_t index)
{
    if (index >= table.size / size)
        return false;
    memcpy(item, table.data + index * size, size);
    return true;
}

/* Cut back to its last NUL, so that every offset into it starts a whole string. */
static struct cg_bytes string_table(const struct cg_elf *elf, size_t index)
{
    struct cg_bytes table = cg_elf_section(elf, index).bytes;
    while (table.size > 0 && table.data[table.size - 1] != '\0')
        table.size--;
    return table;
}

static const char *string_at(struct cg_bytes table, size_t offset)
{
    return offset < table.size ? (const char *)table.data + offset : "";
}

static void find_symbols(struct cg_elf *elf)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        struct cg_section section = cg_elf_section(elf, i);
        if (section.header.sh_type == SHT_SYMTAB) {
            elf->symbols = section.bytes;
            elf->symbol_count = section.bytes.size / sizeof(Elf64_Sym);
            elf->symbol_names = string_table(elf, section.header.sh_link);
            return;
        }
    }
}

bool cg_elf_open(struct cg_elf *elf, struct cg_bytes bytes)
{
    *elf = (struct cg_elf){.bytes = bytes};
    const Elf64_Ehdr *header = &elf->header;
    if (!cg_bytes_start_with(bytes, ELFMAG) || !copy_item(&elf->header, sizeof *header, bytes, 0) ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    if (header->e_shoff == 0)
        return true;

    /* Numbers too large for the file's header are kept in the first section's. */
    struct cg_bytes table = cg_bytes_from(bytes, header->e_shoff);
    Elf64_Shdr first;
    if (header->e_shentsize != sizeof first || !copy_item(&first, sizeof first, table, 0))
        return false;
    elf->section_count = header->e_shnum ? header->e_shnum : first.sh_size;
    if (elf->section_count > table.size / sizeof first)
        return false;
    elf->section_names = string_table(elf, header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx);
    find_symbols(elf);
    return true;
}

size_t cg_elf_extent(const struct cg_elf *elf)
{
    const Elf64_Ehdr *header = &elf->header;
    uint64_t end = cg_max(sizeof *header, header->e_shoff + elf->section_count * sizeof(Elf64_Shdr));
    end = cg_max(end, header->e_phoff + (uint64_t)header->e_phnum * header->e_phentsize);
    /* NVIDIA's tools put the tables last. In other files, sections may follow them. */
    for (size_t i = 0; i < elf->section_count; i++) {
        struct cg_section section = cg_elf_section(elf, i);
        if (section.bytes.data && section.header.sh_type < SHT_LOPROC)
            end = cg_max(end, section.header.sh_offset + section.bytes.size);
    }
    return cg_min(end, elf->bytes.size);
}

struct cg_section cg_elf_section(const struct cg_elf *elf, size_t index)
{
    struct cg_section section = {.name = ""};
    if (index >= elf->section_count ||
        !copy_item(&section.header, sizeof section.header, cg_bytes_from(elf->bytes, elf->header.e_shoff), index))
        return section;
    section.name = string_at(elf->section_names, section.header.sh_name);
    if (section.header.sh_type != SHT_NOBITS && section.header.sh_type != SHT_NULL)
        section.bytes = cg_bytes_slice(elf->bytes, section.header.sh_offset, section.header.sh_size);
    return section;
}

struct cg_section cg_elf_find_section(const struct cg_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        struct cg_section section = cg_elf_section(elf, i);
        if (strcmp(section.name, name) == 0)
            return section;
    }
    return (struct cg_section){.name = ""};
}

struct cg_symbol cg_elf_symbol(const struct cg_elf *elf, size_t index)
{
    struct cg_symbol symbol = {.name = ""};
    if (copy_item(&symbol.entry, sizeof symbol.entry, elf->symbols, index))
        symbol.name = string_at(elf->symbol_names, symbol.entry.st_name);
    return symbol;
}

bool cg_elf_relocation(const struct cg_section *section, size_t index, Elf64_Rela *relocation)
{
    *relocation = (Elf64_Rela){0};
    size_t size = section->header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    return copy_item(relocation, size, section->bytes, index);
}
