/* The records in a cubin's .nv.info sections, which tell the driver about the module and each of its functions. */
#pragma once

#include "libguard/support/bytes.h"

enum cg_attribute_kind {
    CG_ATTRIBUTE_MAX_THREADS = 0x05,
    CG_ATTRIBUTE_PARAMETER_BANK = 0x0a, /* its section's symbol, then the parameters' offset and size in 16 bits each */
    CG_ATTRIBUTE_EXTERNAL_SYMBOLS = 0x0f,
    CG_ATTRIBUTE_REQUIRED_THREADS = 0x10,
    CG_ATTRIBUTE_PARAMETER = 0x17, /* a zero, its number and offset in 16 bits each, then flags and its size */
    CG_ATTRIBUTE_PARAMETER_BYTES = 0x19,
    CG_ATTRIBUTE_SMALL_ATOMICS = 0x2e,    /* pairs of an instruction's offset and a register */
    CG_ATTRIBUTE_INDIRECT_TARGETS = 0x34, /* for each branch: its offset, a zero, a count and as many offsets */
    CG_ATTRIBUTE_USED_BYTES = 0x44,       /* pairs of a load's offset and a mask */
    CG_ATTRIBUTE_LARGE_PARAMETER = 0x45,  /* in place of the other kind, in a kernel with over 4 KiB of them */
    CG_ATTRIBUTE_ANNOTATIONS = 0x55,      /* pairs of a CG_ANNOTATION_ kind and an instruction's offset */
    /* In the module's section, each of these is a function's symbol and a number. */
    CG_ATTRIBUTE_FRAME_SIZE = 0x11,
    CG_ATTRIBUTE_STACK_SIZE = 0x12,
    CG_ATTRIBUTE_MOST_STACK = 0x23,
    CG_ATTRIBUTE_REGISTERS = 0x2f,
};

#define CG_ANNOTATION_SPILL 1U
#define CG_PARAMETER_SIZE_SHIFT 18
#define CG_UNKNOWN_STACK UINT32_MAX

struct cg_attribute {
    uint8_t kind;
    struct cg_bytes record; /* all of it */
    struct cg_bytes value;  /* empty for one whose value is the record's last two bytes */
};

/* False at the end, and at a record that is cut short. */
bool cg_attribute_next(struct cg_reader *section, struct cg_attribute *attribute);
/* The nth 32-bit word of its value, or 0. */
uint32_t cg_attribute_word(const struct cg_attribute *attribute, size_t nth);
bool cg_attribute_is_of_function(const struct cg_attribute *attribute);
/* Appends the record, and returns where its value now is. NULL when out of memory. */
uint32_t *cg_attribute_copy(struct cg_text *section, const struct cg_attribute *attribute);
