#include "shim/import_slots.h"

#include "libguard/modules/loaded_file.h"
#include "libguard/support/vector.h"
#include "shim/lookup.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#endif

struct search {
    bool (*is_wanted)(const struct cg_linked_file *);
    CG_VECTOR(struct cg_linked_file) found;
};

static uintptr_t dynamic_value(const struct cg_linked_file *file, int64_t tag)
{
    for (const ElfW(Dyn) *entry = file->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has added the bias, unless the dynamic section is read-only. */
static const void *dynamic_table(const struct cg_linked_file *file, int64_t tag)
{
    uintptr_t address = dynamic_value(file, tag);
    return (const void *)(address && address < file->bias ? address + file->bias : address);
}

bool cg_linked_file_needs(const struct cg_linked_file *file, const char *prefix)
{
    const char *strings = dynamic_table(file, DT_STRTAB);
    for (const ElfW(Dyn) *entry = file->dynamic; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !strncmp(strings + entry->d_un.d_val, prefix, strlen(prefix)))
            return true;
    return false;
}

static int list_if_wanted(struct dl_phdr_info *loaded, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    struct cg_linked_file file = {.name = (char *)loaded->dlpi_name, .bias = loaded->dlpi_addr};
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr; segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++) {
        uintptr_t start = file.bias + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            file.dynamic = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            file.sealed_start = cg_round_down(start, (uint64_t)getpagesize());
            file.sealed_end = cg_round_down(start + segment->p_memsz, (uint64_t)getpagesize());
        }
    }
    file.name = file.dynamic && search->is_wanted(&file) ? strdup(file.name) : NULL;
    if (file.name && !cg_vector_push(&search->found, file))
        free(file.name);
    return 0;
}

void cg_linked_files_visit(bool (*is_wanted)(const struct cg_linked_file *),
                           void (*visit)(const struct cg_linked_file *))
{
    struct search search = {.is_wanted = is_wanted};
    dl_iterate_phdr(list_if_wanted, &search);
    CG_VECTOR_EACH (file, &search.found) {
        /* Opening it waits for a load that is under way, and keeps the file in place while we read it. */
        file->handle = dlopen(file->name[0] ? file->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *map = NULL;
        if (file->handle && dlinfo(file->handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_ld == file->dynamic)
            visit(file);
        if (file->handle)
            dlclose(file->handle);
        free(file->name);
        (void)dlerror();
    }
    cg_vector_free(&search.found);
}

/* Counts through the table for calls, and then through the other one. NULL past the end. */
static const ElfW(Rela) * relocation_at(const struct cg_linked_file *file, size_t index)
{
    static const int64_t tags[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (size_t table = 0; table < CG_COUNT(tags); table++) {
        const ElfW(Rela) *relocations = dynamic_table(file, tags[table][0]);
        size_t count = relocations ? dynamic_value(file, tags[table][1]) / sizeof *relocations : 0;
        if (index < count)
            return &relocations[index];
        index -= count;
    }
    return NULL;
}

bool cg_import_slot_next(const struct cg_linked_file *file, struct cg_import_slot *slot)
{
    const ElfW(Sym) *symbols = dynamic_table(file, DT_SYMTAB);
    for (const ElfW(Rela) * relocation; symbols && (relocation = relocation_at(file, slot->next++));) {
        if (!IS_IMPORT(ELF64_R_TYPE(relocation->r_info)))
            continue;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        slot->symbol = (const char *)dynamic_table(file, DT_STRTAB) + symbol->st_name;
        slot->is_defined_here = symbol->st_shndx != SHN_UNDEF;
        slot->address = (void **)(file->bias + relocation->r_offset);
        return true;
    }
    return false;
}

void *cg_import_slot_target(const struct cg_linked_file *file, const struct cg_import_slot *slot)
{
    /* A slot that hasn't been bound yet will get the first global definition, or else the file's own or its
     * dependency's. */
    void *found = cg_real_dlsym(RTLD_DEFAULT, slot->symbol), *now = *slot->address;
    found = found ? found : cg_real_dlsym(file->handle, slot->symbol);
    struct cg_loaded_file holder = cg_loaded_file_at(now);
    return now == found || (holder.path && holder.bias == file->bias) ? found : NULL;
}

bool cg_import_slot_write(const struct cg_linked_file *file, const struct cg_import_slot *slot, void *function)
{
    uintptr_t address = (uintptr_t)slot->address;
    bool is_sealed = address >= file->sealed_start && address < file->sealed_end;
    void *page = (void *)cg_round_down(address, (uint64_t)getpagesize());
    if (is_sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(slot->address, function, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(page, 1, PROT_READ);
    return true;
}

bool cg_redirect_own_calls(const struct cg_linked_file *library, const char *symbol, void *ours, void *real)
{
    void *own = cg_real_dlsym(library->handle, symbol);
    bool is_redirected = false;
    for (struct cg_import_slot slot = {0}; own && cg_import_slot_next(library, &slot);) {
        if (!slot.is_defined_here || strcmp(slot.symbol, symbol) != 0)
            continue;
        if (cg_import_slot_target(library, &slot) != own)
            return false;
        memcpy(real, &own, sizeof own);
        if (!dlopen(library->name, RTLD_LAZY | RTLD_NOLOAD) || !cg_import_slot_write(library, &slot, ours))
            return false;
        is_redirected = true;
    }
    return is_redirected;
}
