#include "shim/libraries/routes.h"

#include "libguard/image/vendor_code.h"
#include "libguard/modules/loaded_file.h"
#include "shim/lookup.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>

bool cg_is_vendor_code(const void *address)
{
    const char *path = cg_loaded_file_at(address).path;
    return path && cg_is_vendor_file_name(path);
}

/* What the loader would have given the caller without us. */
static void *linked_function(const char *symbol, const char *version, const void *caller)
{
    /* Another tool that stands in for the function has no symbol versions. */
    void *found = cg_real_dlsym(RTLD_NEXT, symbol);
    if (!found || cg_is_vendor_code(found))
        found = dlvsym(RTLD_NEXT, symbol, version);
    void *callers = found ? NULL : cg_open_file_at(caller);
    if (callers) {
        found = cg_versioned_symbol(callers, symbol, version);
        dlclose(callers);
    }
    /* After a tail call, the return address isn't in the file that was linked to the library. */
    return found ? found : cg_find_versioned_symbol(symbol, version);
}

/* Widens a site from one address to the loaded segment around it. */
static int widen(struct dl_phdr_info *file, size_t size, void *data)
{
    (void)size;
    struct cg_call_site *site = data;
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD && site->start - (file->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            site->start = file->dlpi_addr + segment->p_vaddr;
            site->size = segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

struct cg_call_site cg_call_site_of(struct cg_library_function *function, enum cg_route route, const void *caller)
{
    for (const struct cg_call_site *site = function->sites; site; site = site->next)
        if (site->route == route && (uintptr_t)caller - site->start < site->size)
            return *site;
    struct cg_call_site site = {
        .start = (uintptr_t)caller,
        .size = 1,
        .route = route,
        .is_vendors = cg_is_vendor_code(caller),
        .real = route == CG_BY_POINTER ? function->pointed
                                       : linked_function(function->symbol, function->library->versions[route], caller)};
    dl_iterate_phdr(widen, &site);
    /* The handle is never closed, so that the program's dlclose can't leave us with dead pointers. */
    site.copy = site.real ? cg_open_file_at(site.real) : NULL;
    (void)dlerror();
    struct cg_call_site *kept = site.real ? malloc(sizeof *kept) : NULL;
    if (kept) {
        *kept = site;
        while (!atomic_compare_exchange_weak(&function->sites, &kept->next, kept))
            continue;
    }
    return site;
}

/* Other releases of the library may have other signatures, and libcudnn looks the same names up in its own parts. */
static bool has_known_version(const struct cg_library_function *function, void *copy, void *found)
{
    const char *const *versions = function->library->versions;
    for (enum cg_route route = CG_BY_FIRST_VERSION; route < CG_ROUTE_COUNT && versions[route]; route++)
        if (dlvsym(copy, function->symbol, versions[route]) == found)
            return true;
    return !versions[CG_BY_FIRST_VERSION];
}

void *cg_entry_in_place_of(struct cg_library_function *function, void *found)
{
    if (found && found == function->pointed)
        return (void *)function->entry;
    void *copy = found && cg_is_vendor_code(found) ? cg_open_file_at(found) : NULL;
    /* The entry point can lead to only one copy, so a second one's calls go unchecked. */
    void *expected = NULL;
    bool stands_in = copy && has_known_version(function, copy, found) &&
                     (atomic_compare_exchange_strong(&function->pointed, &expected, found) || expected == found);
    if (copy && !stands_in)
        dlclose(copy);
    (void)dlerror();
    return stands_in ? (void *)function->entry : NULL;
}

void *cg_getter_of(struct cg_getter *_Atomic *known, void *copy, const char *symbol)
{
    for (const struct cg_getter *getter = *known; getter; getter = getter->next)
        if (getter->copy == copy)
            return getter->function;
    struct cg_getter *getter = copy ? malloc(sizeof *getter) : NULL;
    if (!getter)
        return NULL;
    *getter = (struct cg_getter){NULL, copy, cg_real_dlsym(copy, symbol)};
    (void)dlerror();
    while (!atomic_compare_exchange_weak(known, &getter->next, getter))
        continue;
    return getter->function;
}
