#include "libguard/report/record_text.h"

#include "libguard/report/position.h"
#include "libguard/support/paths.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_SUSPECTS = 4, MAX_ARGUMENTS = 8 };

static void add_what_happened(struct cg_text *text, const struct cg_finding_record *record)
{
    bool wild = record->access && cg_record_is(record, CG_KIND_WILD_ACCESS);
    cg_text_add(text, cg_record_is(record, CG_KIND_FAULT) ? "device " : "");
    cg_add_plain(text, wild ? "wild" : record->kind);
    if (cg_record_is(record, CG_KIND_LEAK) && record->allocation.known) {
        cg_text_add(text, " of ");
        cg_add_buffer(text, &record->allocation, NULL);
    } else if (record->access) {
        cg_text_add(text, " ");
        cg_add_plain(text, record->access);
        if (record->size) {
            cg_text_add(text, " of ");
            cg_add_count(text, record->size, "byte");
        }
    }
}

static void add_culprit(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    if (record->kernel) {
        cg_text_add(text, " in kernel ");
        cg_add_name(text, style, record->kernel);
    } else if (cg_record_is_from(record, CG_DETECTOR_CANARY)) {
        cg_text_add(text,
                    cg_record_is(record, CG_KIND_USE_AFTER_FREE) ? ", found in quarantine" : ", found in a guard zone");
    } else if (record->api && !cg_record_is(record, CG_KIND_LEAK)) {
        cg_text_add(text, cg_record_is_from(record, CG_DETECTOR_API) ? " in " : ", noticed by ");
        cg_add_plain(text, record->api);
    }
    if (record->device > 0)
        cg_text_printf(text, ", on device %d", record->device);
}

void cg_record_headline(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    cg_add_ink(text, style, record->warning ? CG_INK_WARNING : CG_INK_ERROR);
    cg_text_add(text, record->warning ? "warning: possible " : "");
    add_what_happened(text, record);
    cg_add_ink(text, style, CG_INK_PLAIN);
    add_culprit(text, style, record);
}

void cg_record_title(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    cg_record_headline(text, style, record);
    if (record->file) {
        cg_text_add(text, " at ");
        cg_add_line(text, style, record->file, record->line);
    }
}

static void add_source(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    if (!record->file && !record->has_thread)
        return;
    cg_text_add(text, record->file ? "  at " : "  ");
    if (record->file) {
        cg_add_ink(text, style, CG_INK_BOLD);
        cg_add_line(text, style, record->file, record->line);
        cg_add_ink(text, style, CG_INK_PLAIN);
    }
    if (record->has_thread)
        cg_text_printf(text, "%sby thread (%u,%u,%u) of block (%u,%u,%u)", record->file ? ", " : "", record->thread[0],
                       record->thread[1], record->thread[2], record->block[0], record->block[1], record->block[2]);
    cg_text_add(text, "\n");
    if (record->source) {
        cg_text_add(text, "      ");
        cg_add_plain(text, record->source);
        cg_text_add(text, "\n");
    }
}

/* "a 20-byte buffer + 8". */
static void add_pointer_into(struct cg_text *text, uint64_t address, const struct cg_record_buffer *buffer,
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

static void add_address(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    if (!record->has_address || cg_record_is(record, CG_KIND_LEAK))
        return;
    if (record->allocation.known) {
        cg_add_position(text, style, record);
        return;
    }
    bool global = !record->space || strcmp(record->space, "global") == 0;
    cg_text_printf(text, "  address 0x%" PRIx64, record->address);
    if (!global) {
        cg_text_add(text, " of ");
        cg_add_plain(text, record->space);
        cg_text_add(text, " memory");
    } else if (record->address < 4096) {
        cg_text_add(text, record->address ? ": a null pointer plus an offset" : ": a null pointer");
    } else if (!cg_record_is(record, CG_KIND_MISALIGNED) && !record->landed_in.known) {
        cg_text_add(text, " is in no known buffer");
    }
    cg_text_add(text, "\n");
}

static void add_buffers(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    if (record->allocation.known && !record->has_address && !cg_record_is(record, CG_KIND_LEAK)) {
        cg_text_add(text, "  it concerns ");
        cg_add_buffer(text, &record->allocation, record->space);
        cg_text_printf(text, " at 0x%" PRIx64 "\n", record->allocation.address);
    }
    cg_add_stack(text, style, 2, "buffer allocated at", record->allocation.stack);
    cg_add_stack(text, style, 2, "buffer freed at", record->allocation.freed_stack);
    if (record->landed_in.known && record->has_address) {
        cg_text_add(text, "  it landed ");
        add_pointer_into(text, record->address, &record->landed_in, record->space);
        cg_text_add(text, "\n");
        cg_add_stack(text, style, 6, "allocated at", record->landed_in.stack);
        cg_add_stack(text, style, 6, "freed at", record->landed_in.freed_stack);
    }
}

static void add_argument(struct cg_text *text, const struct cg_style *style, const struct cg_record_argument *argument)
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

static void add_suspect(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record,
                        const struct cg_record_suspect *suspect)
{
    bool named_above = record->suspect_count == 1 && record->stack.count && record->mangled && suspect->mangled &&
                       strcmp(record->mangled, suspect->mangled) == 0;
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

static void add_suspects(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    size_t shown = style->whole ? record->suspect_count : cg_min(record->suspect_count, MAX_SUSPECTS);
    for (size_t i = 0; i < shown; i++)
        add_suspect(text, style, record, &record->suspects[i]);
    if (shown < record->suspect_count)
        cg_text_printf(text, "  (verbosity=2 shows all %zu suspects)\n", record->suspect_count);
}

static const char *stack_label(const struct cg_finding_record *record)
{
    if (record->kernel)
        return "kernel launched at";
    if (!cg_record_is_from(record, CG_DETECTOR_API))
        return "noticed at";
    return cg_record_is(record, CG_KIND_DOUBLE_FREE) ? "freed again at" : "call made at";
}

void cg_record_text(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    cg_add_prefix(text, style);
    cg_record_headline(text, style, record);
    cg_text_add(text, "\n");
    add_source(text, style, record);
    add_address(text, style, record);
    add_buffers(text, style, record);
    if (!cg_record_is(record, CG_KIND_LEAK))
        cg_add_stack(text, style, 2, stack_label(record), record->stack);
    if (record->library && !record->file) {
        cg_text_add(text, "  kernel loaded from ");
        cg_add_plain(text, cg_path_below(style->folder, record->library));
        cg_text_add(text, "\n");
    }
    add_suspects(text, style, record);
    if (record->note) {
        cg_text_add(text, "  ");
        cg_add_plain(text, record->note);
        cg_text_add(text, "\n");
    }
}

static bool lacks_lines(struct cg_frames stack)
{
    return stack.count && !cg_user_frame(stack)->runtime && !cg_user_frame(stack)->file;
}

bool cg_record_hint(struct cg_text *text, const struct cg_style *style, const struct cg_finding_record *record)
{
    bool kernel = cg_record_is_from(record, CG_DETECTOR_ACCESS) && !record->file;
    if (!kernel && !lacks_lines(record->stack) && !lacks_lines(record->allocation.stack))
        return false;
    cg_add_ink(text, style, CG_INK_FAINT);
    cg_text_printf(text, "  Building with -g -lineinfo would add the missing %s lines.", kernel ? "source" : "host");
    cg_add_ink(text, style, CG_INK_PLAIN);
    cg_text_add(text, "\n");
    return true;
}
