#include "libguard/image/attributes.h"

/* A record is a format, a kind and two bytes: the value, or in this format the size of the value that follows. */
#define FORMAT_SIZED 4
#define HEADER_SIZE 4U

bool cg_attribute_next(struct cg_reader *section, struct cg_attribute *attribute)
{
    size_t start = section->at;
    if (!cg_reader_has_more(section))
        return false;
    uint64_t format = cg_read_number(section, 1);
    attribute->kind = (uint8_t)cg_read_number(section, 1);
    uint64_t size = cg_read_number(section, 2);
    attribute->value = cg_read_bytes(section, format == FORMAT_SIZED ? size : 0);
    attribute->record = cg_bytes_slice(section->bytes, start, section->at - start);
    section->failed |= attribute->value.size % sizeof(uint32_t) != 0;
    return !section->failed;
}

uint32_t cg_attribute_word(const struct cg_attribute *attribute, size_t nth)
{
    return (uint32_t)cg_bytes_number(attribute->value, nth * sizeof(uint32_t), sizeof(uint32_t));
}

bool cg_attribute_is_of_function(const struct cg_attribute *attribute)
{
    return attribute->value.size == 2 * sizeof(uint32_t) &&
           (attribute->kind == CG_ATTRIBUTE_FRAME_SIZE || attribute->kind == CG_ATTRIBUTE_STACK_SIZE ||
            attribute->kind == CG_ATTRIBUTE_MOST_STACK || attribute->kind == CG_ATTRIBUTE_REGISTERS);
}

uint32_t *cg_attribute_copy(struct cg_text *section, const struct cg_attribute *attribute)
{
    size_t start = section->length;
    cg_write_bytes(section, attribute->record);
    return section->failed ? NULL : (uint32_t *)(section->data + start + HEADER_SIZE);
}
