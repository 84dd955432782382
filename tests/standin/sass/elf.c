/* Checks that a cubin's headers, sections, symbols and relocations agree with each other. */
#include "tests/standin/sass/cubin.h"

#include <stdio.h>
#include <string.h>

#define SECTION_ATTRIBUTES SHT_LOPROC
#define TEXT_ALIGNMENT 128U
#define FIRST_NEW_ABI 8

bool cubin_holds(bool condition, const char *name, const char *problem)
{
    char message[400];
    if (!condition && snprintf(message, sizeof message, "in a cubin, %.200s %s", name, problem) > 0)
        complain(message);
    return condition;
}

bool is_sm90_cubin(const void *image)
{
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    return (uint8_t)(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= FIRST_NEW_ABI ? 8 : 0)) == 90;
}

static uint64_t stored_size(const Elf64_Shdr *section)
{
    return section->sh_type == SHT_NOBITS ? 0 : section->sh_size;
}

/* A driver is given no size, and finds the end from the two tables. */
size_t cubin_size(const void *image)
{
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    return cg_max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                  header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
}

const Elf64_Shdr *cubin_section(const struct cubin *cubin, const char *prefix, const char *rest)
{
    for (size_t i = 0; i < cubin->section_count; i++) {
        const char *name = cubin->section_names + cubin->sections[i].sh_name;
        if (strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name + strlen(prefix), rest) == 0)
            return &cubin->sections[i];
    }
    return NULL;
}

static bool fits(uint64_t offset, uint64_t size, uint64_t whole)
{
    return offset <= whole && size <= whole - offset;
}

static bool overlaps(const Elf64_Shdr *section, uint64_t offset, uint64_t size)
{
    return size && stored_size(section) && section->sh_offset < offset + size &&
           offset < section->sh_offset + section->sh_size;
}

static bool has_type(const struct cubin *cubin, uint64_t index, uint32_t type)
{
    return index < cubin->section_count && cubin->sections[index].sh_type == type;
}

static bool is_string_table(const struct cubin *cubin, uint64_t index)
{
    if (!has_type(cubin, index, SHT_STRTAB))
        return false;
    const Elf64_Shdr *table = &cubin->sections[index];
    return table->sh_size && fits(table->sh_offset, table->sh_size, cubin->size) &&
           !cubin->bytes[table->sh_offset + table->sh_size - 1];
}

static bool check_placement(const struct cubin *cubin, const Elf64_Ehdr *header, const Elf64_Shdr *section)
{
    EXPECT(section->sh_name < cubin->sections[header->e_shstrndx].sh_size, "a section", "has no name");
    const char *name = cubin->section_names + section->sh_name;
    uint64_t alignment = cg_max(section->sh_addralign, 1);
    EXPECT(fits(section->sh_offset, stored_size(section), cubin->size), name, "ends after the file");
    EXPECT(!(alignment & (alignment - 1)) && (!stored_size(section) || section->sh_offset % alignment == 0), name,
           "is misaligned");
    EXPECT(!section->sh_entsize || section->sh_size % section->sh_entsize == 0, name, "ends inside an entry");
    EXPECT(!overlaps(section, 0, sizeof *header) &&
               !overlaps(section, header->e_shoff, header->e_shnum * sizeof *section) &&
               !overlaps(section, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)),
           name, "overlaps a header");
    for (const Elf64_Shdr *other = cubin->sections; other < section; other++) {
        EXPECT(!overlaps(section, other->sh_offset, stored_size(other)), name, "overlaps another section");
        EXPECT(strcmp(name, cubin->section_names + other->sh_name) != 0, name, "names two sections");
    }
    return true;
}

static bool check_relocations(const struct cubin *cubin, const Elf64_Shdr *section, const char *name)
{
    const char *prefix = section->sh_type == SHT_RELA ? ".rela" : ".rel";
    size_t entry_size = section->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    EXPECT(section->sh_entsize == entry_size && section->sh_offset % 8 == 0, name, "has odd entries");
    EXPECT(section->sh_info < cubin->section_count, name, "applies to no section");
    const Elf64_Shdr *target = &cubin->sections[section->sh_info];
    EXPECT(cubin_section(cubin, prefix, cubin->section_names + target->sh_name) == section, name,
           "applies to another section");
    for (size_t at = 0; at < section->sh_size; at += entry_size) {
        const Elf64_Rel *entry = (const Elf64_Rel *)(cubin->bytes + section->sh_offset + at);
        EXPECT(ELF64_R_SYM(entry->r_info) < cubin->symbol_count, name, "names no symbol");
        EXPECT(fits(entry->r_offset, sizeof(uint32_t), stored_size(target)), name, "points outside its section");
    }
    return true;
}

static bool check_links(const struct cubin *cubin, const Elf64_Shdr *section)
{
    static const char *const companions[] = {".nv.info.", ".nv.constant0.", ".nv.constant2.", ".nv.shared."};
    const char *name = cubin->section_names + section->sh_name;
    bool is_text = section->sh_flags & SHF_EXECINSTR;
    bool relocates = section->sh_type == SHT_RELA || section->sh_type == SHT_REL;
    EXPECT(section->sh_link < cubin->section_count, name, "links to no section");
    EXPECT(!(section->sh_flags & SHF_INFO_LINK) || section->sh_info < cubin->section_count, name, "has a bad info");
    if (is_text || relocates || section->sh_type == SECTION_ATTRIBUTES)
        EXPECT(has_type(cubin, section->sh_link, SHT_SYMTAB), name, "doesn't link to the symbols");
    for (size_t i = 0; i < CG_COUNT(companions); i++)
        if (strncmp(name, companions[i], strlen(companions[i])) == 0 && !strstr(name, ".nv.shared.reserved."))
            EXPECT(section->sh_info < cubin->section_count &&
                       cubin_section(cubin, ".text.", name + strlen(companions[i])) ==
                           &cubin->sections[section->sh_info],
                   name, "doesn't name its code in its info");
    if (is_text) {
        uint32_t owner = section->sh_info & 0xffffff;
        EXPECT(section->sh_type == SHT_PROGBITS && section->sh_addralign >= TEXT_ALIGNMENT &&
                   section->sh_size % TEXT_ALIGNMENT == 0,
               name, "isn't in whole lines of 128 bytes");
        EXPECT(owner < cubin->symbol_count && cubin->symbols[owner].st_shndx == section - cubin->sections &&
                   cubin_section(cubin, ".text.", cubin->symbol_names + cubin->symbols[owner].st_name) == section,
               name, "doesn't name its function in its info");
    }
    return !relocates || check_relocations(cubin, section, name);
}

static bool open_symbols(struct cubin *cubin)
{
    const Elf64_Shdr *table = cubin_section(cubin, ".symtab", "");
    EXPECT(table && table->sh_type == SHT_SYMTAB && table->sh_entsize == sizeof(Elf64_Sym) &&
               table->sh_offset % 8 == 0 && is_string_table(cubin, table->sh_link),
           ".symtab", "is missing or malformed");
    cubin->symbols = (const Elf64_Sym *)(cubin->bytes + table->sh_offset);
    cubin->symbol_count = table->sh_size / sizeof(Elf64_Sym);
    cubin->symbol_names = (const char *)cubin->bytes + cubin->sections[table->sh_link].sh_offset;
    EXPECT(table->sh_info <= cubin->symbol_count, ".symtab", "counts more local symbols than it has");
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        const Elf64_Sym *symbol = &cubin->symbols[i];
        EXPECT(symbol->st_name < cubin->sections[table->sh_link].sh_size, "a symbol", "has no name");
        const char *name = cubin->symbol_names + symbol->st_name;
        EXPECT(i < table->sh_info || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL, name,
               "is local, but after the last local symbol");
        EXPECT(symbol->st_shndx < cubin->section_count, name, "is in no section");
        EXPECT(!symbol->st_shndx || !symbol->st_size ||
                   fits(symbol->st_value, symbol->st_size, cubin->sections[symbol->st_shndx].sh_size),
               name, "ends after its section");
    }
    return true;
}

/* A segment holds whole sections, and executable ones hold all the code. */
static bool check_segments(const struct cubin *cubin, const Elf64_Ehdr *header, const Elf64_Shdr *section)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(cubin->bytes + header->e_phoff);
    const char *name = cubin->section_names + section->sh_name;
    bool executable = false;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        EXPECT(fits(segment->p_offset, segment->p_filesz, cubin->size), "a segment", "ends after the file");
        if (!overlaps(section, segment->p_offset, segment->p_filesz))
            continue;
        EXPECT(fits(section->sh_offset - segment->p_offset, section->sh_size, segment->p_filesz), name,
               "is partly in a segment");
        executable |= segment->p_flags & PF_X;
    }
    return cubin_holds(executable || !header->e_phnum || !(section->sh_flags & SHF_EXECINSTR), name,
                       "is in no executable segment");
}

bool cubin_open(struct cubin *cubin)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin->bytes;
    EXPECT(cubin_size(header) <= cubin->size && header->e_type == ET_EXEC && header->e_machine == EM_CUDA &&
               header->e_shentsize == sizeof(Elf64_Shdr) && (header->e_shoff | header->e_phoff) % 8 == 0,
           "the header", "is malformed");
    cubin->sections = (const Elf64_Shdr *)(cubin->bytes + header->e_shoff);
    cubin->section_count = header->e_shnum;
    EXPECT(is_string_table(cubin, header->e_shstrndx), "the header", "names no table of section names");
    cubin->section_names = (const char *)cubin->bytes + cubin->sections[header->e_shstrndx].sh_offset;
    bool sound = true;
    for (size_t i = 0; sound && i < cubin->section_count; i++)
        sound =
            check_placement(cubin, header, &cubin->sections[i]) && check_segments(cubin, header, &cubin->sections[i]);
    sound = sound && open_symbols(cubin);
    for (size_t i = 0; sound && i < cubin->section_count; i++)
        sound = check_links(cubin, &cubin->sections[i]);
    return sound;
}
