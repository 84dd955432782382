#include "libguard/image/elf_draft.h"

#include <string.h>

#define MAX_ALIGNMENT 4096U
#define MAX_SEGMENTS 16U

static bool has_contents(const Elf64_Shdr *header)
{
    return header->sh_type != SHT_NOBITS && header->sh_type != SHT_NULL;
}

/* In the others, sh_info is a symbol's number. */
static bool info_is_section(const Elf64_Shdr *header)
{
    return header->sh_type != SHT_SYMTAB && !(header->sh_flags & SHF_EXECINSTR);
}

static bool is_string_table(const struct cg_elf *elf, size_t index)
{
    return cg_elf_section(elf, index).header.sh_type == SHT_STRTAB;
}

bool cg_draft_open(struct cg_elf_draft *draft, const struct cg_elf *original)
{
    *draft = (struct cg_elf_draft){.original = original};
    const Elf64_Ehdr *file = &original->header;
    if (!file->e_shnum || file->e_phnum > MAX_SEGMENTS || (file->e_phnum && file->e_phentsize != sizeof(Elf64_Phdr)) ||
        !cg_bytes_slice(original->bytes, file->e_phoff, file->e_phnum * sizeof(Elf64_Phdr)).data ||
        !is_string_table(original, file->e_shstrndx))
        return false;
    draft->failed = !cg_vector_reserve(&draft->sections, original->section_count);
    uint64_t total_size = 0;
    for (size_t i = 0; i < original->section_count && !draft->failed; i++) {
        struct cg_section section = cg_elf_section(original, i);
        const Elf64_Shdr *header = &section.header;
        total_size += section.bytes.size;
        if ((has_contents(header) && !section.bytes.data) || total_size > original->bytes.size ||
            header->sh_addralign > MAX_ALIGNMENT || header->sh_addralign & (header->sh_addralign - 1) ||
            header->sh_link >= original->section_count || (i == 0) != (header->sh_type == SHT_NULL) ||
            (info_is_section(header) && header->sh_info >= original->section_count))
            return false;
        if (header->sh_type == SHT_SYMTAB &&
            (draft->symbol_table || header->sh_size % sizeof(Elf64_Sym) || !is_string_table(original, header->sh_link)))
            return false;
        draft->symbol_table = header->sh_type == SHT_SYMTAB ? i : draft->symbol_table;
        draft->sections.items[draft->sections.count++] =
            (struct cg_draft_section){.header = *header, .bytes = section.bytes};
    }
    return draft->symbol_table && !draft->failed;
}

void cg_draft_free(struct cg_elf_draft *draft)
{
    CG_VECTOR_EACH (section, &draft->sections)
        cg_text_free(&section->edited);
    cg_vector_free(&draft->sections);
}

struct cg_text *cg_draft_edit(struct cg_elf_draft *draft, size_t index)
{
    struct cg_draft_section *section = &draft->sections.items[index];
    if (!section->is_edited)
        cg_write_bytes(&section->edited, section->bytes);
    section->is_edited = true;
    return &section->edited;
}

struct cg_text *cg_draft_replace(struct cg_elf_draft *draft, size_t index)
{
    struct cg_draft_section *section = &draft->sections.items[index];
    cg_text_free(&section->edited);
    section->is_edited = true;
    return &section->edited;
}

uint32_t cg_draft_add_string(struct cg_elf_draft *draft, size_t table, struct cg_bytes prefix, const char *rest)
{
    struct cg_text *strings = cg_draft_edit(draft, table);
    size_t start = strings->length;
    cg_write_bytes(strings, prefix);
    cg_write_string(strings, rest);
    return (uint32_t)start;
}

size_t cg_draft_add_section(struct cg_elf_draft *draft, size_t model, struct cg_bytes prefix, const char *name)
{
    struct cg_draft_section section = {.header = draft->sections.items[model].header,
                                       .bytes = draft->sections.items[model].bytes};
    section.header.sh_name = cg_draft_add_string(draft, draft->original->header.e_shstrndx, prefix, name);
    draft->failed |= !cg_vector_push(&draft->sections, section);
    return draft->failed ? 0 : draft->sections.count - 1;
}

uint32_t cg_draft_add_symbol(struct cg_elf_draft *draft, const char *name, Elf64_Sym symbol)
{
    Elf64_Shdr *header = &draft->sections.items[draft->symbol_table].header;
    symbol.st_name = cg_draft_add_string(draft, header->sh_link, (struct cg_bytes){0}, name);
    struct cg_text *symbols = cg_draft_edit(draft, draft->symbol_table);
    uint32_t index = (uint32_t)(symbols->length / sizeof symbol);
    cg_text_append(symbols, (const char *)&symbol, sizeof symbol);
    /* As in the files of ptxas, local symbols may be anywhere. */
    header->sh_info = index + 1;
    return index;
}

Elf64_Sym *cg_draft_symbol(struct cg_elf_draft *draft, size_t index)
{
    struct cg_text *symbols = cg_draft_edit(draft, draft->symbol_table);
    return symbols->failed || index >= symbols->length / sizeof(Elf64_Sym) ? NULL : (Elf64_Sym *)symbols->data + index;
}

struct placed {
    struct cg_draft_section *section;
    uint64_t offset, size; /* in the new file */
};

/* The order of the original, where each copy follows its model. */
static int by_place(const void *left, const void *right)
{
    const struct cg_draft_section *a = ((const struct placed *)left)->section,
                                  *b = ((const struct placed *)right)->section;
    if (a->header.sh_offset != b->header.sh_offset)
        return a->header.sh_offset < b->header.sh_offset ? -1 : 1;
    if (has_contents(&a->header) != has_contents(&b->header))
        return has_contents(&a->header) ? 1 : -1;
    return (a > b) - (a < b);
}

static void renumber_symbols(struct cg_elf_draft *draft, const uint16_t *numbers)
{
    Elf64_Sym *symbol;
    for (size_t i = 0; (symbol = cg_draft_symbol(draft, i)); i++) {
        if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= draft->sections.count)
            continue;
        symbol->st_shndx = numbers[symbol->st_shndx];
        if (symbol->st_shndx == SHN_UNDEF)
            *symbol = (Elf64_Sym){.st_other = STV_INTERNAL};
    }
}

static void pad(struct cg_text *out, uint64_t alignment)
{
    static const char zeros[MAX_ALIGNMENT];
    cg_text_append(out, zeros, cg_round_up(out->length, cg_max(alignment, 1)) - out->length);
}

/* A segment goes on spanning the sections that it did, and their copies. */
static Elf64_Phdr moved_segment(Elf64_Phdr segment, const struct placed *places, size_t count)
{
    uint64_t start = UINT64_MAX, end = 0, memory_only = 0;
    for (const struct placed *place = places; place < places + count; place++) {
        const Elf64_Shdr *header = &place->section->header;
        bool is_writable = header->sh_flags & SHF_WRITE;
        if (!(header->sh_flags & SHF_ALLOC) || is_writable != !!(segment.p_flags & PF_W))
            continue;
        if (!is_writable && header->sh_offset - segment.p_offset >= segment.p_filesz)
            continue;
        start = cg_min(start, place->offset);
        end = cg_max(end, place->offset + place->size);
        if (!has_contents(header))
            memory_only = cg_round_up(memory_only, cg_max(header->sh_addralign, 1)) + header->sh_size;
    }
    segment.p_offset = cg_min(start, end);
    segment.p_filesz = end - segment.p_offset;
    segment.p_memsz = segment.p_filesz + memory_only;
    return segment;
}

static void write_tables(struct cg_elf_draft *draft, const struct placed *places, size_t count, const uint16_t *numbers,
                         struct cg_text *out)
{
    Elf64_Ehdr file = draft->original->header;
    pad(out, sizeof(uint64_t));
    file.e_shoff = out->length;
    file.e_shnum = (uint16_t)count;
    file.e_shstrndx = numbers[file.e_shstrndx];
    for (const struct placed *place = places; place < places + count; place++) {
        Elf64_Shdr header = place->section->header;
        header.sh_offset = place->offset;
        header.sh_size = has_contents(&header) ? place->size : header.sh_size;
        header.sh_link = numbers[header.sh_link];
        header.sh_info = info_is_section(&header) ? numbers[header.sh_info] : header.sh_info;
        cg_text_append(out, (const char *)&header, sizeof header);
    }
    uint64_t old_table = file.e_phoff;
    file.e_phoff = file.e_phnum ? out->length : 0;
    for (size_t i = 0; i < file.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, draft->original->bytes.data + old_table + i * sizeof segment, sizeof segment);
        if (segment.p_offset == old_table)
            segment.p_offset = file.e_phoff;
        else
            segment = moved_segment(segment, places, count);
        cg_text_append(out, (const char *)&segment, sizeof segment);
    }
    if (!out->failed)
        memcpy(out->data, &file, sizeof file);
}

static bool write_file(struct cg_elf_draft *draft, struct placed *places, uint16_t *numbers, struct cg_text *out)
{
    size_t count = 0;
    CG_VECTOR_EACH (section, &draft->sections)
        if (!section->is_dropped)
            places[count++].section = section;
    qsort(places + 1, count - 1, sizeof *places, by_place);
    for (size_t i = 0; i < count; i++)
        numbers[places[i].section - draft->sections.items] = (uint16_t)i;
    renumber_symbols(draft, numbers);

    cg_text_append(out, (const char *)&draft->original->header, sizeof(Elf64_Ehdr));
    for (struct placed *place = places + 1; place < places + count; place++) {
        const struct cg_draft_section *section = place->section;
        pad(out, section->header.sh_addralign);
        place->offset = out->length;
        if (has_contents(&section->header))
            cg_write_bytes(out, section->is_edited ? cg_bytes_of_text(&section->edited) : section->bytes);
        place->size = out->length - place->offset;
        draft->failed |= section->edited.failed;
    }
    write_tables(draft, places, count, numbers, out);
    return !draft->failed && !out->failed;
}

bool cg_draft_write(struct cg_elf_draft *draft, struct cg_text *out)
{
    struct placed *places = calloc(draft->sections.count, sizeof *places);
    uint16_t *numbers = calloc(draft->sections.count, sizeof *numbers);
    bool is_written =
        places && numbers && draft->sections.count < SHN_LORESERVE && write_file(draft, places, numbers, out);
    free(places);
    free(numbers);
    return is_written;
}
