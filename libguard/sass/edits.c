#include "libguard/sass/edits.h"

#include "libguard/image/attributes.h"
#include "libguard/sass/bounds.h"
#include "libguard/sass/scratch.h"

#include <string.h>

#define PARAMETER_SPACE 4096U /* what every GPU allows */
#define PARAMETER_FLAGS 0x1f000U

/* The attributes that may list a load, a store or an atomic, by the words in an item and the one that is its offset. */
static const struct {
    uint8_t kind, words, offset_at;
} offset_lists[] = {{0x25, 1, 0},
                    {0x27, 1, 0},
                    {0x2d, 1, 0},
                    {CG_ATTRIBUTE_SMALL_ATOMICS, 2, 0},
                    {0x31, 1, 0},
                    {0x39, 4, 0},
                    {CG_ATTRIBUTE_ANNOTATIONS, 2, 1},
                    {CG_ATTRIBUTE_USED_BYTES, 2, 0}};

static int by_index(const void *key, const void *checkpoint)
{
    uint32_t a = *(const uint32_t *)key, b = ((const struct sass_checkpoint *)checkpoint)->index;
    return (a > b) - (a < b);
}

static void follow_moves(uint32_t *value, const struct cg_attribute *attribute, const struct sass_plan *plan,
                         const struct sass_patched *patched)
{
    for (size_t list = 0; list < CG_COUNT(offset_lists); list++) {
        for (size_t at = offset_lists[list].offset_at;
             offset_lists[list].kind == attribute->kind && at < attribute->value.size / sizeof *value;
             at += offset_lists[list].words) {
            const struct sass_checkpoint *moved =
                bsearch(&(uint32_t){value[at] / SASS_WORD_BYTES}, plan->checkpoints.items, plan->checkpoints.count,
                        sizeof *moved, by_index);
            if (moved)
                value[at] = patched->moved_to.items[moved - plan->checkpoints.items] * SASS_WORD_BYTES;
        }
    }
}

static void set_code(struct sass_editor *editor, size_t section, uint32_t symbol, struct sass_patched *patched)
{
    Elf64_Shdr *header = &editor->draft.sections.items[section].header;
    bool has_count = header->sh_info >> CG_TEXT_REGISTERS_SHIFT;
    header->sh_info = symbol | (has_count ? patched->registers << CG_TEXT_REGISTERS_SHIFT : 0);
    Elf64_Sym *entry = cg_draft_symbol(&editor->draft, symbol);
    if (entry)
        entry->st_size = patched->code.length;
    *cg_draft_replace(&editor->draft, section) = patched->code;
    patched->code = (struct cg_text){0};
}

void sass_replace_function(struct sass_editor *editor, const struct sass_module_function *function,
                           const struct sass_plan *plan, struct sass_patched *patched)
{
    editor->functions[function->symbol].registers = patched->registers;
    set_code(editor, function->section, function->symbol, patched);
    SASS_EACH_ATTACHED (attached, editor->module, function->section) {
        struct cg_section section = cg_elf_section(&editor->module->cubin.elf, attached);
        if (section.header.sh_type != CG_SHT_ATTRIBUTES)
            continue;
        struct cg_reader records = {.bytes = section.bytes};
        struct cg_text *out = cg_draft_replace(&editor->draft, attached);
        uint32_t *value;
        for (struct cg_attribute attribute;
             cg_attribute_next(&records, &attribute) && (value = cg_attribute_copy(out, &attribute));)
            follow_moves(value, &attribute, plan, patched);
    }
}

static bool is_named_after(const struct cg_section *section, const char *kernel)
{
    size_t length = strlen(section->name), wanted = strlen(kernel);
    return length > wanted && strcmp(section->name + length - wanted, kernel) == 0;
}

/* A relocation may name the kernel itself, but nothing else in its sections, since those symbols aren't copied. */
static bool can_copy(const struct sass_module *module, const struct sass_module_function *kernel, size_t index,
                     unsigned depth)
{
    const struct cg_elf *elf = &module->cubin.elf;
    struct cg_section section = cg_elf_section(elf, index);
    Elf64_Rela relocation;
    for (size_t i = 0; sass_is_relocations(&section) && cg_elf_relocation(&section, i, &relocation); i++) {
        size_t home = cg_elf_symbol(elf, ELF64_R_SYM(relocation.r_info)).entry.st_shndx;
        if (ELF64_R_SYM(relocation.r_info) != kernel->symbol &&
            (home == kernel->section || cg_elf_section(elf, home).header.sh_info == kernel->section))
            return false;
    }
    SASS_EACH_ATTACHED (attached, module, index)
        if (depth == 2 || !can_copy(module, kernel, attached, depth + 1))
            return false;
    return is_named_after(&section, kernel->name);
}

bool sass_may_have_twin(const struct sass_module *module, const struct sass_module_function *kernel)
{
    const sass_constants *own = &kernel->parameters;
    size_t ours =
        CG_MAX_PASSED_ROOTS * sizeof(struct cg_passed_root) + CG_MAX_PASSED_LIMITS * sizeof(struct cg_passed_limit);
    return kernel->source.is_kernel && own->count && own->count + 2 <= CG_MAX_TWIN_PARAMETERS &&
           sass_roots_at(&kernel->source) - own->items[0].offset + ours <= PARAMETER_SPACE &&
           can_copy(module, kernel, kernel->section, 0);
}

struct twin_edit {
    struct sass_editor *editor;
    const struct sass_module_function *kernel;
    const struct sass_plan *plan;
    const struct sass_patched *patched;
    const char *name;
    struct sass_copy copy;
    uint32_t symbol, bank_symbol;
    uint32_t parameters_end;
};

static void add_parameters(const struct twin_edit *twin, struct cg_text *out, const struct cg_attribute *model)
{
    const sass_constants *own = &twin->kernel->parameters;
    const uint32_t starts[] = {sass_roots_at(twin->copy.source), sass_limits_at(&twin->copy), twin->parameters_end};
    for (uint32_t i = 2; i--;) {
        uint32_t *value = cg_attribute_copy(out, model);
        if (!value)
            return;
        value[1] = ((uint32_t)own->count + i) | (starts[i] - own->items[0].offset) << 16;
        value[2] = PARAMETER_FLAGS | (starts[i + 1] - starts[i]) << CG_PARAMETER_SIZE_SHIFT;
    }
}

static void write_twin_attributes(const struct twin_edit *twin, size_t index)
{
    struct cg_reader records = {.bytes = twin->editor->draft.sections.items[index].bytes};
    struct cg_text *out = cg_draft_replace(&twin->editor->draft, index);
    uint32_t base = twin->kernel->parameters.items[0].offset, bytes = twin->parameters_end - base;
    bool has_parameters = false;
    for (struct cg_attribute attribute; cg_attribute_next(&records, &attribute);) {
        if (attribute.kind == CG_ATTRIBUTE_PARAMETER && attribute.value.size >= 3 * sizeof(uint32_t) &&
            !has_parameters) {
            add_parameters(twin, out, &attribute);
            has_parameters = true;
        }
        uint32_t *value = cg_attribute_copy(out, &attribute);
        if (!value)
            return;
        follow_moves(value, &attribute, twin->plan, twin->patched);
        if (attribute.kind == CG_ATTRIBUTE_PARAMETER_BYTES && !attribute.value.size)
            value[-1] = (value[-1] & UINT16_MAX) | bytes << 16;
        if (attribute.kind == CG_ATTRIBUTE_PARAMETER_BANK && attribute.value.size >= 2 * sizeof *value) {
            value[0] = twin->bank_symbol;
            value[1] = base | bytes << 16;
        }
    }
}

static void renumber_relocations(const struct twin_edit *twin, const struct cg_section *model, size_t index)
{
    struct cg_text *out = cg_draft_replace(&twin->editor->draft, index);
    Elf64_Rela relocation;
    for (size_t i = 0; cg_elf_relocation(model, i, &relocation); i++) {
        if (ELF64_R_SYM(relocation.r_info) == twin->kernel->symbol)
            relocation.r_info = ELF64_R_INFO(twin->symbol, ELF64_R_TYPE(relocation.r_info));
        cg_text_append(out, (const char *)&relocation,
                       model->header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel));
    }
}

/* Copies a section of the kernel's, and the symbol that stands for it. */
static size_t copy_section(struct twin_edit *twin, size_t model)
{
    struct cg_elf_draft *draft = &twin->editor->draft;
    struct cg_section section = cg_elf_section(draft->original, model);
    struct cg_bytes prefix = {(const uint8_t *)section.name, strlen(section.name) - strlen(twin->kernel->name)};
    size_t index = cg_draft_add_section(draft, model, prefix, twin->name);
    if (!index || !(section.header.sh_flags & SHF_ALLOC))
        return index;
    struct cg_text name = {0};
    cg_write_bytes(&name, prefix);
    cg_text_add(&name, twin->name);
    uint32_t symbol =
        cg_draft_add_symbol(draft, cg_text_string(&name),
                            (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION), .st_shndx = (uint16_t)index});
    draft->failed |= name.failed;
    cg_text_free(&name);
    if (cg_bytes_start_with(prefix, ".nv.constant0.")) {
        twin->bank_symbol = symbol;
        struct cg_text *bank = cg_draft_edit(draft, index);
        while (bank->length < twin->parameters_end && !bank->failed)
            cg_write_number(bank, 0, 1);
    }
    return index;
}

static void copy_attached(struct twin_edit *twin, size_t model, size_t owner)
{
    size_t attributes = 0;
    SASS_EACH_ATTACHED (attached, twin->editor->module, model) {
        struct cg_section section = cg_elf_section(twin->editor->draft.original, attached);
        size_t index = copy_section(twin, attached);
        if (!index)
            return;
        twin->editor->draft.sections.items[index].header.sh_info = (uint32_t)owner;
        if (sass_is_relocations(&section))
            renumber_relocations(twin, &section, index);
        attributes = section.header.sh_type == CG_SHT_ATTRIBUTES ? index : attributes;
        copy_attached(twin, attached, index);
    }
    if (attributes)
        write_twin_attributes(twin, attributes);
}

void sass_add_twin(struct sass_editor *editor, const struct sass_module_function *kernel, const struct sass_plan *plan,
                   struct sass_patched *patched, const char *name, const struct cg_twin *layout)
{
    struct twin_edit twin = {editor, kernel, plan, patched, name, {&kernel->source, (struct cg_twin *)layout}, 0, 0, 0};
    twin.parameters_end =
        sass_limits_at(&twin.copy) + (uint32_t)(cg_max(layout->limit_count, 1) * sizeof(struct cg_passed_limit));
    size_t section = copy_section(&twin, kernel->section);
    if (!section)
        return;
    Elf64_Sym symbol = cg_elf_symbol(editor->draft.original, kernel->symbol).entry;
    symbol.st_shndx = (uint16_t)section;
    twin.symbol = cg_draft_add_symbol(&editor->draft, name, symbol);
    editor->functions[kernel->symbol].twin = twin.symbol;
    editor->functions[kernel->symbol].twin_registers = patched->registers;
    copy_attached(&twin, kernel->section, section);
    set_code(editor, section, twin.symbol, patched);
}

static struct sass_function_edit edit_of(const struct sass_editor *editor, uint64_t symbol)
{
    return symbol < editor->draft.original->symbol_count ? editor->functions[symbol] : (struct sass_function_edit){0};
}

static void write_function_attribute(struct cg_text *out, const struct cg_attribute *attribute, uint32_t symbol,
                                     uint32_t registers, bool is_kernel)
{
    uint32_t *value = cg_attribute_copy(out, attribute);
    if (!value)
        return;
    value[0] = symbol;
    if (attribute->kind == CG_ATTRIBUTE_REGISTERS)
        value[1] = registers;
    else if (is_kernel && value[1] != CG_UNKNOWN_STACK)
        value[1] += SASS_STACK_BYTES;
}

static void write_module_attributes(struct sass_editor *editor, size_t index)
{
    struct cg_reader records = {.bytes = editor->draft.sections.items[index].bytes};
    struct cg_text *out = cg_draft_replace(&editor->draft, index);
    for (struct cg_attribute attribute; cg_attribute_next(&records, &attribute);) {
        uint32_t symbol = cg_attribute_is_of_function(&attribute) ? cg_attribute_word(&attribute, 0) : 0;
        struct sass_function_edit edit = edit_of(editor, symbol);
        bool is_kernel = cg_elf_symbol(editor->draft.original, symbol).entry.st_other & CG_SYMBOL_IS_KERNEL;
        if (edit.registers)
            write_function_attribute(out, &attribute, symbol, edit.registers, is_kernel);
        else
            cg_attribute_copy(out, &attribute);
        if (edit.twin)
            write_function_attribute(out, &attribute, edit.twin, edit.twin_registers, true);
    }
}

static void write_call_graph(struct sass_editor *editor, size_t index)
{
    struct cg_reader pairs = {.bytes = editor->draft.sections.items[index].bytes};
    struct cg_text *out = cg_draft_replace(&editor->draft, index);
    while (cg_reader_has_more(&pairs)) {
        uint64_t pair = cg_read_number(&pairs, sizeof pair), twin = edit_of(editor, (uint32_t)pair).twin;
        cg_write_number(out, pair, sizeof pair);
        if (twin)
            cg_write_number(out, (pair & ~(uint64_t)UINT32_MAX) | twin, sizeof pair);
    }
}

/* A new bank goes beside one of the others. */
static size_t add_user_bank(struct cg_elf_draft *draft)
{
    size_t model = 1;
    while (model < draft->original->section_count &&
           !cg_bytes_start_with(cg_bytes_of_string(cg_elf_section(draft->original, model).name), ".nv.constant"))
        model++;
    size_t bank =
        cg_draft_add_section(draft, model % draft->original->section_count, (struct cg_bytes){0}, SASS_USER_BANK_NAME);
    if (!bank)
        return 0;
    Elf64_Shdr *header = &draft->sections.items[bank].header;
    *header = (Elf64_Shdr){
        .sh_name = header->sh_name, .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_offset = header->sh_offset};
    cg_draft_replace(draft, bank);
    cg_draft_add_symbol(draft, SASS_USER_BANK_NAME,
                        (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION), .st_shndx = (uint16_t)bank});
    return bank;
}

static void add_state(struct sass_editor *editor, const char *name)
{
    struct cg_elf_draft *draft = &editor->draft;
    size_t bank = editor->module->user_bank ? editor->module->user_bank : add_user_bank(draft);
    if (!bank)
        return;
    Elf64_Sym symbol = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                        .st_shndx = (uint16_t)bank,
                        .st_value = editor->module->shared.state,
                        .st_size = sizeof(struct cg_module_state)};
    Elf64_Shdr *header = &draft->sections.items[bank].header;
    header->sh_addralign = cg_max(header->sh_addralign, SASS_STATE_ALIGNMENT);
    struct cg_text *contents = cg_draft_edit(draft, bank);
    while (contents->length < symbol.st_value + symbol.st_size && !contents->failed)
        cg_write_number(contents, 0, 1);
    cg_draft_add_symbol(draft, name, symbol);
}

bool sass_finish_edits(struct sass_editor *editor, const char *state_name, struct cg_text *out)
{
    const struct cg_elf *elf = editor->draft.original;
    for (size_t i = 1; i < elf->section_count; i++) {
        struct cg_section section = cg_elf_section(elf, i);
        uint32_t symbol = section.header.sh_info & CG_TEXT_SYMBOL_MASK;
        /* A kernel that has no checks itself may call a function that does. */
        if (sass_is_code(&section) && editor->module->shared.calls_linked_code &&
            !editor->functions[symbol].registers) {
            uint32_t count = (uint32_t)cg_max(editor->module->registers[symbol], SASS_WINDOW + SASS_HIDDEN_REGISTERS);
            editor->functions[symbol].registers = count;
            if (section.header.sh_info >> CG_TEXT_REGISTERS_SHIFT)
                editor->draft.sections.items[i].header.sh_info = symbol | count << CG_TEXT_REGISTERS_SHIFT;
        }
    }
    for (size_t i = 1; i < elf->section_count; i++) {
        Elf64_Shdr header = cg_elf_section(elf, i).header;
        if (header.sh_type == CG_SHT_ATTRIBUTES && !header.sh_info)
            write_module_attributes(editor, i);
        else if (header.sh_type == CG_SHT_CALL_GRAPH)
            write_call_graph(editor, i);
    }
    add_state(editor, state_name);
    return cg_draft_write(&editor->draft, out);
}
