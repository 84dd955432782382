#include "libguard/ptx/verdict.h"

#include "kernels/checks_abi.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A member is six words: flags, slots, size, extent, offset and site. These are about the first. */
enum {
    MEMBER_BYTES = 24,
    MEMBER_ALIGNMENT_MASK = 0xff,
    MEMBER_UNUSED_SHIFT = 8,
    MEMBER_SPACE_SHIFT = 16,
    MEMBER_MAY_OVERHANG = 1 << 24,
    MEMBER_CHECKS_WINDOW = 1 << 25,
    MEMBER_IS_LAST = 1 << 26,
    MEMBER_IS_NARROW = 1 << 27,
};

/* The text of verdict.ptx, which says what these names are for. */
extern const char ptx_verdict_source[];

#define FIELD(type, field)                                  \
    {                                                       \
#type "." #field, offsetof(struct cg_##type, field) \
    }
#define NUMBER(name) \
    {                \
#name, name  \
    }

static const struct {
    const char *name;
    int64_t value;
} numbers[] = {
    FIELD(module_state, pages),
    FIELD(module_state, labels),
    FIELD(module_state, counters),
    FIELD(module_state, tickets),
    FIELD(module_state, records),
    FIELD(module_state, first_site),
    FIELD(site_counters, errors),
    FIELD(site_counters, warnings),
    FIELD(site_counters, suspect_page),
    {"site_counters.progress", offsetof(struct cg_site_counters, suspect_page) + sizeof(uint32_t)},
    FIELD(record, ticket),
    FIELD(record, type),
    FIELD(record, site),
    FIELD(record, size),
    FIELD(record, address),
    FIELD(record, root),
    FIELD(record, bounds),
    FIELD(record, block),
    FIELD(record, thread),
    FIELD(record, space),
    {"sizeof.record", sizeof(struct cg_record)},
    NUMBER(CG_PAGE_SHIFT),
    NUMBER(CG_PAGE_SIZE),
    NUMBER(CG_PAGE_SLOTS),
    NUMBER(CG_WAY_STRIDE),
    NUMBER(CG_NULL_PAGE_END),
    NUMBER(CG_OPEN_END),
    NUMBER(CG_RECORD_SLOTS),
    NUMBER(CG_SUSPECT_SLOTS),
    NUMBER(CG_RECORD_ERROR),
    NUMBER(CG_RECORD_WARNING),
    NUMBER(CG_RECORD_MISALIGNED),
    NUMBER(CG_RECORD_SUSPECT),
    NUMBER(CG_SPACE_GLOBAL),
    NUMBER(CG_SPACE_SHARED),
    NUMBER(CG_SPACE_LOCAL),
    NUMBER(CG_SPACE_CONSTANT),
    NUMBER(PTX_EXTENT_LOOKUP),
    NUMBER(PTX_EXTENT_ALONE),
    NUMBER(PTX_SHARED_OFFSET_MASK),
    NUMBER(PTX_RESERVED_SHARED),
    NUMBER(MEMBER_ALIGNMENT_MASK),
    NUMBER(MEMBER_UNUSED_SHIFT),
    NUMBER(MEMBER_SPACE_SHIFT),
    NUMBER(MEMBER_MAY_OVERHANG),
    NUMBER(MEMBER_CHECKS_WINDOW),
    NUMBER(MEMBER_IS_LAST),
    NUMBER(MEMBER_IS_NARROW),
    NUMBER(MEMBER_BYTES),
};

void ptx_verdicts_start(struct ptx_verdicts *verdicts, struct ptx_job *job, struct cg_ptx_unit *unit)
{
    *verdicts = (struct ptx_verdicts){.job = job, .unit = unit};
    verdicts->state_space = job->settings->state_in_global_memory ? "global" : "const";
    (void)snprintf(verdicts->check_name, sizeof verdicts->check_name, "__cudaguard_check_%u", job->settings->unit);
    (void)snprintf(unit->state_name, sizeof unit->state_name, "__cudaguard_state_%u", job->settings->unit);
}

static bool is_named(const char *name, size_t length, const char *wanted)
{
    return strlen(wanted) == length && memcmp(name, wanted, length) == 0;
}

static void expand_name(const struct ptx_verdicts *verdicts, const char *name, size_t length, struct cg_text *output)
{
    if (is_named(name, length, "check"))
        cg_text_add(output, verdicts->check_name);
    else if (is_named(name, length, "state"))
        cg_text_add(output, verdicts->unit->state_name);
    else if (is_named(name, length, "state_space"))
        cg_text_add(output, verdicts->state_space);
    else if (is_named(name, length, "unit"))
        cg_text_printf(output, "%u", verdicts->job->settings->unit);
    else if (is_named(name, length, "provenance"))
        cg_text_printf(output, "%d", verdicts->job->settings->provenance);
    /* A number's name may be followed by a constant to add. */
    size_t stem = strcspn(name, "`+-");
    for (size_t i = 0; i < CG_COUNT(numbers); i++)
        if (is_named(name, stem, numbers[i].name))
            cg_text_printf(output, "%" PRId64, numbers[i].value + strtol(name + stem, NULL, 10));
}

/* Copies the source up to `end`, without its comments and with a value for each `name`. */
static void expand(const struct ptx_verdicts *verdicts, const char *text, const char *end, struct cg_text *output)
{
    while (text < end) {
        size_t length = cg_min(strcspn(text, "`/"), (size_t)(end - text));
        cg_text_append(output, text, length);
        text += length;
        if (text == end)
            return;
        length = strcspn(text + 1, *text == '`' ? "`" : "\n");
        if (*text == '`')
            expand_name(verdicts, text + 1, length++, output);
        text += length + 1;
    }
}

static const char *definition_source(void)
{
    return strstr(ptx_verdict_source, "// Definition");
}

void ptx_declare_verdicts(const struct ptx_verdicts *verdicts, struct cg_text *output)
{
    expand(verdicts, ptx_verdict_source, definition_source(), output);
}

static uint32_t pack(const struct ptx_member *member)
{
    return (member->alignment - 1) | member->unused_bytes << MEMBER_UNUSED_SHIFT |
           (uint32_t)member->space << MEMBER_SPACE_SHIFT | (member->may_overhang ? MEMBER_MAY_OVERHANG : 0) |
           (member->checks_window ? MEMBER_CHECKS_WINDOW : 0) | (member->is_last ? MEMBER_IS_LAST : 0) |
           (member->is_narrow ? MEMBER_IS_NARROW : 0);
}

static bool starts_block(const char *line, const char *end)
{
    return *line == '$' || memmem(line, (size_t)(end - line), "bra $", strlen("bra $"));
}

void ptx_define_verdicts(const struct ptx_verdicts *verdicts, bool with_frequencies, struct cg_text *output)
{
    cg_text_printf(output, "\n.global .align 16 .u32 __cudaguard_members_%u[%" PRIu64 "] = {%s",
                   verdicts->job->settings->unit, MEMBER_BYTES / sizeof(uint32_t) * cg_max(verdicts->members.count, 1),
                   verdicts->members.count ? "" : "0");
    for (uint32_t i = 0; i < verdicts->members.count; i++) {
        const struct ptx_member *member = &verdicts->members.items[i];
        struct ptx_slots slots = member->slots;
        uint32_t words[] = {pack(member),
                            slots.base | slots.root << 8 | slots.extent << 16 | (uint32_t)slots.size << 24,
                            member->size,
                            (uint32_t)member->extent,
                            (uint32_t)member->offset,
                            member->site};
        for (size_t k = 0; k < CG_COUNT(words); k++)
            cg_text_printf(output, "%s%" PRIu32, k ? "," : i ? ",\n" : "\n", words[k]);
    }
    cg_text_add(output, "};\n");
    for (const char *line = definition_source(), *end; (end = strchr(line, '\n')); line = end + 1) {
        expand(verdicts, line, end + 1, output);
        if (with_frequencies && starts_block(line, end))
            cg_text_add(output, "\t" PTX_RARE_BLOCK "\n");
    }
}
