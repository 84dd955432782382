/* Turns a detector's finding into its details, by demangling its names and symbolising its stacks. */
#include "libguard/report/annotated.h"
#include "libguard/report/argument_name.h"
#include "libguard/report/details.h"
#include "libguard/report/original_source.h"
#include "libguard/report/source_line.h"

#include <string.h>

static const char *const access_words[] = {
    [CG_ACCESS_READ] = "read", [CG_ACCESS_WRITE] = "write", [CG_ACCESS_ATOMIC] = "atomic"};

static const char *const space_words[] = {[CG_SPACE_GLOBAL] = "global",
                                          [CG_SPACE_SHARED] = "shared",
                                          [CG_SPACE_LOCAL] = "local",
                                          [CG_SPACE_CONSTANT] = "constant",
                                          [CG_SPACE_HOST] = "host"};

static const char *copy_demangled(struct cg_details *details, const char *name)
{
    const char *demangled = name ? cg_details_own(details, cg_demangle(name)) : NULL;
    return demangled ? demangled : cg_details_copy(details, name);
}

static struct cg_details_buffer describe_buffer(struct cg_details *details, const struct cg_buffer *buffer)
{
    if (!buffer->known)
        return (struct cg_details_buffer){0};
    return (struct cg_details_buffer){.known = true,
                                      .freed = buffer->freed,
                                      .address = buffer->address,
                                      .size = buffer->size,
                                      .name = copy_demangled(details, buffer->name),
                                      .stack = cg_stack_frames(buffer->stack),
                                      .freed_stack = cg_stack_frames(buffer->freed_stack)};
}

static struct cg_details_suspect describe_suspect(struct cg_details *details, const struct cg_suspect *suspect)
{
    struct cg_details_suspect result = {
        .kernel = copy_demangled(details, suspect->mangled),
        .mangled = cg_details_copy(details, suspect->mangled),
        .stack = cg_stack_frames(suspect->stack),
        .in_graph = suspect->in_graph,
        .newest = suspect->newest,
        .arguments = cg_details_own_array(details, suspect->argument_count, sizeof *result.arguments)};
    for (size_t i = 0; result.arguments && i < suspect->argument_count; i++) {
        const struct cg_pointer_argument *argument = &suspect->arguments[i];
        result.arguments[result.argument_count++] = (struct cg_details_argument){
            argument->parameter, argument->value, describe_buffer(details, &argument->buffer)};
    }
    return result;
}

static void name_argument_from_source(struct cg_details *details, const struct cg_finding *finding)
{
    if (details->argument || !details->kernel || !finding->launch.has_parameter)
        return;
    struct cg_text source = cg_source_text(NULL, finding->file);
    details->argument =
        cg_details_own(details, cg_argument_name(cg_text_string(&source), details->kernel, finding->launch.parameter,
                                                 finding->launch.parameter_count));
    cg_text_free(&source);
}

void cg_details_of(struct cg_details *details, const struct cg_finding *finding)
{
    *details = (struct cg_details){.kind = cg_kind_words[finding->kind],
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
                                   .has_pc = finding->has_pc,
                                   .pc = finding->pc,
                                   .shape = finding->launch.shape,
                                   .stack = cg_stack_frames(finding->stack),
                                   .capture_stack = cg_stack_frames(finding->capture_stack)};
    memcpy(details->block, finding->block, sizeof details->block);
    memcpy(details->thread, finding->thread, sizeof details->thread);
    details->api = cg_details_copy(details, finding->api);
    details->argument = cg_details_copy(details, finding->argument);
    details->kernel = copy_demangled(details, finding->mangled);
    details->mangled = cg_details_copy(details, finding->mangled);
    details->library = cg_details_copy(details, finding->library);
    details->note = cg_details_copy(details, finding->note);
    details->allocation = describe_buffer(details, &finding->allocation);
    details->landed_in = describe_buffer(details, &finding->landed_in);
    details->suspects = cg_details_own_array(details, finding->suspect_count, sizeof *details->suspects);
    for (size_t i = 0; details->suspects && i < finding->suspect_count; i++)
        details->suspects[details->suspect_count++] = describe_suspect(details, &finding->suspects[i]);
    cg_details_add_annotations(details, finding);
    name_argument_from_source(details, finding);

    if (finding->file && finding->line) {
        details->file = cg_details_copy(details, finding->file);
        details->header_file = cg_details_copy(details, finding->header_file);
        details->header_line = finding->header_line;
        details->line = finding->line;
        cg_details_find_original(details);
        cg_details_blame_user(details);
    } else if (!finding->mangled && (finding->detector == CG_DETECTOR_API || finding->kind == CG_KIND_LEAK)) {
        details->file = cg_details_blamed_line(details, &details->line);
    }
}
