/* Finds a cubin's kernels and variables, and describes them as the PTX interpreter does its own. */
#include "tests/standin/sass/warp.h"

#include <string.h>

#define SYMBOL_IS_KERNEL 0x10
#define FORMAT_WITH_SIZE 4
#define UNKNOWN_STACK UINT32_MAX
#define STACK_POINTER 1
#define DEFAULT_STACK 1024U
#define REGISTER_FILE 65536U

enum attribute {
    MOST_THREADS = 0x05,
    PARAMETER_BANK = 0x0a,
    FRAME_SIZE = 0x11,
    STACK_SIZE = 0x12,
    PARAMETER = 0x17,
    PARAMETERS_SIZE = 0x19,
    EXITS = 0x1c,
    REGISTER_COUNT = 0x2f,
    LARGE_PARAMETER = 0x45,
};

struct record {
    uint8_t format, attribute;
    uint16_t value; /* or the size of the words */
    uint32_t words[];
};

static void *allocate(struct program *program, size_t size)
{
    void *bytes = new_bytes(size);
    MUST(cg_vector_push(&program->allocations, bytes));
    return bytes;
}

static size_t record_size(const struct record *record)
{
    return sizeof *record + (record->format == FORMAT_WITH_SIZE ? record->value : 0);
}

static bool check_records(const struct cubin *cubin, const Elf64_Shdr *section, const char *name)
{
    EXPECT(section && section->sh_type == SHT_LOPROC && (section->sh_offset | section->sh_size) % 4 == 0, name,
           "has no attributes");
    for (size_t at = 0; at < section->sh_size;) {
        const struct record *record = (const struct record *)(cubin->bytes + section->sh_offset + at);
        at += record_size(record);
        EXPECT(record->format - 1U < FORMAT_WITH_SIZE && at % 4 == 0 && at <= section->sh_size, name,
               "has a malformed attribute");
    }
    return true;
}

/* The next with this attribute and at least so many words, or NULL. */
static const struct record *find_record(const struct cubin *cubin, const Elf64_Shdr *section,
                                        const struct record *after, enum attribute attribute, size_t words)
{
    const uint8_t *start = cubin->bytes + section->sh_offset;
    for (const uint8_t *at = after ? (const uint8_t *)after + record_size(after) : start;
         at < start + section->sh_size;) {
        const struct record *record = (const struct record *)at;
        if (record->attribute == attribute && record_size(record) > words * sizeof(uint32_t))
            return record;
        at += record_size(record);
    }
    return NULL;
}

/* False unless .nv.info has exactly one. */
static bool value_for(const struct cubin *cubin, const Elf64_Sym *function, enum attribute attribute, uint32_t *value)
{
    const Elf64_Shdr *info = cubin_section(cubin, ".nv.info", "");
    unsigned found = 0;
    for (const struct record *record = NULL; (record = find_record(cubin, info, record, attribute, 2));) {
        if (record->words[0] == function - cubin->symbols) {
            *value = record->words[1];
            found++;
        }
    }
    return found == 1;
}

static bool load_parameters(struct program *program, struct function *kernel, const Elf64_Shdr *info)
{
    const struct cubin *cubin = program->cubin;
    const char *name = kernel->symbol->name;
    const Elf64_Shdr *bank = kernel->routine->banks[0];
    const struct record *size = find_record(cubin, info, NULL, PARAMETERS_SIZE, 0);
    const struct record *place = find_record(cubin, info, NULL, PARAMETER_BANK, 2);
    kernel->argument_size = size ? size->value : 0;
    EXPECT(bank && bank->sh_size == FIRST_PARAMETER + kernel->argument_size, name,
           "has a bank 0 of another size than attribute 0x19 gives");
    EXPECT(place ? place->words[1] == (kernel->argument_size << 16 | FIRST_PARAMETER) : !kernel->argument_size, name,
           "has attributes 0x0a and 0x19 that disagree");
    EXPECT(!place || (place->words[0] < cubin->symbol_count &&
                      ELF64_ST_TYPE(cubin->symbols[place->words[0]].st_info) == STT_SECTION &&
                      &cubin->sections[cubin->symbols[place->words[0]].st_shndx] == bank),
           name, "has an attribute 0x0a that doesn't name its bank 0");
    enum attribute form = find_record(cubin, info, NULL, LARGE_PARAMETER, 3) ? LARGE_PARAMETER : PARAMETER;
    for (const struct record *record = NULL; (record = find_record(cubin, info, record, form, 3));)
        MUST(cg_vector_push(&kernel->parameters, allocate(program, sizeof(struct symbol))));
    for (const struct record *record = NULL; (record = find_record(cubin, info, record, form, 3));) {
        uint16_t ordinal = (uint16_t)record->words[1];
        EXPECT(ordinal < kernel->parameters.count, name, "has a gap in its parameters");
        kernel->parameters.items[ordinal]->place = record->words[1] >> 16;
        kernel->parameters.items[ordinal]->size =
            form == PARAMETER ? record->words[2] >> 18 : record->words[2] & 0xffff;
    }
    uint64_t end = 0;
    CG_VECTOR_EACH (parameter, &kernel->parameters) {
        EXPECT((*parameter)->size && (*parameter)->place >= end, name, "has parameters that overlap or are missing");
        end = (*parameter)->place + (*parameter)->size;
    }
    return cubin_holds(end == kernel->argument_size, name, "has parameters that don't end where attribute 0x19 says");
}

/*
 * No attribute tells of alloca or recursion. But the first rounds the stack pointer, and a cycle of calls needs one
 * through a register, or one back to a function's start.
 */
static bool stack_may_grow(const struct cubin *cubin, const Elf64_Shdr *text)
{
    for (uint64_t at = 0; at < text->sh_size; at += INSTRUCTION_SIZE) {
        struct operation operation = {.word = word_at(cubin->bytes + text->sh_offset + at)};
        if (field(&operation, 0, 12) == OPCODE_CALL_BY_REGISTER ||
            (field(&operation, 0, 9) == OPCODE_LOP3 && field(&operation, 16, 8) == STACK_POINTER))
            return true;
        if (field(&operation, 0, 12) != OPCODE_CALL || branch_offset(&operation) >= 0)
            continue;
        uint64_t target = at + INSTRUCTION_SIZE + branch_offset(&operation);
        for (; target < at; target += INSTRUCTION_SIZE)
            if (field(&(struct operation){.word = word_at(cubin->bytes + text->sh_offset + target)}, 16, 16) ==
                STACK_POINTER * 0x101)
                return true;
    }
    return false;
}

static bool load_resources(const struct cubin *cubin, const Elf64_Sym *symbol, struct function *kernel,
                           const Elf64_Shdr *info)
{
    struct routine *routine = kernel->routine;
    const char *name = kernel->symbol->name;
    EXPECT(value_for(cubin, symbol, REGISTER_COUNT, &routine->registers) &&
               value_for(cubin, symbol, FRAME_SIZE, &kernel->frame_size) &&
               value_for(cubin, symbol, STACK_SIZE, &routine->stack_size),
           name, "needs one each of attributes 0x2f, 0x11 and 0x12");
    uint32_t repeated_count = routine->text->sh_info >> 24;
    EXPECT(routine->registers - 1 < RZ && (!repeated_count || repeated_count == routine->registers), name,
           "has a bad register count, or two that differ");
    EXPECT(routine->stack_size >= kernel->frame_size, name, "has a stack smaller than its frame");
    if (routine->stack_size == UNKNOWN_STACK)
        routine->stack_size = kernel->frame_size + DEFAULT_STACK;
    else if (stack_may_grow(cubin, routine->text))
        routine->stack_size += DEFAULT_STACK;

    const Elf64_Shdr *shared = cubin_section(cubin, ".nv.shared.", name);
    routine->shared_size = shared && shared->sh_size > RESERVED_SHARED ? shared->sh_size - RESERVED_SHARED : 0;
    /* A warp takes registers in eights, from one quarter of the file. */
    kernel->most_threads = cg_min(1024, REGISTER_FILE / 4 / LANES / cg_round_up(routine->registers, 8) * 4 * LANES);
    const struct record *most = find_record(cubin, info, NULL, MOST_THREADS, 3);
    if (most)
        kernel->most_threads = cg_min(kernel->most_threads, most->words[0] * most->words[1] * most->words[2]);

    const struct record *exits = find_record(cubin, info, NULL, EXITS, 1);
    for (size_t i = 0; exits && i < exits->value / sizeof(uint32_t); i++)
        EXPECT(exits->words[i] % INSTRUCTION_SIZE == 0 && exits->words[i] < routine->text->sh_size &&
                   (word_at(cubin->bytes + routine->text->sh_offset + exits->words[i]) & 0xfff) == OPCODE_EXIT,
               name, "lists an exit that isn't one");
    return true;
}

static bool load_kernel(struct program *program, const Elf64_Sym *symbol, struct symbol *loaded)
{
    const struct cubin *cubin = program->cubin;
    const char *name = loaded->name;
    struct function *kernel = loaded->function = allocate(program, sizeof *kernel);
    MUST(cg_vector_push(&program->functions, kernel));
    *kernel = (struct function){loaded, .is_kernel = true, .routine = allocate(program, sizeof *kernel->routine)};
    *kernel->routine = (struct routine){.text = cubin_section(cubin, ".text.", name),
                                        .banks = {[0] = cubin_section(cubin, ".nv.constant0.", name),
                                                  [2] = cubin_section(cubin, ".nv.constant2.", name),
                                                  [4] = cubin_section(cubin, ".nv.constant4", "")}};
    const Elf64_Shdr *text = &cubin->sections[symbol->st_shndx], *info = cubin_section(cubin, ".nv.info.", name);
    EXPECT(kernel->routine->text == text && symbol->st_value == 0 && symbol->st_size == text->sh_size, name,
           "doesn't span its own section");
    return check_records(cubin, cubin_section(cubin, ".nv.info", ""), ".nv.info") && check_records(cubin, info, name) &&
           load_parameters(program, kernel, info) && load_resources(cubin, symbol, kernel, info);
}

static bool load_symbols(struct program *program)
{
    const struct cubin *cubin = program->cubin;
    const Elf64_Shdr *values = cubin_section(cubin, ".nv.global.init", "");
    const Elf64_Shdr *zeros = cubin_section(cubin, ".nv.global", "");
    const Elf64_Shdr *constants = cubin_section(cubin, ".nv.constant3", "");
    program->global_size = zeros ? cubin_global_place(cubin, zeros) + zeros->sh_size : values ? values->sh_size : 0;
    program->constant_size = constants ? constants->sh_size : 0;
    EXPECT(program->constant_size <= CONSTANT_BANK_SIZE, ".nv.constant3", "is larger than a bank");
    for (const Elf64_Sym *symbol = cubin->symbols; symbol < cubin->symbols + cubin->symbol_count; symbol++) {
        const Elf64_Shdr *section = &cubin->sections[symbol->st_shndx];
        const char *name = cubin->symbol_names + symbol->st_name;
        bool is_kernel = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_other & SYMBOL_IS_KERNEL;
        bool is_variable = ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT &&
                           (section == values || section == zeros || section == constants);
        if (!symbol->st_shndx || !(is_kernel || is_variable))
            continue;
        EXPECT(ELF64_ST_BIND(symbol->st_info) == STB_LOCAL || !program_find(program, name), name, "is defined twice");
        struct symbol *loaded = allocate(program, sizeof *loaded);
        *loaded =
            (struct symbol){name, is_kernel ? SYMBOL_FUNCTION : SYMBOL_VARIABLE, .defined = true,
                            .place = cubin_global_place(cubin, section) + symbol->st_value, .size = symbol->st_size};
        MUST(cg_vector_push(&program->symbols, loaded));
        if (is_variable)
            loaded->space = section == constants ? SPACE_CONST : SPACE_GLOBAL;
        else if (!load_kernel(program, symbol, loaded))
            return false;
    }
    return true;
}

CUresult cubin_load(struct program **program, void *bytes, size_t size)
{
    *program = new_bytes(sizeof **program);
    MUST(cg_vector_push(&(*program)->allocations, bytes));
    struct cubin *cubin = allocate(*program, sizeof *cubin);
    *cubin = (struct cubin){.bytes = bytes, .size = size};
    (*program)->cubin = cubin;
    if (cubin_open(cubin) && load_symbols(*program))
        return CUDA_SUCCESS;
    program_free(*program);
    return CUDA_ERROR_INVALID_IMAGE;
}
