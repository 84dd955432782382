/* Turns a detector's finding into a record. */
#include "libguard/report/record.h"

#include <string.h>

static const char *const access_words[] = {
    [CG_ACCESS_READ] = "read", [CG_ACCESS_WRITE] = "write", [CG_ACCESS_ATOMIC] = "atomic"};

static const char *const space_words[] = {[CG_SPACE_GLOBAL] = "global",
                                          [CG_SPACE_SHARED] = "shared",
                                          [CG_SPACE_LOCAL] = "local",
                                          [CG_SPACE_CONSTANT] = "constant"};

static const char *copy(struct cg_finding_record *record, const char *string)
{
    return string && *string ? cg_record_own(record, strdup(string)) : NULL;
}

static const char *copy_demangled(struct cg_finding_record *record, const char *name)
{
    const char *demangled = name ? cg_record_own(record, cg_demangle(name)) : NULL;
    return demangled ? demangled : copy(record, name);
}

static struct cg_record_buffer describe_buffer(struct cg_finding_record *record, const struct cg_buffer *buffer)
{
    if (!buffer->known)
        return (struct cg_record_buffer){0};
    return (struct cg_record_buffer){.known = true,
                                     .freed = buffer->freed,
                                     .address = buffer->address,
                                     .size = buffer->size,
                                     .name = copy_demangled(record, buffer->name),
                                     .stack = cg_stack_frames(buffer->stack),
                                     .freed_stack = cg_stack_frames(buffer->freed_stack)};
}

static struct cg_record_suspect describe_suspect(struct cg_finding_record *record, const struct cg_suspect *suspect)
{
    struct cg_record_suspect result = {
        .kernel = copy_demangled(record, suspect->mangled),
        .mangled = copy(record, suspect->mangled),
        .stack = cg_stack_frames(suspect->stack),
        .in_graph = suspect->in_graph,
        .arguments = cg_record_own_array(record, suspect->argument_count, sizeof *result.arguments)};
    for (size_t i = 0; result.arguments && i < suspect->argument_count; i++) {
        const struct cg_pointer_argument *argument = &suspect->arguments[i];
        result.arguments[result.argument_count++] = (struct cg_record_argument){
            argument->parameter, argument->value, describe_buffer(record, &argument->buffer)};
    }
    return result;
}

void cg_record_describe(struct cg_finding_record *record, const struct cg_finding *finding)
{
    *record = (struct cg_finding_record){.kind = cg_kind_words[finding->kind],
                                         .detector = cg_detector_words[finding->detector],
                                         .access = access_words[finding->access],
                                         .space = space_words[finding->space],
                                         .warning = finding->severity == CG_SEVERITY_WARNING,
                                         .has_address = finding->has_address,
                                         .has_thread = finding->has_thread,
                                         .address = finding->address,
                                         .size = finding->size,
                                         .device = finding->device,
                                         .site = finding->site,
                                         .stack = cg_stack_frames(finding->stack)};
    memcpy(record->block, finding->block, sizeof record->block);
    memcpy(record->thread, finding->thread, sizeof record->thread);
    record->api = copy(record, finding->api);
    record->kernel = copy_demangled(record, finding->mangled);
    record->mangled = copy(record, finding->mangled);
    record->library = copy(record, finding->library);
    record->note = copy(record, finding->note);
    record->allocation = describe_buffer(record, &finding->allocation);
    record->landed_in = describe_buffer(record, &finding->landed_in);
    record->suspects = cg_record_own_array(record, finding->suspect_count, sizeof *record->suspects);
    for (size_t i = 0; record->suspects && i < finding->suspect_count; i++)
        record->suspects[record->suspect_count++] = describe_suspect(record, &finding->suspects[i]);

    if (finding->file && finding->line) {
        record->file = copy(record, finding->file);
        record->line = finding->line;
    } else if (!finding->mangled && (finding->detector == CG_DETECTOR_API || finding->kind == CG_KIND_LEAK)) {
        record->file = cg_record_blamed_line(record, &record->line);
    }
}
