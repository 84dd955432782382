#include "libguard/report/details_json.h"

#include "libguard/report/json_writer.h"

static void add_stack(struct cg_text *json, const char *key, struct cg_frames stack)
{
    cg_json_open(json, key, '[');
    for (size_t i = 0; i < stack.count; i++) {
        const struct cg_frame *frame = &stack.items[i];
        cg_json_open(json, NULL, '{');
        cg_json_string(json, "function", frame->function);
        cg_json_string(json, "file", frame->file);
        if (frame->line)
            cg_json_number(json, "line", frame->line);
        cg_json_string(json, "module", frame->module);
        if (!frame->python)
            cg_json_address(json, "offset", frame->offset);
        cg_json_flag(json, "python", frame->python);
        cg_json_flag(json, "runtime", frame->runtime);
        cg_json_close(json, '}');
    }
    cg_json_close(json, ']');
}

static void add_buffer(struct cg_text *json, const char *key, const struct cg_details_buffer *buffer)
{
    if (!buffer->known)
        return;
    cg_json_open(json, key, '{');
    cg_json_number(json, "size", buffer->size);
    cg_json_address(json, "address", buffer->address);
    cg_json_string(json, "name", buffer->name);
    cg_json_flag(json, "freed", buffer->freed);
    add_stack(json, "stack", buffer->stack);
    add_stack(json, "freed_stack", buffer->freed_stack);
    cg_json_close(json, '}');
}

static void add_triple(struct cg_text *json, const char *key, const uint32_t triple[3])
{
    cg_json_open(json, key, '[');
    for (size_t i = 0; i < 3; i++)
        cg_json_number(json, NULL, triple[i]);
    cg_json_close(json, ']');
}

static void add_suspect(struct cg_text *json, const struct cg_details_suspect *suspect)
{
    cg_json_open(json, NULL, '{');
    cg_json_string(json, "kernel", suspect->kernel);
    cg_json_string(json, "mangled", suspect->mangled);
    cg_json_flag(json, "in_graph", suspect->in_graph);
    cg_json_flag(json, "newest", suspect->newest);
    add_stack(json, "stack", suspect->stack);
    cg_json_open(json, "arguments", '[');
    for (size_t i = 0; i < suspect->argument_count; i++) {
        cg_json_open(json, NULL, '{');
        cg_json_number(json, "parameter", suspect->arguments[i].parameter);
        cg_json_address(json, "value", suspect->arguments[i].value);
        add_buffer(json, "allocation", &suspect->arguments[i].buffer);
        cg_json_close(json, '}');
    }
    cg_json_close(json, ']');
    cg_json_close(json, '}');
}

static void add_numbers(struct cg_text *json, const char *key, const int64_t *numbers, size_t count)
{
    cg_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        cg_json_signed(json, NULL, numbers[i]);
    cg_json_close(json, ']');
}

static void add_tensor(struct cg_text *json, const struct cg_details_tensor *tensor)
{
    if (!tensor->dtype)
        return;
    cg_json_open(json, "tensor", '{');
    add_numbers(json, "shape", tensor->shape, tensor->rank);
    cg_json_string(json, "dtype", tensor->dtype);
    add_numbers(json, "strides", tensor->strides, tensor->rank);
    cg_json_number(json, "element_size", tensor->element_size);
    if (tensor->offset)
        cg_json_number(json, "offset", tensor->offset);
    cg_json_flag(json, "as_allocated", tensor->as_allocated);
    cg_json_close(json, '}');
}

static void add_settings(struct cg_text *json, const char *key, struct cg_details_settings settings)
{
    if (!settings.count)
        return;
    cg_json_open(json, key, '{');
    for (size_t i = 0; i < settings.count; i++)
        cg_json_string(json, settings.items[i].name, settings.items[i].value);
    cg_json_close(json, '}');
}

static void add_launch(struct cg_text *json, const struct cg_details *details)
{
    if (details->shape.grid[0]) {
        add_triple(json, "grid", details->shape.grid);
        add_triple(json, "block_size", details->shape.block);
    }
    add_settings(json, "constants", details->constants);
    add_settings(json, "config", details->config);
    cg_json_flag(json, "backward", details->backward);
    if (details->forward_stack.count)
        add_stack(json, "forward_stack", details->forward_stack);
}

static void add_place(struct cg_text *json, const struct cg_details *details)
{
    if (details->line)
        cg_json_number(json, "line", details->line);
    else if (cg_details_is_from(details, CG_DETECTOR_ACCESS))
        cg_json_number(json, "site", details->site);
    if (details->header_line)
        cg_json_number(json, "header_line", details->header_line);
    if (details->generated_line)
        cg_json_number(json, "generated_line", details->generated_line);
    if (details->has_pc)
        cg_json_number(json, "pc", details->pc);
    if (details->size)
        cg_json_number(json, "size", details->size);
    if (details->has_address && details->allocation.known)
        cg_json_signed(json, "offset", cg_details_offset(details));
    if (details->has_address)
        cg_json_address(json, "address", details->address);
    if (details->device >= 0)
        cg_json_signed(json, "device", details->device);
    if (details->has_thread) {
        add_triple(json, "block", details->block);
        add_triple(json, "thread", details->thread);
    }
}

void cg_details_json(struct cg_text *json, const struct cg_details *details)
{
    cg_json_string(json, "severity", cg_details_severity(details));
    for (size_t i = 0; i < CG_DETAILS_STRING_COUNT; i++) {
        const struct cg_details_string *member = &cg_details_strings[i];
        cg_json_string(json, member->key, *(const char *const *)((const char *)details + member->offset));
    }
    add_place(json, details);
    add_tensor(json, &details->tensor);
    add_launch(json, details);
    add_stack(json, "stack", details->stack);
    if (details->capture_stack.count)
        add_stack(json, "capture_stack", details->capture_stack);
    add_buffer(json, "allocation", &details->allocation);
    add_buffer(json, "landed_in", &details->landed_in);
    if (details->suspect_count) {
        cg_json_open(json, "suspects", '[');
        for (size_t i = 0; i < details->suspect_count; i++)
            add_suspect(json, &details->suspects[i]);
        cg_json_close(json, ']');
    }
}
