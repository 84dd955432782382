#include "libguard/stack/objects.h"

#include "libguard/support/loader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <xxhash.h>

static struct cg_object *objects;
static struct cg_loader_counts known;
static _Atomic uint64_t known_unloads;

uint64_t cg_object_fingerprint(const ElfW(Phdr) * headers, size_t count, const uint8_t *file, uintptr_t bias)
{
    uint64_t hash = XXH3_64bits(headers, count * sizeof *headers);
    for (const ElfW(Phdr) *header = headers; header < headers + count; header++) {
        if (header->p_type != PT_NOTE)
            continue;
        /* Tools that edit a finished file may leave a note outside every mapped segment. */
        for (const ElfW(Phdr) *load = headers; load < headers + count; load++) {
            if (load->p_type != PT_LOAD || !(load->p_flags & PF_R) || header->p_vaddr < load->p_vaddr ||
                header->p_vaddr + header->p_filesz > load->p_vaddr + load->p_filesz)
                continue;
            uintptr_t note = file ? (uintptr_t)file + load->p_offset - load->p_vaddr : bias;
            hash = XXH3_64bits_withSeed((const void *)(note + header->p_vaddr), header->p_filesz, hash);
        }
    }
    return hash;
}

static struct cg_object describe(const struct dl_phdr_info *info)
{
    struct cg_object object = {.bias = info->dlpi_addr, .start = UINTPTR_MAX};
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        if (header->p_type == PT_LOAD) {
            object.start = cg_min(object.start, object.bias + header->p_vaddr);
            object.end = cg_max(object.end, object.bias + header->p_vaddr + header->p_memsz);
        }
    }
    object.fingerprint = cg_object_fingerprint(info->dlpi_phdr, info->dlpi_phnum, NULL, object.bias);
    object.name_hash = XXH3_64bits(info->dlpi_name, strlen(info->dlpi_name));
    object.is_program = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR);
    object.is_ours = !object.is_program && (uintptr_t)describe - object.start < object.end - object.start;
    return object;
}

const char *cg_program_file(void)
{
    /* If the program was started as an argument of the loader, /proc/self/exe names the loader instead. */
    return getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
}

/* A relative path is resolved now, because the program may change its folder before we open the file. */
static char *full_path(const char *name, bool is_program)
{
    char *path = name[0] == '/' ? NULL : realpath(is_program ? cg_program_file() : name, NULL);
    return path ? path : strdup(name);
}

static int note_object(struct dl_phdr_info *info, size_t size, void *complete)
{
    (void)size;
    known = (struct cg_loader_counts){info->dlpi_adds, info->dlpi_subs};
    struct cg_object found = describe(info);
    for (struct cg_object *object = objects; object; object = object->next) {
        if (object->bias == found.bias && object->fingerprint == found.fingerprint &&
            object->name_hash == found.name_hash) {
            object->seen = true;
            return 0;
        }
    }
    struct cg_object *object = malloc(sizeof *object);
    found.path = object ? full_path(info->dlpi_name, found.is_program) : NULL;
    if (!found.path) {
        free(object);
        *(bool *)complete = false;
        return 0;
    }
    found.seen = true;
    found.next = objects;
    *object = found;
    objects = object;
    return 0;
}

bool cg_objects_stale(void)
{
    return cg_loader_counts().unloads != known_unloads;
}

uint64_t cg_objects_unloaded(void)
{
    return known_unloads;
}

void cg_objects_refresh(void)
{
    struct cg_loader_counts now = cg_loader_counts();
    if (now.loads == known.loads && now.unloads == known.unloads)
        return;
    bool complete = true;
    dl_iterate_phdr(note_object, &complete);
    for (struct cg_object *object = objects; object; object = object->next) {
        object->loaded = object->seen;
        object->seen = false;
    }
    known_unloads = known.unloads;
    if (!complete)
        known.loads = 0;
}

const struct cg_object *cg_object_at(uintptr_t address)
{
    for (const struct cg_object *object = objects; object; object = object->next)
        if (object->loaded && address >= object->start && address < object->end)
            return object;
    return NULL;
}
