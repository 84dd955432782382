#include "libguard/image/fatbin.h"

#include "libguard/image/image_limits.h"

#include <elf.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define FATBIN_MAGIC 0xBA55ED50
#define FATBIN_VERSION 1
#define ENTRY_VERSION 0x0101
#define ALIGNMENT 8

enum {
    FLAG_64_BIT = 0x1,
    FLAG_LINUX = 0x10,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_VARIANT_A = 0x100000,
    FLAG_VARIANT_F = 0x200000,
};

struct file_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
};

/* Offsets count from the start of the entry. */
struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t padded_size;
    uint32_t compressed_size;
    uint32_t options_at; /* of a struct span, or 0 */
    uint16_t minor_version, major_version;
    uint32_t arch;
    uint32_t name_at, name_length;
    uint64_t flags, obfuscation, expanded_size;
};

struct span {
    uint32_t offset, length;
};

_Static_assert(sizeof(struct file_header) == 16 && sizeof(struct entry_header) == 64, "the layout is NVIDIA's");

static bool copy_from(void *to, size_t size, struct cg_bytes bytes)
{
    if (bytes.size < size)
        return false;
    memcpy(to, bytes.data, size);
    return true;
}

struct cg_bytes cg_fatbin_at(struct cg_bytes bytes)
{
    struct file_header header;
    if (cg_bytes_number(bytes, 0, sizeof header.magic) != FATBIN_MAGIC || !copy_from(&header, sizeof header, bytes) ||
        header.version != FATBIN_VERSION || header.header_size < sizeof header || header.entries_size > bytes.size)
        return (struct cg_bytes){0};
    return cg_bytes_slice(bytes, 0, header.header_size + header.entries_size);
}

struct cg_reader cg_fatbin_entries(struct cg_bytes fatbin)
{
    struct file_header header;
    if (!copy_from(&header, sizeof header, fatbin))
        return (struct cg_reader){.failed = true};
    return (struct cg_reader){.bytes = fatbin, .at = header.header_size};
}

static struct cg_fatbin_entry entry_of(const struct entry_header *header, struct cg_bytes whole_header,
                                       struct cg_bytes payload)
{
    struct cg_fatbin_entry entry = {
        .kind = header->kind, .target.arch = header->arch, .payload = payload, .expanded_size = payload.size};
    if (header->flags & (FLAG_VARIANT_A | FLAG_VARIANT_F))
        entry.target.variant = header->flags & FLAG_VARIANT_A ? 'a' : 'f';
    if (header->flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        entry.compression = header->flags & FLAG_LZ4 ? CG_COMPRESSION_LZ4 : CG_COMPRESSION_ZSTD;
        entry.payload = cg_bytes_slice(payload, 0, header->compressed_size);
        entry.expanded_size = header->expanded_size;
    }
    struct span options;
    if (entry.kind == CG_ENTRY_PTX && header->options_at &&
        copy_from(&options, sizeof options, cg_bytes_from(whole_header, header->options_at)))
        entry.options = cg_bytes_slice(whole_header, options.offset, options.length);
    return entry;
}

bool cg_fatbin_next(struct cg_reader *entries, struct cg_fatbin_entry *entry)
{
    if (!cg_reader_has_more(entries))
        return false;
    struct entry_header header;
    if (!copy_from(&header, sizeof header, cg_bytes_from(entries->bytes, entries->at)) ||
        header.header_size < sizeof header) {
        entries->failed = true;
        return false;
    }
    struct cg_bytes whole_header = cg_read_bytes(entries, header.header_size);
    *entry = entry_of(&header, whole_header, cg_read_bytes(entries, header.padded_size));
    return !entries->failed;
}

static enum cg_skip_reason decompress(const struct cg_fatbin_entry *entry, char *to)
{
    struct cg_bytes from = entry->payload;
    if (entry->compression == CG_COMPRESSION_LZ4) {
        int size = LZ4_decompress_safe((const char *)from.data, to, (int)from.size, (int)entry->expanded_size);
        return size == (int)entry->expanded_size ? CG_SKIP_NONE : CG_SKIP_UNREADABLE;
    }
    size_t size = ZSTD_decompress(to, entry->expanded_size, from.data, from.size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return CG_SKIP_NO_MEMORY;
    return size == entry->expanded_size ? CG_SKIP_NONE : CG_SKIP_UNREADABLE;
}

enum cg_skip_reason cg_entry_expand(const struct cg_fatbin_entry *entry, struct cg_bytes *expanded, void **owned)
{
    *owned = NULL;
    *expanded = entry->payload;
    if (cg_max(entry->expanded_size, entry->payload.size) > CG_EXPANDED_LIMIT)
        return CG_SKIP_TOO_LARGE;
    if (entry->payload.size == 0 || entry->expanded_size == 0)
        return CG_SKIP_UNREADABLE;
    if (entry->compression != CG_COMPRESSION_NONE) {
        char *block = malloc(entry->expanded_size);
        enum cg_skip_reason reason = block ? decompress(entry, block) : CG_SKIP_NO_MEMORY;
        if (reason) {
            free(block);
            return reason;
        }
        *owned = block;
        *expanded = (struct cg_bytes){(const uint8_t *)block, entry->expanded_size};
    }
    if (entry->kind == CG_ENTRY_PTX)
        *expanded = cg_bytes_before_nul(*expanded);
    return CG_SKIP_NONE;
}

/* With room for a NUL, which text needs. */
static size_t padded(struct cg_bytes bytes)
{
    return cg_round_up(bytes.size + 1, ALIGNMENT);
}

static void write_padded(struct cg_text *out, struct cg_bytes bytes)
{
    cg_write_bytes(out, bytes);
    cg_write_number(out, 0, padded(bytes) - bytes.size);
}

static struct entry_header header_of(const struct cg_fatbin_entry *entry)
{
    struct entry_header header = {.kind = entry->kind,
                                  .version = ENTRY_VERSION,
                                  .header_size = sizeof header,
                                  .padded_size = padded(entry->payload),
                                  .arch = entry->target.arch,
                                  .flags = FLAG_64_BIT | FLAG_LINUX};
    if (entry->target.variant)
        header.flags |= entry->target.variant == 'a' ? FLAG_VARIANT_A : FLAG_VARIANT_F;
    if (entry->kind == CG_ENTRY_CUBIN) {
        /* A cubin's entry repeats the version of its ELF ABI. */
        header.major_version = 1;
        header.minor_version = (uint16_t)cg_bytes_number(entry->payload, EI_ABIVERSION, 1);
    }
    if (entry->options.size > 0) {
        header.options_at = sizeof header;
        header.header_size += sizeof(struct span) + padded(entry->options);
    }
    return header;
}

void cg_fatbin_write(struct cg_text *out, const struct cg_fatbin_entry *entries, size_t count)
{
    struct file_header file = {FATBIN_MAGIC, FATBIN_VERSION, sizeof file, 0};
    for (size_t i = 0; i < count; i++)
        file.entries_size += header_of(&entries[i]).header_size + padded(entries[i].payload);
    cg_text_append(out, (const char *)&file, sizeof file);

    for (const struct cg_fatbin_entry *entry = entries; entry < entries + count; entry++) {
        struct entry_header header = header_of(entry);
        cg_text_append(out, (const char *)&header, sizeof header);
        if (header.options_at) {
            struct span options = {sizeof header + sizeof options, (uint32_t)entry->options.size};
            cg_text_append(out, (const char *)&options, sizeof options);
            write_padded(out, entry->options);
        }
        write_padded(out, entry->payload);
    }
}
