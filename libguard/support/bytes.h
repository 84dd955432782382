/* Bounded reading of binary data that can't be trusted. Numbers are little-endian and need no alignment. */
#pragma once

#include "libguard/support/basics.h"
#include "libguard/support/text.h"

/* A view of memory that belongs to someone else. "No bytes" means that `data` is NULL, unlike in an empty range. */
struct cg_bytes {
    const uint8_t *data;
    size_t size;
};

struct cg_bytes cg_bytes_of_text(const struct cg_text *text);
struct cg_bytes cg_bytes_of_string(const char *string);
/* These two give no bytes if the range isn't wholly inside. */
struct cg_bytes cg_bytes_slice(struct cg_bytes bytes, uint64_t offset, uint64_t size);
struct cg_bytes cg_bytes_from(struct cg_bytes bytes, uint64_t offset);
/* Returns the bytes before the first NUL, or all of them if there is none. */
struct cg_bytes cg_bytes_before_nul(struct cg_bytes bytes);
/* Reads a number of `width` bytes, 8 at most. Returns 0 if it isn't wholly inside. */
uint64_t cg_bytes_number(struct cg_bytes bytes, uint64_t offset, size_t width);
bool cg_bytes_start_with(struct cg_bytes bytes, const char *prefix);

/* After a read past the end, `failed` stays set and every read gives 0, no bytes or an empty string. */
struct cg_reader {
    struct cg_bytes bytes;
    size_t at;
    bool failed;
};

bool cg_reader_has_more(const struct cg_reader *reader);
struct cg_bytes cg_read_bytes(struct cg_reader *reader, uint64_t size);
uint64_t cg_read_number(struct cg_reader *reader, size_t width);
const char *cg_read_string(struct cg_reader *reader);
uint64_t cg_read_uleb128(struct cg_reader *reader);
int64_t cg_read_sleb128(struct cg_reader *reader);

/* These append values in the form that cg_read_number, cg_read_bytes and cg_read_string read back. */
void cg_write_number(struct cg_text *out, uint64_t value, size_t width);
void cg_write_bytes(struct cg_text *out, struct cg_bytes bytes);
void cg_write_string(struct cg_text *out, const char *string);
