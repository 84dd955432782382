#include "libguard/image/cubin.h"

#include "libguard/image/attributes.h"

#include <string.h>

#define WARP_SIZE 32U
#define BLOCK_LIMIT 1024U
#define REGISTER_LIMIT 255U
/* A multiprocessor has four register files, which hand out registers eight a thread at a time. */
#define REGISTER_FILES 4U
#define REGISTERS_IN_FILE 16384U
#define REGISTER_STEP 8U

/* The description of a tkinfo note is six 32-bit words, then strings that the last five words index. */
enum { TOOL_NAME_AT = 8, TOOL_OPTIONS_AT = 20, TOOL_STRINGS_AT = 24 };

static struct cg_bytes next_note(struct cg_reader *notes)
{
    uint64_t name_size = cg_read_number(notes, 4);
    uint64_t description_size = cg_read_number(notes, 4);
    cg_read_bytes(notes, 4 + cg_round_up(name_size, 4));
    return cg_read_bytes(notes, cg_round_up(description_size, 4));
}

bool cg_cubin_open(struct cg_cubin *cubin, struct cg_bytes bytes)
{
    if (!cg_elf_open(&cubin->elf, bytes) || cubin->elf.header.e_machine != EM_CUDA)
        return false;
    uint32_t flags = cubin->elf.header.e_flags;
    if (cubin->elf.header.e_ident[EI_ABIVERSION] < CG_FIRST_ABI_WITH_NOTES) {
        cubin->arch = flags & 0xff;
        cubin->source_arch = flags >> 16 & 0xff;
        return true;
    }
    struct cg_reader notes = {.bytes = cg_elf_find_section(&cubin->elf, ".note.nv.cuinfo").bytes};
    if (!notes.bytes.data)
        notes.bytes = cg_elf_find_section(&cubin->elf, ".note.nv.cuver").bytes;
    cubin->arch = flags >> 8 & 0xff;
    cubin->source_arch = (unsigned)cg_bytes_number(next_note(&notes), 2, 2);
    return true;
}

bool cg_cubin_defines(const struct cg_cubin *cubin, const char *name)
{
    for (size_t i = 0; i < cubin->elf.symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(&cubin->elf, i);
        if (symbol.entry.st_shndx != SHN_UNDEF && strcmp(symbol.name, name) == 0)
            return true;
    }
    return false;
}

static struct cg_bytes tool_string(struct cg_bytes description, size_t index_at)
{
    return cg_bytes_before_nul(cg_bytes_from(description, TOOL_STRINGS_AT + cg_bytes_number(description, index_at, 4)));
}

void cg_cubin_options(const struct cg_cubin *cubin, size_t nth, struct cg_ptxas_options *options)
{
    struct cg_bytes chosen = {0};
    struct cg_reader notes = {.bytes = cg_elf_find_section(&cubin->elf, ".note.nv.tkinfo").bytes};
    while (cg_reader_has_more(&notes)) {
        struct cg_bytes description = next_note(&notes);
        if (!cg_bytes_start_with(tool_string(description, TOOL_NAME_AT), "ptxas"))
            continue;
        struct cg_bytes line = tool_string(description, TOOL_OPTIONS_AT);
        struct cg_ptxas_options these = {0};
        cg_ptxas_options_add(&these, line);
        bool has_lines = cg_ptxas_option(&these, "generate-line-info") || cg_ptxas_option(&these, "device-debug");
        if (!chosen.data || (has_lines && nth == 0))
            chosen = line;
        if (has_lines && nth-- == 0)
            break;
    }
    cg_ptxas_options_add(options, chosen);
    /* Older cubins have no such note, but two options show in the file itself. */
    if (cg_elf_find_section(&cubin->elf, ".nv_debug_info_reg_sass").bytes.data)
        cg_ptxas_options_add_flag(options, "device-debug");
    if (cubin->elf.header.e_type == ET_REL)
        cg_ptxas_options_add_flag(options, "compile-only");
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct cg_cubin_name *)a)->name, ((const struct cg_cubin_name *)b)->name);
}

struct cg_cubin_name *cg_cubin_find_name(const cg_cubin_names *names, const char *name)
{
    struct cg_cubin_name key = {.name = name};
    return names->count ? bsearch(&key, names->items, names->count, sizeof key, compare_names) : NULL;
}

/* In a damaged file, names and sections may overlap, which would make reading them quadratic. A sound file's bytes are
 * read a few times at most, so reading stops after a few times the file's size. */
struct name_reader {
    const struct cg_elf *elf;
    cg_cubin_names *names;
    size_t budget;
};

static bool spend(struct name_reader *reader, size_t bytes)
{
    reader->budget -= cg_min(reader->budget, bytes + 1);
    return reader->budget > 0;
}

static struct cg_cubin_name *look_up(struct name_reader *reader, const char *name)
{
    return spend(reader, strnlen(name, reader->budget)) ? cg_cubin_find_name(reader->names, name) : NULL;
}

static bool collect_symbols(struct name_reader *reader)
{
    for (size_t i = 0; i < reader->elf->symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(reader->elf, i);
        unsigned type = ELF64_ST_TYPE(symbol.entry.st_info);
        bool is_variable = type == STT_OBJECT && ELF64_ST_BIND(symbol.entry.st_info) == STB_GLOBAL;
        if (symbol.entry.st_shndx == SHN_UNDEF || !(type == STT_FUNC || is_variable))
            continue;
        struct cg_cubin_name name = {.name = symbol.name, .kind = CG_NAME_VARIABLE};
        if (type == STT_FUNC)
            name.kind = symbol.entry.st_other & CG_SYMBOL_IS_KERNEL ? CG_NAME_KERNEL : CG_NAME_FUNCTION;
        if (spend(reader, strnlen(symbol.name, reader->budget)) && !cg_vector_push(reader->names, name))
            return false;
    }
    if (reader->names->count > 0)
        qsort(reader->names->items, reader->names->count, sizeof *reader->names->items, compare_names);
    return true;
}

static void read_function_attribute(struct name_reader *reader, const struct cg_attribute *attribute)
{
    struct cg_cubin_name *owner = look_up(reader, cg_elf_symbol(reader->elf, cg_attribute_word(attribute, 0)).name);
    uint32_t number = cg_attribute_word(attribute, 1);
    if (owner && attribute->kind == CG_ATTRIBUTE_REGISTERS)
        owner->registers = (unsigned)cg_min(number, REGISTER_LIMIT);
    else if (owner && attribute->kind != CG_ATTRIBUTE_MOST_STACK)
        *(attribute->kind == CG_ATTRIBUTE_FRAME_SIZE ? &owner->frame_size : &owner->stack_size) = number;
}

/* `kernel` is the one that the section is about, or NULL for the section about the whole module. */
static void read_attributes(struct name_reader *reader, struct cg_bytes section, struct cg_cubin_name *kernel)
{
    struct cg_reader records = {.bytes = section};
    for (struct cg_attribute attribute; cg_attribute_next(&records, &attribute) && spend(reader, 4);) {
        if (cg_attribute_is_of_function(&attribute)) {
            read_function_attribute(reader, &attribute);
        } else if (kernel &&
                   (attribute.kind == CG_ATTRIBUTE_MAX_THREADS || attribute.kind == CG_ATTRIBUTE_REQUIRED_THREADS)) {
            uint64_t threads = (uint64_t)cg_attribute_word(&attribute, 0) * cg_attribute_word(&attribute, 1) *
                               cg_attribute_word(&attribute, 2);
            kernel->declared_threads = (unsigned)cg_min(threads, BLOCK_LIMIT);
        }
    }
}

static struct cg_cubin_name *owner_of(struct name_reader *reader, const struct cg_section *section, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(section->name, prefix, length) == 0 ? look_up(reader, section->name + length) : NULL;
}

bool cg_cubin_read_names(struct cg_bytes bytes, cg_cubin_names *names)
{
    struct cg_cubin cubin;
    if (!cg_cubin_open(&cubin, bytes))
        return true;
    struct name_reader reader = {&cubin.elf, names, 8 * bytes.size};
    if (!collect_symbols(&reader))
        return false;
    for (size_t i = 0; i < cubin.elf.section_count; i++) {
        struct cg_section section = cg_elf_section(&cubin.elf, i);
        struct cg_cubin_name *kernel = owner_of(&reader, &section, ".nv.info.");
        if (kernel || strcmp(section.name, ".nv.info") == 0)
            read_attributes(&reader, section.bytes, kernel);
        else if ((kernel = owner_of(&reader, &section, ".nv.shared.")))
            kernel->shared_size = section.header.sh_size;
    }
    return true;
}

unsigned cg_max_threads(const struct cg_cubin_name *kernel)
{
    uint64_t warp_registers = cg_round_up(cg_max(kernel->registers, 1), REGISTER_STEP) * WARP_SIZE;
    uint64_t threads = REGISTERS_IN_FILE / warp_registers * REGISTER_FILES * WARP_SIZE;
    return (unsigned)cg_min(threads, kernel->declared_threads ? kernel->declared_threads : BLOCK_LIMIT);
}

unsigned cg_max_registers(unsigned threads)
{
    uint64_t threads_in_file = cg_round_up(cg_max(threads, 1), REGISTER_FILES * WARP_SIZE) / REGISTER_FILES;
    return (unsigned)cg_min(cg_round_down(REGISTERS_IN_FILE / threads_in_file, REGISTER_STEP), REGISTER_LIMIT);
}
