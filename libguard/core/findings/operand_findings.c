#include "libguard/core/findings/operand_findings.h"

#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"

#include <inttypes.h>

/* The driver's queue holds about a thousand launches, so the host is hardly ever further ahead than this. */
#define KEPT_CHECKS 2048U

static struct cg_contents_check checks[KEPT_CHECKS];

/* A long overrun also crosses the guard zones of the buffers that follow. */
static void explain_damage(struct cg_span span)
{
    uint64_t end = span.address + cg_min(span.size, UINT64_MAX - span.address);
    for (uint64_t at = span.address, next; span.access == CG_ACCESS_WRITE && at < end; at = next) {
        struct cg_block *block = cg_registry_span(at, &next);
        if (block)
            cg_block_explain_damage(block);
    }
}

static void submit(const char *api, const struct cg_operand *operand, struct cg_finding finding, struct cg_text *note)
{
    if (operand->sizes.length)
        cg_text_printf(note, "%sThe extent of %s follows from %s.", note->length ? " " : "", operand->name,
                       operand->sizes.data);
    finding.kind = finding.allocation.freed ? CG_KIND_USE_AFTER_FREE : CG_KIND_OUT_OF_BOUNDS;
    finding.detector = CG_DETECTOR_API;
    finding.space = CG_SPACE_GLOBAL;
    finding.api = api;
    finding.argument = operand->name;
    finding.note = note->data;
    cg_submit(&finding);
    cg_text_free(note);
}

static struct cg_finding finding_for(struct cg_span span, struct cg_buffer buffer, int device, cg_stack_id stack)
{
    return (struct cg_finding){.access = span.access,
                               .has_address = span.size != 0,
                               .address = span.address,
                               .size = span.size,
                               .device = device,
                               .stack = stack,
                               .allocation = buffer};
}

void cg_operand_report(const char *api, const struct cg_operand *operand, const struct cg_block *block,
                       cg_stack_id stack)
{
    struct cg_buffer buffer = cg_block_buffer(block);
    const struct cg_context *context = cg_context_current();
    submit(api, operand, finding_for(operand->span, buffer, context ? context->device : -1, stack),
           &(struct cg_text){0});
    explain_damage(operand->span);
}

uint32_t cg_contents_check_add(struct cg_contents_check check)
{
    static uint32_t last_number;
    check.number = ++last_number ? last_number : ++last_number;
    check.buffer.name = NULL; /* which ends with its block */
    struct cg_contents_check *slot = &checks[check.number % KEPT_CHECKS];
    cg_text_free(&slot->operand.sizes);
    *slot = check;
    return check.number;
}

/* The buffer that had the address when the call was made. The host may have freed or replaced it since. */
static struct cg_buffer buffer_when_called(uint64_t address, cg_tick tick)
{
    const struct cg_block *block = cg_block_at(address);
    const struct cg_past_block *past = cg_history_holding(address);
    struct cg_buffer buffer = {0};
    if (past && past->born < tick && past->died > tick)
        buffer = cg_past_buffer(past);
    else if (block && block->born < tick && block->kind != CG_BLOCK_GRAPH && block->kind != CG_BLOCK_REGISTERED)
        buffer = cg_block_buffer(block);
    else
        return buffer;
    if (!block || !block->died || block->died > tick || block->start != buffer.address) {
        buffer.freed = false;
        buffer.freed_stack = 0;
    }
    return buffer;
}

void cg_contents_report(struct cg_context *context, const struct cg_device_record *record)
{
    const struct cg_contents_check *check = &checks[record->site % KEPT_CHECKS];
    const struct cg_operand *operand = &check->operand;
    if (check->number != record->site)
        return;
    struct cg_text note = {0};
    struct cg_buffer buffer = check->buffer;
    struct cg_span span = {.access = CG_ACCESS_READ};
    if (operand->contents == CG_POINTERS) {
        /* The device's table may have been older or newer than the call, so the registry has the last word. */
        span = (struct cg_span){
            .address = record->address, .size = operand->target_size, .access = operand->target_access};
        buffer = buffer_when_called(span.address, check->queued.tick);
        if (!buffer.known || (!buffer.freed && cg_range_holds(buffer.address, buffer.size, span.address, span.size)))
            return;
        cg_text_printf(&note, "The pointer is %s[%" PRIu64 "].", operand->name, operand->first + record->root);
        explain_damage(span);
    } else {
        cg_text_printf(&note, "%s[%" PRIu64 "] is %" PRId64 ", but must be from %" PRId64 " to %" PRId64 ".",
                       operand->name, record->root, (int64_t)record->address, operand->lowest, operand->highest);
        explain_damage((struct cg_span){.address = check->output, .size = 1, .access = CG_ACCESS_WRITE});
    }
    context->records.last_bad_access = check->queued;
    submit(check->api, operand, finding_for(span, buffer, context->device, check->stack), &note);
}
