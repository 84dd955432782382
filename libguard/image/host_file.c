#include "libguard/image/host_file.h"

#include "libguard/image/elf_file.h"
#include "libguard/image/fatbin.h"
#include "libguard/image/image_limits.h"
#include "libguard/image/vendor_code.h"

#include <ar.h>

#define UNITS_SECTION "__nv_relfatbin"
#define WRAPPERS_SECTION ".nvFatBinSegment"
#define DEVICE_LINK_LIMIT 256 /* in one file; each gets a copy of the list of units */

static bool add_image(cg_images *images, struct cg_bytes code)
{
    return cg_vector_push(images, (struct cg_image){.code = code});
}

enum cg_skip_reason cg_images_add_vendor(cg_images *images)
{
    return cg_vector_push(images, (struct cg_image){.is_vendor = true}) ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
}

/* Fills `addresses` with those of the fat binaries that a device link made. A wrapper's pointer is either in place or
 * left to a relocation. */
static bool find_linked_code(const struct cg_elf *elf, struct cg_map *addresses)
{
    struct cg_section wrappers = cg_elf_find_section(elf, WRAPPERS_SECTION);
    const uint64_t mark = (uint64_t)CG_WRAPPER_OF_LINKED_CODE << 32 | CG_WRAPPER_MAGIC;
    const size_t pointer_at = offsetof(struct cg_wrapper, fatbin);
    for (size_t at = 0; at < wrappers.bytes.size; at += sizeof mark) {
        uint64_t address = cg_bytes_number(wrappers.bytes, at + pointer_at, sizeof address);
        if (cg_bytes_number(wrappers.bytes, at, sizeof mark) == mark && address &&
            !cg_map_put(addresses, address, addresses))
            return false;
    }
    struct cg_section relocations = cg_elf_find_section(elf, ".rela.dyn");
    Elf64_Rela relocation;
    for (size_t i = 0; cg_elf_relocation(&relocations, i, &relocation); i++) {
        uint64_t at = relocation.r_offset - wrappers.header.sh_addr - pointer_at;
        if (cg_bytes_number(wrappers.bytes, at, sizeof mark) == mark && relocation.r_addend &&
            !cg_map_put(addresses, (uint64_t)relocation.r_addend, addresses))
            return false;
    }
    return true;
}

static enum cg_skip_reason add_sections(const struct cg_elf *elf, const struct cg_map *linked, cg_images *images)
{
    struct cg_section code = cg_elf_find_section(elf, CG_FATBIN_SECTION);
    struct cg_bytes units = cg_elf_find_section(elf, UNITS_SECTION).bytes;
    size_t links = 0;
    struct cg_bytes rest = code.bytes;
    for (struct cg_bytes fatbin; (fatbin = cg_next_fatbin(&rest)).data;) {
        if (!add_image(images, fatbin))
            return CG_SKIP_NO_MEMORY;
        uint64_t address = code.header.sh_addr + (uint64_t)(fatbin.data - code.bytes.data);
        if (units.size == 0 || address == 0 || !cg_map_get(linked, address))
            continue;
        if (++links > DEVICE_LINK_LIMIT)
            return CG_SKIP_TOO_LARGE;
        if (!cg_image_add_units(&images->items[images->count - 1], units))
            return CG_SKIP_NO_MEMORY;
    }
    for (struct cg_bytes unit; links == 0 && (unit = cg_next_fatbin(&units)).data;)
        if (!add_image(images, unit))
            return CG_SKIP_NO_MEMORY;
    return CG_SKIP_NONE;
}

/* Replaces the vendor's images, among those from `first` on, by one that has no bytes. */
static enum cg_skip_reason hide_vendor_images(const struct cg_elf *elf, const struct cg_vendor_code *vendor,
                                              cg_images *images, size_t first)
{
    struct cg_section code = cg_elf_find_section(elf, CG_FATBIN_SECTION);
    size_t kept = first;
    for (size_t i = first; i < images->count; i++) {
        if (cg_vendor_code_has(vendor, &images->items[i], (uintptr_t)code.bytes.data - code.header.sh_addr))
            cg_image_free(&images->items[i]);
        else
            images->items[kept++] = images->items[i];
    }
    images->count = kept;
    return cg_images_add_vendor(images);
}

static enum cg_skip_reason add_host_elf(const struct cg_elf *elf, cg_images *images)
{
    struct cg_vendor_code vendor;
    cg_vendor_code_find(&vendor, elf);
    struct cg_map linked = {0};
    size_t first = images->count;
    enum cg_skip_reason reason = CG_SKIP_NONE;
    if (vendor.share != CG_VENDOR_ALL)
        reason = find_linked_code(elf, &linked) ? add_sections(elf, &linked, images) : CG_SKIP_NO_MEMORY;
    if (!reason && vendor.share != CG_VENDOR_NONE)
        reason = hide_vendor_images(elf, &vendor, images, first);
    cg_map_free(&linked);
    cg_map_free(&vendor.own_fatbins);
    return reason;
}

static enum cg_skip_reason add_plain_file(struct cg_bytes file, cg_images *images)
{
    struct cg_elf elf;
    bool is_elf = cg_elf_open(&elf, file);
    if (is_elf && elf.header.e_machine != EM_CUDA)
        return add_host_elf(&elf, images);
    if (!is_elf && !cg_fatbin_at(file).data && !cg_ptx_target(file).arch)
        return CG_SKIP_UNREADABLE;
    if (file.size > CG_IMAGE_LIMIT)
        return CG_SKIP_TOO_LARGE;
    return add_image(images, file) ? CG_SKIP_NONE : CG_SKIP_NO_MEMORY;
}

static uint64_t member_size(struct cg_bytes header)
{
    struct cg_bytes digits =
        cg_bytes_slice(header, offsetof(struct ar_hdr, ar_size), sizeof((struct ar_hdr){0}).ar_size);
    uint64_t size = 0;
    for (size_t i = 0; i < digits.size && digits.data[i] >= '0' && digits.data[i] <= '9'; i++)
        size = size * 10 + digits.data[i] - '0';
    return size;
}

static enum cg_skip_reason add_archive(struct cg_bytes file, cg_images *images)
{
    struct cg_reader members = {.bytes = file, .at = SARMAG};
    while (cg_reader_has_more(&members)) {
        struct cg_bytes member = cg_read_bytes(&members, member_size(cg_read_bytes(&members, sizeof(struct ar_hdr))));
        enum cg_skip_reason reason = add_plain_file(member, images);
        if (reason && reason != CG_SKIP_UNREADABLE) /* the index and the table of names are members too */
            return reason;
        members.at += members.at % 2;
    }
    return members.failed ? CG_SKIP_UNREADABLE : CG_SKIP_NONE;
}

enum cg_skip_reason cg_images_in_file(struct cg_bytes file, cg_images *images)
{
    if (!cg_bytes_start_with(file, ARMAG))
        return add_plain_file(file, images);
    /* Most members of NVIDIA's archives bear no sign of whose they are, so an archive is judged as a whole. */
    return cg_has_vendor_text(file) ? cg_images_add_vendor(images) : add_archive(file, images);
}

void cg_images_free(cg_images *images)
{
    CG_VECTOR_EACH (image, images)
        cg_image_free(image);
    cg_vector_free(images);
}
