#include "libguard/report/details_text.h"

#include "libguard/report/position.h"
#include "libguard/support/paths.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_SUSPECTS = 4, MAX_ARGUMENTS = 8 };

static void add_what_happened(struct cg_text *text, const struct cg_details *details)
{
    bool wild = details->access && cg_details_is(details, CG_KIND_WILD_ACCESS);
    cg_text_add(text, cg_details_is(details, CG_KIND_FAULT) ? "device " : "");
    cg_add_plain(text, wild ? "wild" : details->kind);
    if (cg_details_is(details, CG_KIND_LEAK) && details->allocation.known) {
        cg_text_add(text, " of ");
        cg_add_buffer(text, &details->allocation, NULL);
    } else if (details->access) {
        cg_text_add(text, " ");
        cg_add_plain(text, details->access);
        if (details->size) {
            cg_text_add(text, " of ");
            cg_add_count(text, details->size, "byte");
        }
    }
}

static void add_culprit(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    if (details->kernel) {
        cg_text_add(text, " in kernel ");
        cg_add_name(text, style, details->kernel);
    } else if (cg_details_is_from(details, CG_DETECTOR_CANARY)) {
        cg_text_add(text, cg_details_is(details, CG_KIND_USE_AFTER_FREE) ? ", found in quarantine"
                                                                         : ", found in a guard zone");
    } else if (details->api && !cg_details_is(details, CG_KIND_LEAK)) {
        cg_text_add(text, cg_details_is_from(details, CG_DETECTOR_API) ? " in " : ", noticed by ");
        cg_add_plain(text, details->api);
        if (details->argument) {
            cg_text_add(text, ", argument ");
            cg_add_plain(text, details->argument);
        }
    }
    if (details->device > 0)
        cg_text_printf(text, ", on device %d", details->device);
}

void cg_details_headline(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    cg_add_ink(text, style, details->warning ? CG_INK_WARNING : CG_INK_ERROR);
    if (details->warning)
        cg_text_add(text, cg_details_is(details, CG_KIND_REJECTED_LAUNCH) ? "warning: " : "warning: possible ");
    add_what_happened(text, details);
    cg_add_ink(text, style, CG_INK_PLAIN);
    add_culprit(text, style, details);
}

void cg_details_title(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    cg_details_headline(text, style, details);
    if (details->file) {
        cg_text_add(text, " at ");
        cg_add_line(text, style, details->file, details->line);
    }
}

static void add_source(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    if (!details->file && !details->has_thread)
        return;
    cg_text_add(text, details->file ? "  at " : "  ");
    if (details->file) {
        cg_add_ink(text, style, CG_INK_BOLD);
        cg_add_line(text, style, details->file, details->line);
        cg_add_ink(text, style, CG_INK_PLAIN);
    }
    if (details->has_pc && !details->file)
        cg_text_printf(text, "at pc 0x%x", details->pc);
    if (details->has_thread)
        cg_text_printf(text, "%sby thread (%u,%u,%u) of block (%u,%u,%u)", details->file || details->has_pc ? ", " : "",
                       details->thread[0], details->thread[1], details->thread[2], details->block[0], details->block[1],
                       details->block[2]);
    cg_text_add(text, "\n");
    if (details->source) {
        cg_text_add(text, "      ");
        cg_add_plain(text, details->source);
        cg_text_add(text, "\n");
    }
    if (details->header_file) {
        cg_text_add(text, "  the access is in a library's code, at ");
        cg_add_line(text, style, details->header_file, details->header_line);
        cg_text_add(text, "\n");
    }
}

/* Appends where a pointer lies, such as "8 bytes into a 20-byte buffer". */
static void add_pointer_into(struct cg_text *text, uint64_t address, const struct cg_details_buffer *buffer,
                             const char *space)
{
    bool before = address < buffer->address;
    uint64_t distance = before ? buffer->address - address : address - buffer->address;
    if (distance)
        cg_add_count(text, distance, "byte");
    cg_text_add(text, !distance                 ? "at the start of "
                      : before                  ? " before "
                      : distance < buffer->size ? " into "
                                                : " from the start of ");
    cg_add_buffer(text, buffer, space);
}

static void add_address(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    if (!details->has_address || cg_details_is(details, CG_KIND_LEAK))
        return;
    if (details->allocation.known) {
        cg_add_position(text, style, details);
        return;
    }
    bool global = !details->space || strcmp(details->space, "global") == 0;
    cg_text_printf(text, "  address 0x%" PRIx64, details->address);
    if (!global) {
        cg_text_add(text, " of ");
        cg_add_plain(text, details->space);
        cg_text_add(text, " memory");
    } else if (details->address < 4096) {
        cg_text_add(text, details->address ? ": a null pointer plus an offset" : ": a null pointer");
    } else if (!cg_details_is(details, CG_KIND_MISALIGNED) && !details->landed_in.known) {
        cg_text_add(text, " is in no known buffer");
    }
    cg_text_add(text, "\n");
}

static void add_tuple(struct cg_text *text, const int64_t *numbers, size_t count)
{
    cg_text_add(text, "(");
    for (size_t i = 0; i < count; i++)
        cg_text_printf(text, "%s%" PRId64, i ? ", " : "", numbers[i]);
    cg_text_add(text, count == 1 ? ",)" : ")");
}

static void add_tensor(struct cg_text *text, const struct cg_details *details)
{
    const struct cg_details_tensor *tensor = &details->tensor;
    /* A library call's argument is in the headline. */
    if (details->kernel && details->argument) {
        cg_text_add(text, "  the pointer is the kernel's argument '");
        cg_add_plain(text, details->argument);
        cg_text_add(text, "'\n");
    }
    if (!tensor->dtype)
        return;
    cg_text_add(text, tensor->as_allocated ? "  tensor, as allocated: " : "  tensor: ");
    cg_add_plain(text, tensor->dtype);
    cg_text_add(text, ", shape ");
    add_tuple(text, tensor->shape, tensor->rank);
    cg_text_add(text, ", strides ");
    add_tuple(text, tensor->strides, tensor->rank);
    if (tensor->offset) {
        cg_text_add(text, ", starting ");
        cg_add_count(text, tensor->offset, "byte");
        cg_text_add(text, " into the buffer");
    }
    cg_text_add(text, "\n");
}

static void add_settings(struct cg_text *text, const char *label, struct cg_details_settings settings)
{
    for (size_t i = 0; i < settings.count; i++) {
        cg_text_add(text, i ? ", " : label);
        cg_add_plain(text, settings.items[i].name);
        cg_text_add(text, "=");
        cg_add_plain(text, settings.items[i].value);
    }
    cg_text_add(text, settings.count ? "\n" : "");
}

static void add_launch(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    const uint32_t *grid = details->shape.grid, *block = details->shape.block;
    if (grid[0])
        cg_text_printf(text, "  grid: (%u,%u,%u) blocks of (%u,%u,%u) threads\n", grid[0], grid[1], grid[2], block[0],
                       block[1], block[2]);
    add_settings(text, "  constants: ", details->constants);
    add_settings(text, "  configuration: ", details->config);
    if (!details->operator_name)
        return;
    cg_text_add(text, details->backward ? "  backward node: " : "  operator: ");
    cg_add_plain(text, details->operator_name);
    cg_text_add(text, details->inner_operator ? ", in " : "");
    cg_add_plain(text, details->inner_operator ? details->inner_operator : "");
    cg_text_add(text, details->backward && !details->forward_stack.count
                          ? " (torch.autograd.set_detect_anomaly(True) keeps the forward line)\n"
                          : "\n");
    cg_add_stack(text, style, 2, "forward call at", details->forward_stack);
}

static void add_buffers(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    if (details->allocation.known && !details->has_address && !cg_details_is(details, CG_KIND_LEAK)) {
        cg_text_add(text, "  it concerns ");
        cg_add_buffer(text, &details->allocation, details->space);
        cg_text_printf(text, " at 0x%" PRIx64 "\n", details->allocation.address);
    }
    cg_add_stack(text, style, 2, "buffer allocated at", details->allocation.stack);
    cg_add_stack(text, style, 2, "buffer freed at", details->allocation.freed_stack);
    if (details->landed_in.known && details->has_address) {
        cg_text_add(text, "  it landed ");
        add_pointer_into(text, details->address, &details->landed_in, details->space);
        cg_text_add(text, "\n");
        cg_add_stack(text, style, 6, "allocated at", details->landed_in.stack);
        cg_add_stack(text, style, 6, "freed at", details->landed_in.freed_stack);
    }
}

static void add_argument(struct cg_text *text, const struct cg_style *style, const struct cg_details_argument *argument)
{
    cg_text_printf(text, "      parameter %u = 0x%" PRIx64 ": ", argument->parameter, argument->value);
    if (argument->buffer.known)
        add_pointer_into(text, argument->value, &argument->buffer, NULL);
    else
        cg_text_add(text, argument->value ? "in no known buffer" : "null");
    struct cg_frames stack = argument->buffer.freed ? argument->buffer.freed_stack : argument->buffer.stack;
    if (stack.count) {
        cg_text_add(text, argument->buffer.freed ? ", freed at " : ", allocated at ");
        cg_add_frame(text, style, cg_user_frame(stack));
    }
    cg_text_add(text, "\n");
}

static void add_suspect(struct cg_text *text, const struct cg_style *style, const struct cg_details *details,
                        const struct cg_details_suspect *suspect)
{
    bool named_above = details->suspect_count == 1 && details->stack.count && details->mangled && suspect->mangled &&
                       strcmp(details->mangled, suspect->mangled) == 0;
    if (named_above && !suspect->argument_count) {
        cg_text_add(text, suspect->in_graph ? "  it ran in a graph\n" : "");
        return;
    }
    cg_text_add(text, named_above ? "  the launch's pointers" : "  suspect: kernel ");
    if (!named_above)
        cg_add_name(text, style, suspect->kernel ? suspect->kernel : "(unnamed)");
    cg_text_printf(text, "%s%s\n", suspect->in_graph ? ", in a graph" : "", named_above ? ":" : "");
    if (!named_above)
        cg_add_stack(text, style, 6, "launched at", suspect->stack);
    size_t shown = style->whole ? suspect->argument_count : cg_min(suspect->argument_count, MAX_ARGUMENTS);
    for (size_t i = 0; i < suspect->argument_count; i++) {
        if (i < shown || suspect->arguments[i].buffer.freed)
            add_argument(text, style, &suspect->arguments[i]);
    }
    if (shown < suspect->argument_count)
        cg_text_printf(text, "      (verbosity=2 shows all %zu pointers)\n", suspect->argument_count);
}

static void add_suspects(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    size_t shown = style->whole ? details->suspect_count : cg_min(details->suspect_count, MAX_SUSPECTS);
    for (size_t i = 0; i < shown; i++)
        add_suspect(text, style, details, &details->suspects[i]);
    if (shown < details->suspect_count)
        cg_text_printf(text, "  (verbosity=2 shows all %zu suspects)\n", details->suspect_count);
}

/* PyTorch's backward pass runs on a thread with no frame of the user's. The operator says more than its own frames. */
static bool is_only_pytorch(const struct cg_details *details)
{
    const struct cg_frame *frame = details->operator_name ? cg_user_frame(details->stack) : NULL;
    return frame && frame->module && cg_starts_with(cg_path_last_part(frame->module), "libtorch");
}

static const char *stack_label(const struct cg_details *details)
{
    if (details->capture_stack.count)
        return "graph launched at";
    if (details->kernel)
        return "kernel launched at";
    if (!cg_details_is_from(details, CG_DETECTOR_API))
        return "noticed at";
    return cg_details_is(details, CG_KIND_DOUBLE_FREE) ? "freed again at" : "call made at";
}

void cg_details_text(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    cg_add_prefix(text, style);
    cg_details_headline(text, style, details);
    cg_text_add(text, "\n");
    add_source(text, style, details);
    add_address(text, style, details);
    add_tensor(text, details);
    add_buffers(text, style, details);
    cg_add_stack(text, style, 2, "kernel captured at", details->capture_stack);
    if (!cg_details_is(details, CG_KIND_LEAK) && (style->whole || !is_only_pytorch(details)))
        cg_add_stack(text, style, 2, stack_label(details), details->stack);
    add_launch(text, style, details);
    if (details->library && !details->file) {
        cg_text_add(text, "  kernel loaded from ");
        cg_add_plain(text, cg_path_below(style->folder, details->library));
        cg_text_add(text, "\n");
    }
    add_suspects(text, style, details);
    if (details->note) {
        cg_text_add(text, "  ");
        cg_add_plain(text, details->note);
        cg_text_add(text, "\n");
    }
}

static bool lacks_lines(struct cg_frames stack)
{
    return stack.count && !cg_user_frame(stack)->runtime && !cg_user_frame(stack)->file;
}

bool cg_details_hint(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    bool kernel = cg_details_is_from(details, CG_DETECTOR_ACCESS) && !details->file;
    if (!kernel && (!lacks_lines(details->stack) || is_only_pytorch(details)) &&
        !lacks_lines(details->allocation.stack))
        return false;
    cg_add_ink(text, style, CG_INK_FAINT);
    cg_text_printf(text, "  Building with -g -lineinfo would add the missing %s lines.", kernel ? "source" : "host");
    cg_add_ink(text, style, CG_INK_PLAIN);
    cg_text_add(text, "\n");
    return true;
}
