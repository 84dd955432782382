#include "libguard/support/bytes.h"

#include <string.h>

struct cg_bytes cg_bytes_of_text(const struct cg_text *text)
{
    return (struct cg_bytes){(const uint8_t *)text->data, text->length};
}

struct cg_bytes cg_bytes_of_string(const char *string)
{
    return (struct cg_bytes){(const uint8_t *)string, strlen(string)};
}

struct cg_bytes cg_bytes_slice(struct cg_bytes bytes, uint64_t offset, uint64_t size)
{
    if (!bytes.data || offset > bytes.size || size > bytes.size - offset)
        return (struct cg_bytes){0};
    return (struct cg_bytes){bytes.data + offset, size};
}

struct cg_bytes cg_bytes_from(struct cg_bytes bytes, uint64_t offset)
{
    return cg_bytes_slice(bytes, offset, bytes.size - offset);
}

struct cg_bytes cg_bytes_before_nul(struct cg_bytes bytes)
{
    return (struct cg_bytes){bytes.data, bytes.data ? strnlen((const char *)bytes.data, bytes.size) : 0};
}

uint64_t cg_bytes_number(struct cg_bytes bytes, uint64_t offset, size_t width)
{
    struct cg_bytes digits = cg_bytes_slice(bytes, offset, width);
    uint64_t value = 0;
    for (size_t i = digits.size; i > 0; i--)
        value = value << 8 | digits.data[i - 1];
    return value;
}

bool cg_bytes_start_with(struct cg_bytes bytes, const char *prefix)
{
    size_t length = strlen(prefix);
    return bytes.data && bytes.size >= length && memcmp(bytes.data, prefix, length) == 0;
}

bool cg_reader_has_more(const struct cg_reader *reader)
{
    return !reader->failed && reader->at < reader->bytes.size;
}

struct cg_bytes cg_read_bytes(struct cg_reader *reader, uint64_t size)
{
    struct cg_bytes read = cg_bytes_slice(reader->bytes, reader->at, size);
    reader->failed |= !read.data;
    if (reader->failed)
        return (struct cg_bytes){0};
    reader->at += size;
    return read;
}

uint64_t cg_read_number(struct cg_reader *reader, size_t width)
{
    return cg_bytes_number(cg_read_bytes(reader, width), 0, width);
}

const char *cg_read_string(struct cg_reader *reader)
{
    size_t length = reader->failed ? 0 : cg_bytes_before_nul(cg_bytes_from(reader->bytes, reader->at)).size;
    struct cg_bytes string = cg_read_bytes(reader, length + 1);
    return string.data ? (const char *)string.data : "";
}

static uint64_t read_leb128(struct cg_reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cg_read_number(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        bool negative = is_signed && (byte & 0x40) && shift + 7 < 64;
        return negative ? value | UINT64_MAX << (shift + 7) : value;
    }
    reader->failed = true;
    return 0;
}

uint64_t cg_read_uleb128(struct cg_reader *reader)
{
    return read_leb128(reader, false);
}

int64_t cg_read_sleb128(struct cg_reader *reader)
{
    return (int64_t)read_leb128(reader, true);
}

void cg_write_number(struct cg_text *out, uint64_t value, size_t width)
{
    char digits[sizeof value];
    for (size_t i = 0; i < sizeof digits; i++)
        digits[i] = (char)(value >> 8 * i);
    cg_text_append(out, digits, width);
}

void cg_write_bytes(struct cg_text *out, struct cg_bytes bytes)
{
    cg_text_append(out, (const char *)bytes.data, bytes.size);
}

void cg_write_string(struct cg_text *out, const char *string)
{
    cg_text_append(out, string, strlen(string) + 1);
}
