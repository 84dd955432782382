#include "shim/libraries/imports.h"

#include "libguard/modules/loaded_file.h"
#include "libguard/support/vector.h"
#include "shim/hook_table.h"
#include "shim/libraries/routes.h"
#include "shim/lookup.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#endif

struct file {
    char *name; /* empty for the program */
    uintptr_t bias;
    uintptr_t sealed_start, sealed_end; /* the pages that the loader has made read-only */
    const ElfW(Dyn) * dynamic;
    void *handle;
};

typedef CG_VECTOR(struct file) files;

static uintptr_t dynamic_value(const struct file *file, int64_t tag)
{
    for (const ElfW(Dyn) *entry = file->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has added the bias, unless the dynamic section is read-only. */
static const void *dynamic_table(const struct file *file, int64_t tag)
{
    uintptr_t address = dynamic_value(file, tag);
    return (const void *)(address && address < file->bias ? address + file->bias : address);
}

static bool needs_nccl(const struct file *file)
{
    const char *strings = dynamic_table(file, DT_STRTAB);
    for (const ElfW(Dyn) *entry = file->dynamic; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !strncmp(strings + entry->d_un.d_val, "libnccl", strlen("libnccl")))
            return true;
    return false;
}

static int list_user(struct dl_phdr_info *loaded, size_t size, void *list)
{
    (void)size;
    struct file file = {.bias = loaded->dlpi_addr};
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr; segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++) {
        uintptr_t start = file.bias + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            file.dynamic = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            file.sealed_start = cg_round_down(start, (uint64_t)getpagesize());
            file.sealed_end = cg_round_down(start + segment->p_memsz, (uint64_t)getpagesize());
        }
    }
    file.name = file.dynamic && needs_nccl(&file) ? strdup(loaded->dlpi_name) : NULL;
    if (file.name && !cg_vector_push((files *)list, file))
        free(file.name);
    return 0;
}

static void redirect(const struct file *file, void **slot, struct cg_library_function *function)
{
    /* A slot that hasn't been bound yet will get the first global definition, or else the file's own dependency's. */
    void *found = cg_real_dlsym(RTLD_DEFAULT, function->symbol);
    found = found ? found : cg_real_dlsym(file->handle, function->symbol);
    bool is_unbound = *slot && !cg_is_vendor_code(*slot) && cg_loaded_file_at(*slot).bias == file->bias;
    void *entry = *slot == found || is_unbound ? cg_entry_in_place_of(function, found) : NULL;
    bool is_sealed = (uintptr_t)slot >= file->sealed_start && (uintptr_t)slot < file->sealed_end;
    void *page = (void *)cg_round_down((uintptr_t)slot, (uint64_t)getpagesize());
    if (!entry || (is_sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0))
        return;
    __atomic_store_n(slot, entry, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(page, 1, PROT_READ);
}

static void redirect_table(const struct file *file, int64_t table_tag, int64_t size_tag)
{
    const ElfW(Rela) *relocations = dynamic_table(file, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(file, DT_SYMTAB);
    const char *strings = dynamic_table(file, DT_STRTAB);
    size_t count = relocations && symbols ? dynamic_value(file, size_tag) / sizeof *relocations : 0;
    for (size_t index = 0; index < count; index++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[index].r_info)];
        const char *name = strings + symbol->st_name;
        if (!IS_IMPORT(ELF64_R_TYPE(relocations[index].r_info)) || symbol->st_shndx != SHN_UNDEF ||
            strncmp(name, "nccl", strlen("nccl")) != 0)
            continue;
        struct cg_library_function *function = cg_function_for_symbol(name);
        if (function)
            redirect(file, (void **)(file->bias + relocations[index].r_offset), function);
    }
}

void cg_imports_redirect(void)
{
    /* A thread that waited here could hold the loader's lock, which the other one needs. */
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_busy))
        return;
    files list = {0};
    dl_iterate_phdr(list_user, &list);
    CG_VECTOR_EACH (file, &list) {
        /* Opening it waits for a load that is under way, and keeps the file in place while we read it. */
        file->handle = dlopen(file->name[0] ? file->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *map = NULL;
        if (file->handle && dlinfo(file->handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_ld == file->dynamic) {
            redirect_table(file, DT_JMPREL, DT_PLTRELSZ);
            redirect_table(file, DT_RELA, DT_RELASZ);
        }
        if (file->handle)
            dlclose(file->handle);
        free(file->name);
    }
    cg_vector_free(&list);
    (void)dlerror();
    atomic_flag_clear(&is_busy);
}
