#include "libguard/sass/module.h"

#include "libguard/image/attributes.h"
#include "libguard/instrument/registers.h"

#include <string.h>

#define MAX_PARAMETERS 4096U
#define MAX_SHARED_SIZE (1U << 23)
#define MAX_VARIABLE_SIZE (1U << 30)

bool sass_is_code(const struct cg_section *section)
{
    return section->header.sh_type == SHT_PROGBITS && section->header.sh_flags & SHF_EXECINSTR;
}

bool sass_is_relocations(const struct cg_section *section)
{
    return section->header.sh_type == SHT_REL || section->header.sh_type == SHT_RELA;
}

static bool is_shared(const struct cg_section *section)
{
    return strncmp(section->name, ".nv.shared.", strlen(".nv.shared.")) == 0;
}

static bool read_variables(struct sass_module *module, size_t bank)
{
    const struct cg_elf *elf = &module->cubin.elf;
    SASS_EACH_ATTACHED (attached, module, bank) {
        struct cg_section section = cg_elf_section(elf, attached);
        Elf64_Rela relocation;
        for (size_t i = 0; sass_is_relocations(&section) && cg_elf_relocation(&section, i, &relocation); i++) {
            Elf64_Sym symbol = cg_elf_symbol(elf, ELF64_R_SYM(relocation.r_info)).entry;
            if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF && symbol.st_size &&
                symbol.st_size <= MAX_VARIABLE_SIZE && !(symbol.st_other & CG_SYMBOL_IS_MANAGED) &&
                !relocation.r_addend &&
                !cg_vector_push(&module->variables,
                                (struct sass_constant){(uint32_t)relocation.r_offset, symbol.st_size}))
                return false;
        }
    }
    return true;
}

static void read_module_attributes(struct sass_module *module, struct cg_bytes section)
{
    struct cg_reader records = {.bytes = section};
    for (struct cg_attribute attribute; cg_attribute_next(&records, &attribute);) {
        uint32_t symbol = cg_attribute_word(&attribute, 0), number = cg_attribute_word(&attribute, 1);
        if (attribute.kind == CG_ATTRIBUTE_REGISTERS && symbol < module->cubin.elf.symbol_count)
            module->registers[symbol] = number;
        module->has_unknown_stack |= attribute.kind == CG_ATTRIBUTE_STACK_SIZE && number == CG_UNKNOWN_STACK;
    }
}

static void link_parts(struct sass_module *module)
{
    const struct cg_elf *elf = &module->cubin.elf;
    for (size_t i = elf->section_count; --i;) {
        Elf64_Shdr header = cg_elf_section(elf, i).header;
        if (header.sh_type == SHT_SYMTAB || header.sh_flags & SHF_EXECINSTR || !header.sh_info)
            continue;
        module->links[i].next_attached = module->links[header.sh_info].first_attached;
        module->links[header.sh_info].first_attached = (uint32_t)i;
    }
    for (size_t i = 1; i < elf->symbol_count; i++) {
        size_t section = cg_elf_symbol(elf, i).entry.st_shndx;
        if (section >= elf->section_count)
            continue;
        module->next_symbols[i] = module->links[section].first_symbol;
        module->links[section].first_symbol = (uint32_t)i;
    }
}

enum cg_skip_reason sass_module_read(struct sass_module *module, const struct cg_cubin *cubin)
{
    const struct cg_elf *elf = &cubin->elf;
    *module = (struct sass_module){.cubin = *cubin,
                                   .shared = {.family = sass_family_of(cubin->arch), .variables = &module->variables},
                                   .links = calloc(elf->section_count, sizeof *module->links),
                                   .next_symbols = calloc(elf->symbol_count + 1, sizeof(uint32_t)),
                                   .registers = calloc(elf->symbol_count + 1, sizeof(uint32_t))};
    if (!module->links || !module->next_symbols || !module->registers)
        return CG_SKIP_NO_MEMORY;
    link_parts(module);
    for (size_t i = 1; i < elf->section_count; i++) {
        struct cg_section section = cg_elf_section(elf, i);
        if (sass_is_code(&section)) {
            Elf64_Sym symbol = cg_elf_symbol(elf, section.header.sh_info & CG_TEXT_SYMBOL_MASK).entry;
            if (symbol.st_shndx != i || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC)
                return CG_SKIP_NOT_DECODED;
            module->shared.calls_linked_code |= !(symbol.st_other & CG_SYMBOL_IS_KERNEL);
        } else if (section.header.sh_type == CG_SHT_ATTRIBUTES && !section.header.sh_info) {
            read_module_attributes(module, section.bytes);
        } else if (strcmp(section.name, SASS_USER_BANK_NAME) == 0 && section.header.sh_type == SHT_PROGBITS) {
            module->user_bank = i;
            module->shared.user_bank_size = (uint32_t)section.bytes.size;
        } else if (strcmp(section.name, SASS_ADDRESS_BANK_NAME) == 0 && !read_variables(module, i)) {
            return CG_SKIP_NO_MEMORY;
        } else if (is_shared(&section)) {
            module->largest_shared =
                (uint32_t)cg_min(cg_max(module->largest_shared, section.header.sh_size), MAX_SHARED_SIZE);
        }
    }
    module->shared.state = (uint32_t)cg_round_up(module->shared.user_bank_size, SASS_STATE_ALIGNMENT);
    return CG_SKIP_NONE;
}

void sass_module_free(struct sass_module *module)
{
    free(module->links);
    free(module->next_symbols);
    free(module->registers);
    cg_vector_free(&module->variables);
}

/* An offset outside the code gets a spare note. */
static struct sass_note *note_at(const struct sass_module_function *function, uint64_t offset)
{
    return &function->notes[cg_min(offset, function->source.code.size) / SASS_WORD_BYTES];
}

static void read_indirect_targets(const struct sass_module_function *function, const struct cg_attribute *attribute)
{
    size_t words = attribute->value.size / sizeof(uint32_t);
    for (size_t at = 2; at < words; at += 2)
        for (uint32_t left = cg_attribute_word(attribute, at++); left && at < words; left--)
            note_at(function, cg_attribute_word(attribute, at++))->is_entry = true;
}

static bool read_parameter(struct sass_module_function *function, const struct cg_attribute *attribute)
{
    uint32_t number = cg_attribute_word(attribute, 1) & UINT16_MAX;
    while (function->parameters.count <= number && number < MAX_PARAMETERS)
        if (!cg_vector_push(&function->parameters, (struct sass_constant){0}))
            return false;
    if (number < MAX_PARAMETERS)
        function->parameters.items[number] = (struct sass_constant){
            cg_attribute_word(attribute, 1) >> 16, cg_attribute_word(attribute, 2) >> CG_PARAMETER_SIZE_SHIFT};
    return true;
}

static enum cg_skip_reason read_attributes(struct sass_module_function *function, struct cg_bytes section)
{
    struct cg_reader records = {.bytes = section};
    uint32_t base = 0, bytes = 0, end = 0;
    for (struct cg_attribute attribute; cg_attribute_next(&records, &attribute);) {
        for (size_t at = 0; at < attribute.value.size / sizeof(uint32_t); at += 2) {
            struct sass_note *note = note_at(function, cg_attribute_word(&attribute, at));
            if (attribute.kind == CG_ATTRIBUTE_USED_BYTES)
                note->used_bytes = (uint16_t)cg_attribute_word(&attribute, at + 1);
            note->is_small_atomic |= attribute.kind == CG_ATTRIBUTE_SMALL_ATOMICS;
            if (attribute.kind == CG_ATTRIBUTE_ANNOTATIONS && cg_attribute_word(&attribute, at) == CG_ANNOTATION_SPILL)
                note_at(function, cg_attribute_word(&attribute, at + 1))->is_spill = true;
        }
        if (attribute.kind == CG_ATTRIBUTE_INDIRECT_TARGETS)
            read_indirect_targets(function, &attribute);
        if (attribute.kind == CG_ATTRIBUTE_PARAMETER && !read_parameter(function, &attribute))
            return CG_SKIP_NO_MEMORY;
        if (attribute.kind == CG_ATTRIBUTE_PARAMETER_BANK) {
            base = cg_attribute_word(&attribute, 1) & UINT16_MAX;
            bytes = cg_attribute_word(&attribute, 1) >> 16;
        }
    }
    bool is_sound = true;
    CG_VECTOR_EACH (parameter, &function->parameters) {
        is_sound &= parameter->size && parameter->offset >= end;
        end = parameter->offset + (uint32_t)parameter->size;
        parameter->offset += base;
    }
    if (!is_sound || end != bytes || base + bytes != function->source.parameters_end)
        function->parameters.count = 0;
    return records.failed ? CG_SKIP_NOT_DECODED : CG_SKIP_NONE;
}

/* Where the system's shared memory comes first, CUDA 13 counts it in each kernel's section. Older tools may not. */
static uint32_t shared_size_of(const struct sass_module *module, uint64_t section_size)
{
    const struct sass_family *family = module->shared.family;
    bool is_counted = section_size >= family->shared_before &&
                      module->cubin.elf.header.e_ident[EI_ABIVERSION] >= CG_FIRST_ABI_WITH_NOTES;
    return (uint32_t)cg_min(section_size, MAX_SHARED_SIZE) + (is_counted ? 0 : family->shared_before) +
           family->shared_after;
}

enum cg_skip_reason sass_module_function_read(struct sass_module_function *function, const struct sass_module *module,
                                              size_t section)
{
    const struct cg_elf *elf = &module->cubin.elf;
    struct cg_section code = cg_elf_section(elf, section);
    uint32_t number = code.header.sh_info & CG_TEXT_SYMBOL_MASK;
    struct cg_symbol symbol = cg_elf_symbol(elf, number);
    *function = (struct sass_module_function){
        .source = module->shared, .section = section, .symbol = number, .name = symbol.name};
    struct sass_source *source = &function->source;
    source->code = code.bytes;
    source->parameters = &function->parameters;
    source->is_kernel = symbol.entry.st_other & CG_SYMBOL_IS_KERNEL;
    source->registers = module->registers[number];
    source->register_limit =
        source->is_kernel ? cg_register_limit(source->registers, module->cubin.arch) : source->registers;
    source->parameters_end = source->is_kernel ? 0 : UINT16_MAX;
    source->notes = function->notes = calloc(code.bytes.size / SASS_WORD_BYTES + 1, sizeof *function->notes);
    if (!function->notes)
        return CG_SKIP_NO_MEMORY;

    uint64_t shared_size = source->is_kernel ? 0 : module->largest_shared;
    struct cg_bytes attributes = {0};
    SASS_EACH_ATTACHED (attached, module, section) {
        struct cg_section part = cg_elf_section(elf, attached);
        Elf64_Rela relocation;
        for (size_t i = 0; sass_is_relocations(&part) && cg_elf_relocation(&part, i, &relocation); i++)
            note_at(function, relocation.r_offset)->is_relocated = true;
        if (is_shared(&part) && source->is_kernel)
            shared_size = part.header.sh_size;
        if (strncmp(part.name, ".nv.constant0.", strlen(".nv.constant0.")) == 0)
            source->parameters_end = (uint32_t)cg_min(part.bytes.size, UINT16_MAX);
        attributes = part.header.sh_type == CG_SHT_ATTRIBUTES ? part.bytes : attributes;
    }
    source->shared_size = shared_size_of(module, shared_size);
    for (uint32_t other = module->links[section].first_symbol; other; other = module->next_symbols[other]) {
        Elf64_Sym entry = cg_elf_symbol(elf, other).entry;
        note_at(function, entry.st_value)->is_entry |= ELF64_ST_TYPE(entry.st_info) == STT_FUNC && other != number;
    }
    bool has_count = source->registers && source->registers <= UINT8_MAX;
    return has_count ? read_attributes(function, attributes) : CG_SKIP_NOT_DECODED;
}

void sass_module_function_free(struct sass_module_function *function)
{
    free(function->notes);
    cg_vector_free(&function->parameters);
}
