#include "libguard/image/line_table.h"

#include "libguard/support/map.h"

#include <stdio.h>

enum {
    OP_EXTENDED = 0,
    OP_COPY = 1,
    OP_ADVANCE_ADDRESS = 2,
    OP_ADVANCE_LINE = 3,
    OP_SET_FILE = 4,
    OP_ADD_CONSTANT = 8,
    OP_FIXED_ADVANCE = 9,
    OP_LAST_SPECIAL = 255,
};

enum { EXTENDED_END_SEQUENCE = 1, EXTENDED_SET_ADDRESS = 2, EXTENDED_INLINED_CALL = 0x90 };

/* One program, and the registers of the machine that runs it. */
struct program {
    struct cg_line_table *table;
    struct cg_bytes section;
    const struct cg_map *relocations;
    bool out_of_memory;

    unsigned address_step, line_range, first_special;
    int line_base;
    struct cg_bytes operand_counts;
    size_t first_file;

    uint64_t address, file, line, caller;
    size_t sequence_start;
};

/* Maps 1 + the offset of each address in the section to what a linker would add to it. */
static bool read_relocations(const struct cg_elf *elf, const char *section_name, struct cg_map *relocations)
{
    static const char *const prefixes[] = {".rel", ".rela"};
    for (size_t i = 0; i < CG_COUNT(prefixes); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", prefixes[i], section_name);
        struct cg_section section = cg_elf_find_section(elf, name);
        Elf64_Rela relocation;
        for (size_t index = 0; cg_elf_relocation(&section, index, &relocation); index++) {
            Elf64_Sym symbol = cg_elf_symbol(elf, ELF64_R_SYM(relocation.r_info)).entry;
            uint64_t base = ((uint64_t)symbol.st_shndx << 32) + symbol.st_value + (uint64_t)relocation.r_addend;
            if (base && relocation.r_offset < UINT32_MAX &&
                !cg_map_put(relocations, relocation.r_offset + 1, (void *)base))
                return false;
        }
    }
    return true;
}

static void read_files(struct program *program, struct cg_reader *header)
{
    CG_VECTOR(const char *) folders = {0};
    for (const char *folder; *(folder = cg_read_string(header));)
        program->out_of_memory |= !cg_vector_push(&folders, folder);

    for (const char *name; *(name = cg_read_string(header));) {
        uint64_t folder = cg_read_uleb128(header) - 1;
        cg_read_uleb128(header); /* the file's time */
        cg_read_uleb128(header); /* and its size */
        struct cg_line_file file = {folder < folders.count && *name != '/' ? folders.items[folder] : "", name, 0, 0};
        program->out_of_memory |= !cg_vector_push(&program->table->files, file);
    }
    cg_vector_free(&folders);
}

static bool read_header(struct program *program, struct cg_reader *unit)
{
    uint64_t version = cg_read_number(unit, 2);
    struct cg_reader header = {.bytes = cg_read_bytes(unit, cg_read_number(unit, 4))};
    if (version < 2 || version > 4)
        return false;
    program->address_step = (unsigned)cg_read_number(&header, 1);
    cg_read_bytes(&header, version == 4 ? 2 : 1); /* operations an instruction, and the default of is_stmt */
    program->line_base = (int)(cg_read_number(&header, 1) ^ 0x80) - 0x80;
    program->line_range = (unsigned)cg_read_number(&header, 1);
    program->first_special = (unsigned)cg_read_number(&header, 1);
    program->operand_counts = cg_read_bytes(&header, (uint64_t)program->first_special - 1);
    read_files(program, &header);
    return !header.failed && program->line_range > 0;
}

static void start_sequence(struct program *program)
{
    program->address = program->caller = 0;
    program->file = program->line = 1;
    program->sequence_start = program->table->rows.count;
}

static void add_row(struct program *program)
{
    struct cg_line_table *table = program->table;
    struct cg_line_row row = {program->address, CG_NO_FILE, (uint32_t)program->line, 0};
    if (program->file - 1 < table->files.count - program->first_file)
        row.file = (uint32_t)(program->first_file + program->file - 1);
    if (program->caller - 1 < table->rows.count - program->sequence_start)
        row.caller = (uint32_t)(program->sequence_start + program->caller);
    program->out_of_memory |= !cg_vector_push(&table->rows, row);
}

static void run_extended(struct program *program, struct cg_bytes instruction)
{
    struct cg_reader operands = {.bytes = instruction};
    switch (cg_read_number(&operands, 1)) {
    case EXTENDED_END_SEQUENCE:
        program->line = 0;
        add_row(program);
        start_sequence(program);
        break;
    case EXTENDED_SET_ADDRESS: {
        uint64_t operand_at = (uint64_t)(instruction.data + 1 - program->section.data);
        program->address = cg_read_number(&operands, 8) + (uint64_t)cg_map_get(program->relocations, operand_at + 1);
        break;
    }
    case EXTENDED_INLINED_CALL:
        program->caller = cg_read_uleb128(&operands); /* a row of this sequence, counted from 1 */
        break;
    default:
        break;
    }
}

static void advance_as_special(struct program *program, unsigned opcode)
{
    program->address += (uint64_t)((opcode - program->first_special) / program->line_range) * program->address_step;
}

static void run_instruction(struct program *program, struct cg_reader *code)
{
    unsigned opcode = (unsigned)cg_read_number(code, 1);
    if (opcode >= program->first_special) {
        advance_as_special(program, opcode);
        program->line +=
            (uint64_t)(program->line_base + (int)((opcode - program->first_special) % program->line_range));
        add_row(program);
        return;
    }
    switch (opcode) {
    case OP_EXTENDED:
        run_extended(program, cg_read_bytes(code, cg_read_uleb128(code)));
        break;
    case OP_COPY:
        add_row(program);
        break;
    case OP_ADVANCE_ADDRESS:
        program->address += cg_read_uleb128(code) * program->address_step;
        break;
    case OP_ADVANCE_LINE:
        program->line += (uint64_t)cg_read_sleb128(code);
        break;
    case OP_SET_FILE:
        program->file = cg_read_uleb128(code);
        break;
    case OP_ADD_CONSTANT:
        advance_as_special(program, OP_LAST_SPECIAL);
        break;
    case OP_FIXED_ADVANCE:
        program->address += cg_read_number(code, 2);
        break;
    default:
        for (uint64_t left = cg_bytes_number(program->operand_counts, opcode - 1, 1); left > 0; left--)
            cg_read_uleb128(code);
    }
}

static void run_program(struct program *program, struct cg_bytes bytes)
{
    struct cg_line_table *table = program->table;
    struct cg_reader unit = {.bytes = bytes};
    size_t first_row = table->rows.count;
    program->first_file = table->files.count;
    if (!read_header(program, &unit))
        return;
    start_sequence(program);
    while (cg_reader_has_more(&unit) && !program->out_of_memory)
        run_instruction(program, &unit);
    for (size_t i = program->first_file; i < table->files.count; i++) {
        table->files.items[i].first_row = first_row;
        table->files.items[i].end_row = table->rows.count;
    }
}

bool cg_line_table_read(struct cg_line_table *table, const struct cg_elf *elf, const char *section_name)
{
    struct cg_map relocations = {0};
    struct program program = {
        .table = table, .section = cg_elf_find_section(elf, section_name).bytes, .relocations = &relocations};
    program.out_of_memory = !read_relocations(elf, section_name, &relocations);
    struct cg_reader units = {.bytes = program.section};
    while (cg_reader_has_more(&units) && !program.out_of_memory)
        run_program(&program, cg_read_bytes(&units, cg_read_number(&units, 4)));
    cg_map_free(&relocations);
    return !program.out_of_memory;
}

void cg_line_table_free(struct cg_line_table *table)
{
    cg_vector_free(&table->rows);
    cg_vector_free(&table->files);
}
