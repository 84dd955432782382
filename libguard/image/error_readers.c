#include "libguard/image/error_readers.h"

#include "libguard/support/vector.h"

#include <fnmatch.h>
#include <string.h>

#define READERS "cuda@(GetLastError|PeekAtLastError|Launch?(Cooperative)Kernel*)"
/* From CUDA 13 on, <<< >>> calls this. Before, it calls cudaLaunchKernel, and can't be told from a reader. */
#define CHEVRON_LAUNCH "__cudaLaunchKernel"
#define INNER_PREFIX "libcudart_static_" /* of the static runtime's functions that aren't public */
#define FIRST_PUBLIC_FUNCTION "cudaGetExportTable"
#define MAX_READERS 32U

typedef CG_VECTOR(Elf64_Sym) functions;

struct readers {
    uint64_t addresses[MAX_READERS], lowest, highest;
    size_t count;
};

static bool is_reader(const char *name)
{
    return cg_starts_with(name, "cuda") && fnmatch(READERS, name, FNM_EXTMATCH) == 0;
}

static bool is_function(struct cg_symbol symbol)
{
    return ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC && symbol.entry.st_shndx != SHN_UNDEF;
}

struct cg_runtime_symbols cg_runtime_symbols_of(const struct cg_elf *file)
{
    struct cg_runtime_symbols found = {0};
    struct cg_bytes table = cg_elf_find_section(file, ".dynsym").bytes,
                    names = cg_elf_find_section(file, ".dynstr").bytes;
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= table.size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, table.data + at, sizeof symbol);
        const char *name = cg_read_string(&(struct cg_reader){.bytes = cg_bytes_from(names, symbol.st_name)});
        bool is_import = symbol.st_shndx == SHN_UNDEF;
        found.imports_chevron_launch |= is_import && cg_starts_with(name, CHEVRON_LAUNCH);
        *(is_import ? &found.imports_reader : &found.exports_reader) |= is_reader(name);
    }
    return found;
}

static bool has(const struct readers *readers, uint64_t address)
{
    for (size_t i = 0; address >= readers->lowest && address <= readers->highest && i < readers->count; i++)
        if (readers->addresses[i] == address)
            return true;
    return false;
}

/* On x86-64, code names a function by 32 bits that count from their own end, or from zero in a file that isn't
 * position-independent. Trying every byte needs no decoder, and a chance match only withholds a warning. */
static bool bytes_use(const struct cg_elf *file, struct cg_bytes code, uint64_t address, const struct readers *readers)
{
    for (size_t at = 0; at + sizeof(int32_t) <= code.size; at++) {
        int32_t word;
        memcpy(&word, code.data + at, sizeof word);
        if (has(readers, address + at + sizeof word + (uint64_t)word) ||
            (file->header.e_type == ET_EXEC && has(readers, (uint32_t)word)))
            return true;
    }
    return false;
}

/* Looks at all the code between `start` and `end`, whether or not it has symbols. */
static bool code_uses(const struct cg_elf *file, uint64_t start, uint64_t end, const struct readers *readers)
{
    for (size_t i = 0; start < end && i < file->section_count; i++) {
        struct cg_section section = cg_elf_section(file, i);
        uint64_t base = section.header.sh_addr, from = cg_max(start, base), to = cg_min(end, base + section.bytes.size);
        if ((section.header.sh_flags & SHF_EXECINSTR) && from < to &&
            bytes_use(file, cg_bytes_slice(section.bytes, from - base, to - from), from, readers))
            return true;
    }
    return false;
}

/* A pointer to a function lies among the variables, or in the relocation that puts it there. */
static bool data_uses(const struct cg_elf *file, const struct readers *readers)
{
    for (size_t i = 0; i < file->section_count; i++) {
        struct cg_section section = cg_elf_section(file, i);
        if (fnmatch(".@(data*|got|rodata|rela.dyn)", section.name, FNM_EXTMATCH) != 0)
            continue;
        for (size_t at = 0; at + sizeof(uint64_t) <= section.bytes.size; at += sizeof(uint64_t))
            if (has(readers, cg_bytes_number(section.bytes, at, sizeof(uint64_t))))
                return true;
    }
    return false;
}

static int by_address(const void *left, const void *right)
{
    const Elf64_Sym *a = left, *b = right;
    return (a->st_value > b->st_value) - (a->st_value < b->st_value);
}

/* Users name functions of their own cudaCheck and the like. Theirs lie before the runtime's first public function, or
 * after its last inner one. False when out of memory. */
static bool list_runtime(const struct cg_elf *file, functions *runtime)
{
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < file->symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(file, i);
        if (is_function(symbol) && strcmp(symbol.name, FIRST_PUBLIC_FUNCTION) == 0)
            first = symbol.entry.st_value;
        if (is_function(symbol) && cg_starts_with(symbol.name, INNER_PREFIX))
            last = cg_max(last, symbol.entry.st_value);
    }
    for (size_t i = 0; i < file->symbol_count; i++) {
        struct cg_symbol symbol = cg_elf_symbol(file, i);
        bool is_public = cg_starts_with(symbol.name + strspn(symbol.name, "_"), "cuda") &&
                         symbol.entry.st_value >= first && symbol.entry.st_value < last;
        if (is_function(symbol) && (is_public || cg_starts_with(symbol.name, INNER_PREFIX)) &&
            !cg_vector_push(runtime, symbol.entry))
            return false;
    }
    if (runtime->count)
        qsort(runtime->items, runtime->count, sizeof *runtime->items, by_address);
    return true;
}

/* False if there are none, or too many to keep. */
static bool list_readers(const struct cg_elf *file, struct readers *readers)
{
    *readers = (struct readers){.lowest = UINT64_MAX};
    for (size_t i = 0; i < file->symbol_count && readers->count < MAX_READERS; i++) {
        struct cg_symbol symbol = cg_elf_symbol(file, i);
        if (!is_function(symbol) || !is_reader(symbol.name))
            continue;
        readers->addresses[readers->count++] = symbol.entry.st_value;
        readers->lowest = cg_min(readers->lowest, symbol.entry.st_value);
        readers->highest = cg_max(readers->highest, symbol.entry.st_value);
    }
    return readers->count && readers->count < MAX_READERS;
}

static bool is_unread(const struct cg_elf *file, const functions *runtime)
{
    struct readers readers;
    if (!list_readers(file, &readers) || cg_runtime_symbols_of(file).exports_reader || data_uses(file, &readers))
        return false;
    uint64_t start = 0;
    CG_VECTOR_EACH (function, runtime) {
        if (code_uses(file, start, function->st_value, &readers))
            return false;
        start = cg_max(start, function->st_value + function->st_size);
    }
    return !code_uses(file, start, UINT64_MAX, &readers);
}

bool cg_is_in_unread_runtime(const struct cg_elf *file, uint64_t address)
{
    functions runtime = {0};
    bool is_inside = false;
    if (file->header.e_machine == EM_X86_64 && list_runtime(file, &runtime))
        CG_VECTOR_EACH (function, &runtime)
            is_inside |= address - function->st_value < function->st_size;
    bool answer = is_inside && is_unread(file, &runtime);
    cg_vector_free(&runtime);
    return answer;
}
