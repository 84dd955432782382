/* Writes the exact check into a module: exact_check.ptx with its `names` filled in, and the table of members. */
#include "libguard/ptx/checks/exact_check.h"

#include "kernels/checks_abi.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The text of exact_check.ptx, which CMakeLists.txt compiles in. */
extern const char ptx_exact_check_source[];

/* The registers through which exact_check.ptx gets its arguments and gives its result, as part of a format. */
#define ARGUMENTS "\n\t.reg .b32 %%slots, %%member, %%result;"
#define MEMBER_BYTES sizeof(struct ptx_member)
// clang-format off
#define FIELD(type, field) {#type "." #field, offsetof(struct cg_##type, field)}
#define NUMBER(name) {#name, name}
// clang-format on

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
    FIELD(module_state, dead_textures),
    FIELD(site_counters, errors),
    FIELD(site_counters, warnings),
    FIELD(site_counters, suspect_page),
    FIELD(site_counters, progress),
    FIELD(device_record, ticket),
    FIELD(device_record, type),
    FIELD(device_record, site),
    FIELD(device_record, size),
    FIELD(device_record, address),
    FIELD(device_record, root),
    FIELD(device_record, bounds),
    FIELD(device_record, block),
    FIELD(device_record, thread),
    FIELD(device_record, space),
    FIELD(device_record, passed),
    FIELD(passed_root, bounds),
    FIELD(passed_root, label),
    {"sizeof.device_record", sizeof(struct cg_device_record)},
    {"state_words", sizeof(struct cg_module_state) / sizeof(uint64_t)},
    NUMBER(CG_PAGE_SHIFT),
    NUMBER(CG_PAGE_SIZE),
    NUMBER(CG_PAGE_SLOTS),
    NUMBER(CG_WAY_STRIDE),
    NUMBER(CG_NULL_PAGE_END),
    NUMBER(CG_OPEN_END),
    NUMBER(CG_RECORD_SLOTS),
    NUMBER(CG_SUSPECT_SLOTS),
    NUMBER(CG_TEXTURE_SLOTS),
    NUMBER(CG_RECORD_ERROR),
    NUMBER(CG_RECORD_WARNING),
    NUMBER(CG_RECORD_MISALIGNED),
    NUMBER(CG_RECORD_SUSPECT),
    NUMBER(CG_RECORD_DEAD_TEXTURE),
    NUMBER(CG_PASSED_BUFFER),
    NUMBER(CG_ROOT_SLACK),
    NUMBER(CG_PASSED_VIEW),
    NUMBER(CG_PASSED_PIECE),
    NUMBER(CG_SPACE_GLOBAL),
    NUMBER(CG_SPACE_SHARED),
    NUMBER(CG_SPACE_LOCAL),
    NUMBER(CG_SPACE_CONSTANT),
    NUMBER(PTX_EXTENT_LOOKUP),
    NUMBER(PTX_EXTENT_NO_ROOT),
    NUMBER(PTX_SHARED_OFFSET_MASK),
    NUMBER(PTX_RESERVED_SHARED),
    NUMBER(MEMBER_ALIGNMENT_MASK),
    NUMBER(MEMBER_UNUSED_SHIFT),
    NUMBER(MEMBER_SPACE_SHIFT),
    NUMBER(MEMBER_MAY_OVERHANG),
    NUMBER(MEMBER_CHECKS_WINDOW),
    NUMBER(MEMBER_IS_LAST),
    NUMBER(MEMBER_IS_NARROW),
    NUMBER(MEMBER_IS_FETCH),
    NUMBER(MEMBER_IS_PASSED),
    NUMBER(MEMBER_BYTES),
    NUMBER(CG_UNWRITTEN),
    NUMBER(UNWRITTEN_SITE_SHIFT),
    NUMBER(UNWRITTEN_SIZE_MASK),
    NUMBER(UNWRITTEN_LINE),
    NUMBER(UNWRITTEN_RING),
    NUMBER(UNWRITTEN_ENTRY_BYTES),
    NUMBER(UNWRITTEN_RING_BYTES),
};

/* Lookups are quicker with the state in constant memory, but each launch from a module that has any such memory takes
 * 0.1 µs longer. Twins seldom look bounds up, unless they pass pointers to functions. In global memory, the
 * state would lie beside the module's own variables, where an overrun of those could damage it. */
static bool keeps_state_in_global_memory(const struct ptx_module *module)
{
    const struct cg_ptx_settings *settings = module->job->settings;
    bool prefers_constants = !settings->twins || module->is_debug || settings->relocatable;
    for (uint32_t i = 0; i < module->declarations.count; i++)
        prefers_constants |=
            module->declarations.items[i].space == SPACE_CONST || module->declarations.items[i].space == SPACE_GLOBAL;
    for (uint32_t i = 0; i < module->definitions.count; i++)
        prefers_constants |= module->definitions.items[i].has_body && !module->definitions.items[i].is_kernel;
    return settings->state_in_global_memory || !prefers_constants;
}

void ptx_exact_check_start(struct ptx_exact_check *exact_check, const struct ptx_module *module, struct cg_unit *unit)
{
    struct ptx_job *job = module->job;
    *exact_check = (struct ptx_exact_check){
        .job = job, .unit = unit, .has_state_in_global_memory = keeps_state_in_global_memory(module)};
    for (enum ptx_calling calling = 0; calling < CALLING_INLINE; calling++)
        (void)snprintf(exact_check->copies[calling].name, sizeof exact_check->copies[calling].name,
                       "__cudaguard_check_%u%s", job->settings->unit, calling == CALLING_ABI ? "_abi" : "");
    (void)snprintf(unit->state_name, sizeof unit->state_name, CG_STATE_NAME, job->settings->unit);
}

static bool is_named(const char *name, size_t length, const char *wanted)
{
    return strlen(wanted) == length && memcmp(name, wanted, length) == 0;
}

static void expand_name(const struct ptx_exact_check *exact_check, const char *name, size_t length,
                        struct cg_text *output)
{
    if (is_named(name, length, "state"))
        cg_text_add(output, exact_check->unit->state_name);
    else if (is_named(name, length, "state_space"))
        cg_text_add(output, exact_check->has_state_in_global_memory ? "global" : "const");
    else if (is_named(name, length, "unit"))
        cg_text_printf(output, "%u", exact_check->job->settings->unit);
    else if (is_named(name, length, "provenance"))
        cg_text_printf(output, "%d", exact_check->job->settings->provenance);
    /* A number's name may be followed by a constant to add. */
    size_t stem = strcspn(name, "`+-");
    for (size_t i = 0; i < CG_COUNT(numbers); i++)
        if (is_named(name, stem, numbers[i].name))
            cg_text_printf(output, "%" PRId64, numbers[i].value + strtol(name + stem, NULL, 10));
}

void ptx_expand_source(const struct ptx_exact_check *exact_check, const char *text, const char *end,
                       struct cg_text *output)
{
    while (text < end) {
        size_t length = cg_min(strcspn(text, "`/"), (size_t)(end - text));
        cg_text_append(output, text, length);
        text += length;
        if (text == end)
            return;
        length = strcspn(text + 1, *text == '`' ? "`" : "\n");
        if (*text == '`')
            expand_name(exact_check, text + 1, length++, output);
        text += length + 1;
    }
}

static const char *body_source(void)
{
    return strstr(ptx_exact_check_source, "// The body");
}

static void add_body(const struct ptx_exact_check *exact_check, struct cg_text *output)
{
    ptx_expand_source(exact_check, body_source(), strchr(ptx_exact_check_source, '\0'), output);
}

void ptx_call_exact_check(struct ptx_exact_check *exact_check, enum ptx_calling calling, const char *stop,
                          const char *slots, uint32_t member, struct cg_text *output)
{
    if (calling != CALLING_INLINE) {
        exact_check->copies[calling].is_called = true;
        cg_text_printf(output, "call (%s), %s, (%s, %" PRIu32 ");", stop, exact_check->copies[calling].name, slots,
                       member);
        return;
    }
    cg_text_printf(output, "{" ARGUMENTS "\n\tmov.b32 %%slots, %s;\n\tmov.b32 %%member, %" PRIu32 ";", slots, member);
    add_body(exact_check, output);
    cg_text_printf(output, "\tmov.b32 %s, %%result;\n\t}", stop);
}

static void add_heading(const char *name, struct cg_text *output)
{
    cg_text_printf(output, "\n.func (.param .b32 cg_stop) %s(.param .b32 cg_slots, .param .b32 cg_member)", name);
}

static void define_members(const struct ptx_exact_check *exact_check, struct cg_text *output)
{
    /* exact_check.ptx says why the size is rounded. */
    uint64_t bytes = cg_round_up(MEMBER_BYTES * cg_max(exact_check->members.count, 1), 16);
    cg_text_printf(output, "\n.global .align 16 .u32 __cudaguard_members_%u[%" PRIu64 "] = {%s",
                   exact_check->job->settings->unit, bytes / sizeof(uint32_t), exact_check->members.count ? "" : "0");
    for (uint32_t i = 0; i < exact_check->members.count; i++) {
        uint32_t words[MEMBER_BYTES / sizeof(uint32_t)];
        memcpy(words, &exact_check->members.items[i], sizeof words);
        for (size_t k = 0; k < CG_COUNT(words); k++)
            cg_text_printf(output, "%s%" PRIu32, k ? "," : i ? ",\n" : "\n", words[k]);
    }
    cg_text_add(output, "};\n");
}

void ptx_declare_exact_check(const struct ptx_exact_check *exact_check, struct cg_text *output)
{
    ptx_expand_source(exact_check, ptx_exact_check_source, body_source(), output);
    define_members(exact_check, output);
    for (enum ptx_calling calling = 0; calling < CALLING_INLINE; calling++) {
        if (exact_check->copies[calling].is_called) {
            add_heading(exact_check->copies[calling].name, output);
            cg_text_add(output, ";\n");
        }
    }
}

void ptx_define_exact_check(const struct ptx_exact_check *exact_check, struct cg_text *output)
{
    for (enum ptx_calling calling = 0; calling < CALLING_INLINE; calling++) {
        const char *name = exact_check->copies[calling].name;
        if (!exact_check->copies[calling].is_called)
            continue;
        add_heading(name, output);
        cg_text_printf(output,
                       "\n{" ARGUMENTS "\n\tld.param.b32 %%slots, [cg_slots];\n\tld.param.b32 %%member, [cg_member];");
        add_body(exact_check, output);
        cg_text_add(output, "\tst.param.b32 [cg_stop], %result;\n\tret;\n}\n");
        /* Taking a function's address makes ptxas call it by the ABI. */
        if (calling == CALLING_ABI)
            cg_text_printf(output, ".global .align 16 .u64 %s_address[2] = {%s, 0};\n", name, name);
    }
}
