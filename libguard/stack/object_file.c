#include "libguard/stack/object_file.h"

#include <string.h>

static const void *table_at(const struct cg_object_file *file, uint64_t offset, uint64_t size)
{
    return offset % sizeof(void *) == 0 ? cg_bytes_slice(file->bytes, offset, size).data : NULL;
}

static bool read_headers(struct cg_object_file *file, uint64_t fingerprint)
{
    const ElfW(Ehdr) *header = table_at(file, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    const ElfW(Phdr) *segments = table_at(file, header->e_phoff, header->e_phnum * sizeof *segments);
    file->sections = table_at(file, header->e_shoff, header->e_shnum * sizeof *file->sections);
    file->section_count = header->e_shnum;
    file->names_section = header->e_shstrndx;
    if (!segments || !file->sections)
        return false;
    for (size_t i = 0; i < header->e_phnum; i++)
        if ((segments[i].p_type == PT_LOAD || segments[i].p_type == PT_NOTE) &&
            !cg_bytes_slice(file->bytes, segments[i].p_offset, segments[i].p_filesz).data)
            return false;
    return cg_object_fingerprint(segments, header->e_phnum, file->bytes.data, 0) == fingerprint;
}

bool cg_object_file_open(struct cg_object_file *file, const struct cg_object *object)
{
    *file = (struct cg_object_file){.bytes = cg_map_file(object->is_program ? cg_program_file() : object->path)};
    if (read_headers(file, object->fingerprint))
        return true;
    cg_unmap_file(file->bytes);
    return false;
}

static const char *string_at(const struct cg_object_file *file, size_t section, uint64_t offset)
{
    if (section >= file->section_count)
        return NULL;
    const ElfW(Shdr) *strings = &file->sections[section];
    struct cg_bytes rest = cg_bytes_from(cg_bytes_slice(file->bytes, strings->sh_offset, strings->sh_size), offset);
    return cg_bytes_before_nul(rest).size < rest.size ? (const char *)rest.data : NULL;
}

bool cg_object_file_has_lines(const struct cg_object_file *file)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const char *name = string_at(file, file->names_section, file->sections[i].sh_name);
        if (name && (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info") || !strcmp(name, ".gnu_debuglink")))
            return true;
    }
    return false;
}

const char *cg_object_file_function(const struct cg_object_file *file, uint64_t address)
{
    for (const ElfW(Shdr) *section = file->sections; section < file->sections + file->section_count; section++) {
        if (section->sh_type != SHT_SYMTAB && section->sh_type != SHT_DYNSYM)
            continue;
        const ElfW(Sym) *symbols = table_at(file, section->sh_offset, section->sh_size);
        for (size_t i = 0; symbols && i < section->sh_size / sizeof *symbols; i++)
            if (address - symbols[i].st_value < symbols[i].st_size && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
                return string_at(file, section->sh_link, symbols[i].st_name);
    }
    return NULL;
}
