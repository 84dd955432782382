#include "shim/launcher/log_fields.h"

#include <string.h>

static struct cg_frames read_stack(struct cg_details *details, const struct cg_json *object, const char *key)
{
    const struct cg_json *frames = cg_json_member(object, key);
    struct cg_frames stack = {cg_details_own_array(details, cg_json_length(frames), sizeof *stack.items), 0};
    CG_JSON_EACH (frame, stack.items ? frames : NULL) {
        stack.items[stack.count++] = (struct cg_frame){.function = cg_json_get_string(frame, "function"),
                                                       .file = cg_json_get_string(frame, "file"),
                                                       .module = cg_json_get_string(frame, "module"),
                                                       .line = (unsigned)cg_json_get_number(frame, "line"),
                                                       .offset = cg_json_get_number(frame, "offset"),
                                                       .python = cg_json_get_flag(frame, "python"),
                                                       .runtime = cg_json_get_flag(frame, "runtime")};
    }
    return stack;
}

static struct cg_details_buffer read_buffer(struct cg_details *details, const struct cg_json *object, const char *key)
{
    const struct cg_json *buffer = cg_json_member(object, key);
    struct cg_frames freed_stack = read_stack(details, buffer, "freed_stack");
    return (struct cg_details_buffer){.known = buffer != NULL,
                                      .freed = cg_json_get_flag(buffer, "freed") || freed_stack.count,
                                      .address = cg_json_get_number(buffer, "address"),
                                      .size = cg_json_get_number(buffer, "size"),
                                      .name = cg_json_get_string(buffer, "name"),
                                      .stack = read_stack(details, buffer, "stack"),
                                      .freed_stack = freed_stack};
}

static struct cg_details_suspect read_suspect(struct cg_details *details, const struct cg_json *object)
{
    const struct cg_json *arguments = cg_json_member(object, "arguments");
    struct cg_details_suspect suspect = {
        .kernel = cg_json_get_string(object, "kernel"),
        .mangled = cg_json_get_string(object, "mangled"),
        .stack = read_stack(details, object, "stack"),
        .in_graph = cg_json_get_flag(object, "in_graph"),
        .arguments = cg_details_own_array(details, cg_json_length(arguments), sizeof *suspect.arguments)};
    CG_JSON_EACH (argument, suspect.arguments ? arguments : NULL) {
        suspect.arguments[suspect.argument_count++] = (struct cg_details_argument){
            (unsigned)cg_json_get_number(argument, "parameter"), cg_json_get_number(argument, "value"),
            read_buffer(details, argument, "allocation")};
    }
    return suspect;
}

static bool read_triple(uint32_t triple[3], const struct cg_json *array)
{
    size_t count = 0;
    CG_JSON_EACH (element, cg_json_length(array) == 3 ? array : NULL)
        triple[count++] = (uint32_t)cg_json_as_number(element);
    return count == 3;
}

void cg_details_from_json(struct cg_details *details, const struct cg_json *finding)
{
    const char *severity = cg_json_get_string(finding, "severity");
    *details = (struct cg_details){
        .warning = severity && strcmp(severity, "warning") == 0,
        .has_address = cg_json_member(finding, "address") != NULL,
        .address = cg_json_get_number(finding, "address"),
        .size = cg_json_get_number(finding, "size"),
        .device = cg_json_member(finding, "device") ? (int)cg_json_get_number(finding, "device") : -1,
        .line = (unsigned)cg_json_get_number(finding, "line"),
        .site = (unsigned)cg_json_get_number(finding, "site")};
    for (size_t i = 0; i < CG_DETAILS_STRING_COUNT; i++) {
        const struct cg_details_string *member = &cg_details_strings[i];
        *(const char **)((char *)details + member->offset) = cg_json_get_string(finding, member->key);
    }
    if (!details->kind)
        details->kind = "unknown";
    details->has_thread = read_triple(details->block, cg_json_member(finding, "block")) &&
                          read_triple(details->thread, cg_json_member(finding, "thread"));
    details->stack = read_stack(details, finding, "stack");
    details->allocation = read_buffer(details, finding, "allocation");
    details->landed_in = read_buffer(details, finding, "landed_in");
    const struct cg_json *suspects = cg_json_member(finding, "suspects");
    details->suspects = cg_details_own_array(details, cg_json_length(suspects), sizeof *details->suspects);
    CG_JSON_EACH (suspect, details->suspects ? suspects : NULL)
        details->suspects[details->suspect_count++] = read_suspect(details, suspect);
}
