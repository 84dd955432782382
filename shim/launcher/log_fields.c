#include "shim/launcher/log_fields.h"

#include <json_object_iterator.h>
#include <string.h>

const char *cg_log_string(const json_object *object, const char *key)
{
    json_object *value = json_object_object_get(object, key);
    return json_object_get_string_len(value) ? json_object_get_string(value) : NULL;
}

bool cg_log_flag(const json_object *object, const char *key)
{
    const json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, json_type_boolean) && json_object_get_boolean(value);
}

/* json-c gives the text of a value of any type. The text of anything but a number or a string starts with no digit. */
static uint64_t number_of(json_object *value)
{
    const char *text = json_object_get_string(value);
    return text ? strtoull(text, NULL, strncmp(text, "0x", 2) == 0 ? 16 : 10) : 0;
}

uint64_t cg_log_number(const json_object *object, const char *key)
{
    return number_of(json_object_object_get(object, key));
}

size_t cg_log_array(const json_object *object, const char *key, json_object **array)
{
    *array = json_object_object_get(object, key);
    return json_object_is_type(*array, json_type_array) ? json_object_array_length(*array) : 0;
}

static const char *copy_string(struct cg_details *details, const json_object *object, const char *key)
{
    return cg_details_copy(details, cg_log_string(object, key));
}

static struct cg_frames read_stack(struct cg_details *details, const json_object *object, const char *key)
{
    json_object *frames;
    size_t count = cg_log_array(object, key, &frames);
    struct cg_frames stack = {cg_details_own_array(details, count, sizeof *stack.items), 0};
    for (size_t i = 0; stack.items && i < count; i++) {
        const json_object *frame = json_object_array_get_idx(frames, i);
        stack.items[stack.count++] = (struct cg_frame){.function = copy_string(details, frame, "function"),
                                                       .file = copy_string(details, frame, "file"),
                                                       .module = copy_string(details, frame, "module"),
                                                       .line = (unsigned)cg_log_number(frame, "line"),
                                                       .offset = cg_log_number(frame, "offset"),
                                                       .python = cg_log_flag(frame, "python"),
                                                       .runtime = cg_log_flag(frame, "runtime")};
    }
    return stack;
}

static struct cg_details_buffer read_buffer(struct cg_details *details, const json_object *object, const char *key)
{
    const json_object *buffer = json_object_object_get(object, key);
    struct cg_frames freed_stack = read_stack(details, buffer, "freed_stack");
    return (struct cg_details_buffer){.known = buffer != NULL,
                                      .freed = cg_log_flag(buffer, "freed") || freed_stack.count,
                                      .address = cg_log_number(buffer, "address"),
                                      .size = cg_log_number(buffer, "size"),
                                      .name = copy_string(details, buffer, "name"),
                                      .stack = read_stack(details, buffer, "stack"),
                                      .freed_stack = freed_stack};
}

static struct cg_details_suspect read_suspect(struct cg_details *details, const json_object *object)
{
    json_object *arguments;
    size_t count = cg_log_array(object, "arguments", &arguments);
    struct cg_details_suspect suspect = {.kernel = copy_string(details, object, "kernel"),
                                         .mangled = copy_string(details, object, "mangled"),
                                         .stack = read_stack(details, object, "stack"),
                                         .in_graph = cg_log_flag(object, "in_graph"),
                                         .newest = cg_log_flag(object, "newest"),
                                         .arguments = cg_details_own_array(details, count, sizeof *suspect.arguments)};
    for (size_t i = 0; suspect.arguments && i < count; i++) {
        const json_object *argument = json_object_array_get_idx(arguments, i);
        suspect.arguments[suspect.argument_count++] = (struct cg_details_argument){
            (unsigned)cg_log_number(argument, "parameter"), cg_log_number(argument, "value"),
            read_buffer(details, argument, "allocation")};
    }
    return suspect;
}

static bool read_triple(uint32_t triple[3], const json_object *object, const char *key)
{
    json_object *array;
    size_t count = cg_log_array(object, key, &array);
    for (size_t i = 0; count == 3 && i < count; i++)
        triple[i] = (uint32_t)number_of(json_object_array_get_idx(array, i));
    return count == 3;
}

static struct cg_details_tensor read_tensor(struct cg_details *details, const json_object *object)
{
    json_object *shape, *strides;
    struct cg_details_tensor tensor = {.dtype = copy_string(details, object, "dtype"),
                                       .element_size = cg_log_number(object, "element_size"),
                                       .offset = cg_log_number(object, "offset"),
                                       .rank = cg_log_array(object, "shape", &shape),
                                       .as_allocated = cg_log_flag(object, "as_allocated")};
    if (!tensor.dtype || !tensor.element_size || tensor.rank > CG_MAX_RANK ||
        cg_log_array(object, "strides", &strides) != tensor.rank)
        return (struct cg_details_tensor){0};
    for (size_t i = 0; i < tensor.rank; i++) {
        tensor.shape[i] = (int64_t)number_of(json_object_array_get_idx(shape, i));
        tensor.strides[i] = (int64_t)number_of(json_object_array_get_idx(strides, i));
    }
    return tensor;
}

static struct cg_details_settings read_settings(struct cg_details *details, const json_object *finding, const char *key)
{
    json_object *object = json_object_object_get(finding, key);
    size_t count = json_object_is_type(object, json_type_object) ? (size_t)json_object_object_length(object) : 0;
    struct cg_details_settings settings = {cg_details_own_array(details, count, sizeof *settings.items), 0};
    if (!settings.items)
        return settings;
    struct json_object_iterator at = json_object_iter_begin(object);
    for (size_t i = 0; i < count; i++, json_object_iter_next(&at)) {
        const char *name = cg_details_copy(details, json_object_iter_peek_name(&at));
        const char *value = name ? copy_string(details, object, name) : NULL;
        if (name)
            settings.items[settings.count++] = (struct cg_details_setting){name, value ? value : ""};
    }
    return settings;
}

static void read_launch(struct cg_details *details, const json_object *finding)
{
    if (!read_triple(details->shape.grid, finding, "grid") || !read_triple(details->shape.block, finding, "block_size"))
        details->shape = (struct cg_launch_shape){0};
    details->constants = read_settings(details, finding, "constants");
    details->config = read_settings(details, finding, "config");
    details->backward = cg_log_flag(finding, "backward");
    details->forward_stack = read_stack(details, finding, "forward_stack");
}

void cg_details_from_json(struct cg_details *details, const json_object *finding)
{
    const char *severity = cg_log_string(finding, "severity");
    *details = (struct cg_details){
        .warning = severity && strcmp(severity, "warning") == 0,
        .has_address = json_object_object_get(finding, "address") != NULL,
        .address = cg_log_number(finding, "address"),
        .size = cg_log_number(finding, "size"),
        .device = json_object_object_get(finding, "device") ? (int)cg_log_number(finding, "device") : -1,
        .line = (unsigned)cg_log_number(finding, "line"),
        .header_line = (unsigned)cg_log_number(finding, "header_line"),
        .generated_line = (unsigned)cg_log_number(finding, "generated_line"),
        .has_pc = json_object_object_get(finding, "pc") != NULL,
        .pc = (unsigned)cg_log_number(finding, "pc"),
        .site = (unsigned)cg_log_number(finding, "site")};
    for (size_t i = 0; i < CG_DETAILS_STRING_COUNT; i++) {
        const struct cg_details_string *member = &cg_details_strings[i];
        *(const char **)((char *)details + member->offset) = copy_string(details, finding, member->key);
    }
    if (!details->kind)
        details->kind = "unknown";
    details->has_thread =
        read_triple(details->block, finding, "block") && read_triple(details->thread, finding, "thread");
    details->tensor = read_tensor(details, json_object_object_get(finding, "tensor"));
    read_launch(details, finding);
    details->stack = read_stack(details, finding, "stack");
    details->capture_stack = read_stack(details, finding, "capture_stack");
    cg_details_blame_user(details); /* older logs have the header's line as the finding's own */
    details->allocation = read_buffer(details, finding, "allocation");
    details->landed_in = read_buffer(details, finding, "landed_in");
    json_object *suspects;
    size_t count = cg_log_array(finding, "suspects", &suspects);
    details->suspects = cg_details_own_array(details, count, sizeof *details->suspects);
    for (size_t i = 0; details->suspects && i < count; i++)
        details->suspects[details->suspect_count++] = read_suspect(details, json_object_array_get_idx(suspects, i));
}
