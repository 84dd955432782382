#include "libguard/modules/loaded_file.h"

#include "libguard/stack/objects.h"

#include <errno.h>

struct search {
    uintptr_t address;
    struct cg_loaded_file file;
};

static int visit(struct dl_phdr_info *object, size_t info_size, void *user)
{
    (void)info_size;
    struct search *search = user;
    bool holds = false;
    uint64_t size = 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        holds |= search->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
        size += segment->p_filesz;
    }
    if (holds)
        search->file = (struct cg_loaded_file){
            object->dlpi_name[0] ? object->dlpi_name : program_invocation_name, !object->dlpi_name[0],
            object->dlpi_addr, size,
            cg_object_fingerprint(object->dlpi_phdr, object->dlpi_phnum, NULL, object->dlpi_addr)};
    return holds;
}

struct cg_loaded_file cg_loaded_file_at(const void *address)
{
    struct search search = {.address = (uintptr_t)address};
    dl_iterate_phdr(visit, &search);
    return search.file;
}
