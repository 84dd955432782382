#include "libguard/sass/extract.h"

#include "libguard/image/attributes.h"
#include "libguard/image/elf_draft.h"
#include "libguard/instrument/unit.h"
#include "libguard/sass/module.h"

#include <string.h>

#define RELOCATION_OF_ADDRESS 2         /* all 64 bits of a symbol's */
#define MAX_VARIABLE_BYTES (256U << 10) /* the driver allocates them again for each new cubin, though it uses none */

static bool is_separable_section(const struct cg_elf *elf, const struct cg_section *section)
{
    if (cg_starts_with(section->name, ".nv.global"))
        return section->header.sh_size <= MAX_VARIABLE_BYTES;
    if (!sass_is_relocations(section))
        return strcmp(section->name, ".nv.prototype") != 0 && strcmp(section->name, ".debug_line") != 0;
    struct cg_section target = cg_elf_section(elf, section->header.sh_info);
    Elf64_Rela relocation;
    for (size_t i = 0; target.header.sh_flags & SHF_ALLOC && cg_elf_relocation(section, i, &relocation); i++)
        if (strcmp(target.name, SASS_ADDRESS_BANK_NAME) != 0 ||
            ELF64_R_TYPE(relocation.r_info) != RELOCATION_OF_ADDRESS ||
            relocation.r_offset > target.bytes.size - cg_min(target.bytes.size, sizeof(uint64_t)) ||
            target.bytes.size < sizeof(uint64_t))
            return false;
    return true;
}

/* A name with two underscores is the toolkit's, whose constants are tables that nothing writes to. */
static bool is_separable_symbol(const struct cg_elf *elf, const struct cg_symbol *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->entry.st_info);
    struct cg_section home = cg_elf_section(elf, symbol->entry.st_shndx);
    if (type == STT_OBJECT && strcmp(home.name, SASS_USER_BANK_NAME) == 0)
        return cg_starts_with(symbol->name, "__cr_") || cg_starts_with(symbol->name, "__cudart_");
    if (type == STT_FUNC && sass_is_code(&home))
        return cg_elf_symbol(elf, home.header.sh_info & CG_TEXT_SYMBOL_MASK).entry.st_other & CG_SYMBOL_IS_KERNEL;
    return type <= STT_FILE && !(symbol->entry.st_other & CG_SYMBOL_IS_MANAGED);
}

bool cg_sass_can_extract(struct cg_bytes bytes)
{
    struct cg_cubin cubin;
    if (!cg_cubin_open(&cubin, bytes) || cubin.elf.header.e_type != ET_EXEC)
        return false;
    for (size_t i = 0; i < cubin.elf.section_count; i++) {
        struct cg_section section = cg_elf_section(&cubin.elf, i);
        if (!is_separable_section(&cubin.elf, &section))
            return false;
    }
    for (size_t i = 0; i < cubin.elf.symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(&cubin.elf, i);
        if (!is_separable_symbol(&cubin.elf, &symbol))
            return false;
    }
    return true;
}

static bool is_dropped(const struct cg_elf_draft *draft, uint64_t symbol)
{
    size_t section = cg_elf_symbol(draft->original, symbol).entry.st_shndx;
    return section < draft->sections.count && draft->sections.items[section].is_dropped;
}

static void drop_records(struct cg_elf_draft *draft, size_t index)
{
    struct cg_reader records = {.bytes = draft->sections.items[index].bytes};
    struct cg_text *out = cg_draft_replace(draft, index);
    for (struct cg_attribute attribute; cg_attribute_next(&records, &attribute);)
        if (!cg_attribute_is_of_function(&attribute) || !is_dropped(draft, cg_attribute_word(&attribute, 0)))
            cg_attribute_copy(out, &attribute);
}

static void drop_calls(struct cg_elf_draft *draft, size_t index)
{
    struct cg_reader pairs = {.bytes = draft->sections.items[index].bytes};
    struct cg_text *out = cg_draft_replace(draft, index);
    while (cg_reader_has_more(&pairs)) {
        uint64_t pair = cg_read_number(&pairs, sizeof pair);
        if (!is_dropped(draft, (uint32_t)pair))
            cg_write_number(out, pair, sizeof pair);
    }
}

static bool drop_others(struct cg_elf_draft *draft, const char *kernel)
{
    const struct cg_elf *elf = draft->original;
    struct cg_draft_section *sections = draft->sections.items;
    bool is_found = false;
    for (size_t i = 1; i < elf->section_count; i++) {
        struct cg_section section = cg_elf_section(elf, i);
        bool is_kept = sass_is_code(&section) &&
                       strcmp(cg_elf_symbol(elf, section.header.sh_info & CG_TEXT_SYMBOL_MASK).name, kernel) == 0;
        sections[i].is_dropped = (sass_is_code(&section) && !is_kept) || cg_starts_with(section.name, ".debug_");
        is_found |= is_kept;
    }
    /* A kernel's constants belong to its code, and their relocations to them. */
    for (unsigned level = 0; level < 2; level++)
        for (size_t i = 1; i < elf->section_count; i++)
            if (i != draft->symbol_table && !(sections[i].header.sh_flags & SHF_EXECINSTR))
                sections[i].is_dropped |= sections[sections[i].header.sh_info].is_dropped;
    for (size_t i = 1; i < elf->section_count; i++) {
        if (sections[i].header.sh_type == CG_SHT_ATTRIBUTES && !sections[i].header.sh_info)
            drop_records(draft, i);
        else if (sections[i].header.sh_type == CG_SHT_CALL_GRAPH)
            drop_calls(draft, i);
    }
    return is_found;
}

/* The names of the other kernels would be most of the new file. */
static void drop_names(struct cg_elf_draft *draft)
{
    const struct cg_elf *elf = draft->original;
    size_t symbol_names = draft->sections.items[draft->symbol_table].header.sh_link;
    cg_write_string(cg_draft_replace(draft, elf->header.e_shstrndx), "");
    cg_write_string(cg_draft_replace(draft, symbol_names), "");
    for (size_t i = 1; i < elf->section_count; i++) {
        struct cg_draft_section *section = &draft->sections.items[i];
        if (!section->is_dropped)
            section->header.sh_name =
                cg_draft_add_string(draft, elf->header.e_shstrndx, (struct cg_bytes){0}, cg_elf_section(elf, i).name);
    }
    Elf64_Sym *symbol;
    for (size_t i = 1; (symbol = cg_draft_symbol(draft, i)); i++)
        if (symbol->st_name && !is_dropped(draft, i))
            symbol->st_name =
                cg_draft_add_string(draft, symbol_names, (struct cg_bytes){0}, cg_elf_symbol(elf, i).name);
}

enum cg_skip_reason cg_sass_extract(struct cg_bytes bytes, const char *kernel, struct cg_text *out)
{
    struct cg_cubin cubin;
    struct cg_elf_draft draft = {0};
    enum cg_skip_reason reason = CG_SKIP_NOT_DECODED;
    if (cg_cubin_open(&cubin, bytes) && cg_draft_open(&draft, &cubin.elf) && drop_others(&draft, kernel)) {
        drop_names(&draft);
        reason = cg_draft_write(&draft, out) ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
    }
    cg_draft_free(&draft);
    return reason;
}

/* The compiler's strings never change, so the new cubin keeps its own. */
static bool bind(struct cg_elf_draft *draft, size_t index, uint64_t (*find)(void *, const char *), void *user)
{
    struct cg_section section = cg_elf_section(draft->original, index);
    struct cg_text *kept = cg_draft_replace(draft, index), *bank = cg_draft_edit(draft, section.header.sh_info);
    Elf64_Rela relocation;
    for (size_t i = 0; cg_elf_relocation(&section, i, &relocation); i++) {
        struct cg_symbol symbol = cg_elf_symbol(draft->original, ELF64_R_SYM(relocation.r_info));
        if (symbol.entry.st_shndx == SHN_UNDEF || cg_is_compilers_string(symbol.name)) {
            cg_text_append(kept, (const char *)&relocation,
                           section.header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel));
            continue;
        }
        uint64_t address = find(user, symbol.name);
        if (!address || !cg_bytes_slice(cg_bytes_of_text(bank), relocation.r_offset, sizeof address).data)
            return false;
        address += (uint64_t)relocation.r_addend +
                   cg_bytes_number(cg_bytes_of_text(bank), relocation.r_offset, sizeof address);
        memcpy(bank->data + relocation.r_offset, &address, sizeof address);
    }
    return true;
}

enum cg_skip_reason cg_sass_bind_variables(struct cg_text *text, uint64_t (*find)(void *user, const char *name),
                                           void *user)
{
    struct cg_elf elf;
    struct cg_elf_draft draft = {0};
    struct cg_text out = {0};
    bool is_bound = cg_elf_open(&elf, cg_bytes_of_text(text)) && cg_draft_open(&draft, &elf);
    for (size_t i = 1; is_bound && i < elf.section_count; i++) {
        struct cg_section section = cg_elf_section(&elf, i);
        if (sass_is_relocations(&section) &&
            strcmp(cg_elf_section(&elf, section.header.sh_info).name, SASS_ADDRESS_BANK_NAME) == 0)
            is_bound = bind(&draft, i, find, user);
    }
    is_bound = is_bound && cg_draft_write(&draft, &out);
    cg_draft_free(&draft);
    cg_text_free(text);
    *text = out;
    return is_bound ? CG_SKIP_NONE : CG_SKIP_NOT_LOADED;
}
