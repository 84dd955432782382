#include "libguard/image/image.h"

#include "libguard/image/elf_file.h"
#include "libguard/image/fatbin.h"
#include "libguard/image/image_limits.h"

#include <string.h>

#define MAGIC_SIZE 4

static struct cg_bytes measure(const void *memory)
{
    struct cg_bytes unbounded = {memory, CG_IMAGE_LIMIT};
    /* No magic number has a NUL in it, and text may be shorter than one. */
    if (!memory || strnlen(memory, MAGIC_SIZE) < MAGIC_SIZE)
        return (struct cg_bytes){0};
    if (cg_bytes_start_with(unbounded, ELFMAG)) {
        /* Any other file may be one that is meant to be refused, with headers that point nowhere. */
        struct cg_elf elf;
        bool is_cubin = cg_bytes_number(unbounded, offsetof(Elf64_Ehdr, e_machine), sizeof(Elf64_Half)) == EM_CUDA;
        return is_cubin && cg_elf_open(&elf, unbounded) ? (struct cg_bytes){memory, cg_elf_extent(&elf)}
                                                        : (struct cg_bytes){0};
    }
    struct cg_bytes fatbin = cg_fatbin_at(unbounded);
    return fatbin.data ? fatbin : cg_bytes_before_nul(unbounded);
}

static bool is_wrapper(const void *memory)
{
    return memory && strnlen(memory, MAGIC_SIZE) == MAGIC_SIZE &&
           cg_bytes_number((struct cg_bytes){memory, MAGIC_SIZE}, 0, MAGIC_SIZE) == CG_WRAPPER_MAGIC;
}

enum cg_skip_reason cg_image_from_memory(struct cg_image *image, const void *memory)
{
    struct cg_wrapper wrapper = {.fatbin = memory};
    if (is_wrapper(memory))
        memcpy(&wrapper, memory, sizeof wrapper);
    *image = (struct cg_image){.code = measure(wrapper.fatbin)};
    if (!image->code.data)
        return CG_SKIP_UNREADABLE;
    if (wrapper.version != CG_WRAPPER_OF_LINKED_CODE)
        return CG_SKIP_NONE;
    for (const void *const *unit = wrapper.units; unit && *unit; unit++)
        if (!cg_vector_push(&image->units, measure(*unit)))
            return CG_SKIP_NO_MEMORY;
    return CG_SKIP_NONE;
}

struct cg_bytes cg_next_fatbin(struct cg_bytes *rest)
{
    for (; rest->size > 0; *rest = cg_bytes_from(*rest, 1)) {
        struct cg_bytes fatbin = cg_fatbin_at(*rest);
        if (fatbin.data) {
            *rest = cg_bytes_from(*rest, fatbin.size);
            return fatbin;
        }
    }
    return (struct cg_bytes){0};
}

bool cg_image_add_units(struct cg_image *image, struct cg_bytes bytes)
{
    for (struct cg_bytes unit; (unit = cg_next_fatbin(&bytes)).data;)
        if (!cg_vector_push(&image->units, unit))
            return false;
    return true;
}

void cg_image_free(struct cg_image *image)
{
    cg_vector_free(&image->units);
}
