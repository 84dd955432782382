#include "shim/launcher/json_record.h"

#include <string.h>

static struct cg_frames read_stack(struct cg_finding_record *record, const struct cg_json *object, const char *key)
{
    const struct cg_json *frames = cg_json_member(object, key);
    struct cg_frames stack = {cg_record_own_array(record, cg_json_length(frames), sizeof *stack.items), 0};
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

static struct cg_record_buffer read_buffer(struct cg_finding_record *record, const struct cg_json *object,
                                           const char *key)
{
    const struct cg_json *buffer = cg_json_member(object, key);
    struct cg_frames freed_stack = read_stack(record, buffer, "freed_stack");
    return (struct cg_record_buffer){.known = buffer != NULL,
                                     .freed = cg_json_get_flag(buffer, "freed") || freed_stack.count,
                                     .address = cg_json_get_number(buffer, "address"),
                                     .size = cg_json_get_number(buffer, "size"),
                                     .name = cg_json_get_string(buffer, "name"),
                                     .stack = read_stack(record, buffer, "stack"),
                                     .freed_stack = freed_stack};
}

static struct cg_record_suspect read_suspect(struct cg_finding_record *record, const struct cg_json *object)
{
    const struct cg_json *arguments = cg_json_member(object, "arguments");
    struct cg_record_suspect suspect = {
        .kernel = cg_json_get_string(object, "kernel"),
        .mangled = cg_json_get_string(object, "mangled"),
        .stack = read_stack(record, object, "stack"),
        .in_graph = cg_json_get_flag(object, "in_graph"),
        .arguments = cg_record_own_array(record, cg_json_length(arguments), sizeof *suspect.arguments)};
    CG_JSON_EACH (argument, suspect.arguments ? arguments : NULL) {
        suspect.arguments[suspect.argument_count++] = (struct cg_record_argument){
            (unsigned)cg_json_get_number(argument, "parameter"), cg_json_get_number(argument, "value"),
            read_buffer(record, argument, "allocation")};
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

void cg_record_from_json(struct cg_finding_record *record, const struct cg_json *finding)
{
    const char *severity = cg_json_get_string(finding, "severity");
    *record = (struct cg_finding_record){
        .warning = severity && strcmp(severity, "warning") == 0,
        .has_address = cg_json_member(finding, "address") != NULL,
        .address = cg_json_get_number(finding, "address"),
        .size = cg_json_get_number(finding, "size"),
        .device = cg_json_member(finding, "device") ? (int)cg_json_get_number(finding, "device") : -1,
        .line = (unsigned)cg_json_get_number(finding, "line"),
        .site = (unsigned)cg_json_get_number(finding, "site")};
    for (size_t i = 0; i < CG_RECORD_STRING_COUNT; i++) {
        const struct cg_record_string *member = &cg_record_strings[i];
        *(const char **)((char *)record + member->offset) = cg_json_get_string(finding, member->key);
    }
    if (!record->kind)
        record->kind = "unknown";
    record->has_thread = read_triple(record->block, cg_json_member(finding, "block")) &&
                         read_triple(record->thread, cg_json_member(finding, "thread"));
    record->stack = read_stack(record, finding, "stack");
    record->allocation = read_buffer(record, finding, "allocation");
    record->landed_in = read_buffer(record, finding, "landed_in");
    const struct cg_json *suspects = cg_json_member(finding, "suspects");
    record->suspects = cg_record_own_array(record, cg_json_length(suspects), sizeof *record->suspects);
    CG_JSON_EACH (suspect, record->suspects ? suspects : NULL)
        record->suspects[record->suspect_count++] = read_suspect(record, suspect);
}
