#include "libguard/core/findings/access_findings.h"

#include "libguard/core/findings/launch_facts.h"
#include "libguard/core/findings/past_owners.h"
#include "libguard/core/findings/stale_records.h"
#include "libguard/core/mirror/sites.h"
#include "libguard/core/mirror/textures.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/graph_objects.h"
#include "libguard/core/state/registry.h"

/* The buffer whose bounds the device saw, as it was at the launch. If that buffer has since left the registry, a bad
 * write also explains any damage to its canaries. */
static struct cg_buffer blamed_buffer(struct cg_bounds bounds, cg_tick launched, bool is_write)
{
    struct cg_buffer buffer = {.known = true, .address = bounds.start, .size = bounds.end - bounds.start};
    const struct cg_block *layers[] = {cg_piece_at(bounds.start), cg_outline_at(bounds.start),
                                       cg_allocation_at(bounds.start)};
    bool is_found = false;
    for (size_t index = 0; !is_found && index < CG_COUNT(layers); index++) {
        struct cg_past_block now = layers[index] ? cg_block_as_past(layers[index]) : (struct cg_past_block){0};
        is_found = layers[index] && cg_past_has_bounds(&now, bounds) && now.born < launched;
        if (is_found)
            buffer = cg_block_buffer(layers[index]);
    }
    struct cg_past_block *past;
    for (size_t age = 0; !is_found && (past = cg_history_at(age)); age++) {
        is_found = cg_past_has_bounds(past, bounds) && past->born < launched;
        if (is_found) {
            buffer = cg_past_buffer(past);
            past->is_reported |= is_write;
        }
    }
    /* A kernel that is already running can be handed a buffer that is newer than its launch. */
    const struct cg_block *newer = is_found ? NULL : cg_block_at(bounds.start);
    if (newer && cg_block_data(newer) == bounds.start && cg_block_end(newer) == bounds.end)
        buffer = cg_block_buffer(newer);
    if (bounds.end != bounds.start) {
        buffer.freed = false;
        buffer.freed_stack = 0;
    }
    return buffer;
}

static void place_in_global_memory(const struct cg_device_record *record, cg_tick launched, struct cg_finding *finding)
{
    const struct cg_block *hit = cg_block_at(record->address);
    if (record->bounds.start) {
        finding->allocation = blamed_buffer(record->bounds, launched, finding->access != CG_ACCESS_READ);
    } else if (hit) {
        finding->allocation = cg_block_buffer(hit);
    } else if (record->type == CG_RECORD_SUSPECT) {
        finding->allocation = cg_past_buffer(cg_history_holding(record->address));
    }
    if (hit && cg_block_data(hit) != finding->allocation.address && record->address - hit->start < hit->size &&
        !hit->pool.has_had_pieces && !hit->pool.replayed)
        finding->landed_in = cg_block_buffer(hit);
    if (!finding->allocation.known)
        finding->kind = CG_KIND_WILD_ACCESS;
    else if (finding->allocation.freed)
        finding->kind = CG_KIND_USE_AFTER_FREE;
}

/* Whether the access starts before the pool's next object can, or just before its own. */
static bool is_beside(const struct cg_device_record *record)
{
    return record->address - (record->bounds.start - 1) <=
           cg_round_up(record->bounds.end + 1, CG_GRANULE) - record->bounds.start;
}

static bool has_its_root(const struct cg_device_record *record)
{
    return record->root - record->bounds.start < record->bounds.end - record->bounds.start;
}

static bool label_applies(const struct cg_device_record *record)
{
    if (record->type == CG_RECORD_MISALIGNED)
        return true;
    /* A program can change a node's parameters in ways that we don't see, as from a kernel. */
    if (record->passed.kind == CG_PASSED_FREED) {
        struct cg_buffer lost = cg_lost_buffer(record->passed.number);
        return record->root - lost.address <= lost.size;
    }
    return has_its_root(record) &&
           (cg_core.options.provenance || record->passed.kind == CG_PASSED_VIEW || is_beside(record));
}

/* As the exact check does with the table, this takes a jump from inside one object into another for a warning. */
static enum cg_severity severity_of_leaving_piece(const struct cg_device_record *record, cg_tick launched)
{
    if (record->type == CG_RECORD_MISALIGNED || record->root == record->bounds.start || is_beside(record))
        return CG_SEVERITY_ERROR;
    struct cg_past_block hit = cg_owner_at(record->address, launched);
    return cg_range_holds(hit.start, hit.size, record->address, record->size) ? CG_SEVERITY_WARNING : CG_SEVERITY_ERROR;
}

/* The record has the bounds that came with the launch. */
static void place_by_label(const struct cg_device_record *record, struct cg_finding *finding)
{
    struct cg_passed_label label = record->passed;
    const struct cg_block *storage = label.kind == CG_PASSED_VIEW && !label.number
                                         ? cg_block_at(record->bounds.start)
                                         : cg_block_by_serial(record->bounds.start, label.number);
    finding->allocation = (struct cg_buffer){
        .known = true, .address = record->bounds.start, .size = record->bounds.end - record->bounds.start};
    if (label.kind == CG_PASSED_FREED) {
        finding->kind = CG_KIND_USE_AFTER_FREE;
        finding->allocation = cg_lost_buffer(label.number);
        finding->note = "The graph was captured with this buffer, and replayed after its free.";
    } else if (label.kind == CG_PASSED_TEMPORARY) {
        finding->allocation.stack = label.number;
    } else if (storage && !storage->pool.has_had_pieces && !storage->pool.replayed) {
        finding->allocation.stack = storage->stack;
    }
    if (label.kind == CG_PASSED_VIEW) {
        finding->severity = cg_core.options.view_bounds == CG_VIEWS_ERROR ? CG_SEVERITY_ERROR : CG_SEVERITY_WARNING;
        finding->note =
            "This buffer is a view, which the kernel was given, of a larger one. See the option view_bounds.";
    } else if (label.kind != CG_PASSED_FREED && record->root != record->bounds.start && !is_beside(record)) {
        finding->severity = CG_SEVERITY_WARNING;
    }
}

static void place_in_texture(const struct cg_failed_check *check, struct cg_finding *finding)
{
    finding->kind = CG_KIND_USE_AFTER_FREE;
    finding->space = CG_SPACE_GLOBAL;
    finding->has_address = false;
    finding->size = 0;
    finding->allocation = cg_past_buffer(cg_texture_freed_buffer(check->context, check->record->address));
    finding->note = "The read is a fetch from a texture object, which was made for this buffer.";
}

static bool is_of_unwritten(const struct cg_failed_check *check)
{
    return check->site->is_for_unwritten || check->record->type == CG_RECORD_UNWRITTEN;
}

static void describe_as_unwritten(struct cg_finding *finding)
{
    finding->kind = CG_KIND_UNINITIALIZED;
    finding->allocation.known &= finding->allocation.size != 0;
    finding->allocation.freed = false;
    finding->allocation.freed_stack = 0;
    finding->note =
        finding->severity == CG_SEVERITY_WARNING
            ? "These bytes were never written. A result of them went to shared memory, and may have been dropped there."
            : "These bytes were never written, or were copied from some that weren't, and the kernel used their value.";
}

static void note_consequences(const struct cg_failed_check *check, struct cg_launch_cursor source,
                              const struct cg_finding *finding)
{
    struct cg_context *context = check->context;
    if (check->record->type != CG_RECORD_WARNING)
        context->records.last_bad_access = source.launch ? (struct cg_mark){source.launch->stream, source.launch->tick}
                                                         : (struct cg_mark){context->legacy, cg_core.tick};
    if (check->site->access == CG_ACCESS_READ || check->record->space != CG_SPACE_GLOBAL)
        return;
    struct cg_block *hit = cg_block_at(check->record->address);
    if (hit && (hit->died || !cg_range_holds(hit->start, hit->size, check->record->address, check->record->size)))
        cg_block_explain_damage(hit);
    struct cg_kernel_history *history = source.args ? cg_kernel_history_of(source.args->kernel) : NULL;
    if (history) {
        *(finding->kind == CG_KIND_USE_AFTER_FREE ? &history->last_late_write : &history->last_overrun) = cg_core.tick;
        history->last_victim_size = finding->allocation.size;
    }
}

static cg_finding_handle report(const struct cg_failed_check *check)
{
    const struct cg_device_record *record = check->record;
    const struct cg_site *site = check->site;
    struct cg_launch_cursor source = cg_check_likeliest_launch(check);
    const struct cg_kernel *kernel = source.args ? source.args->kernel : NULL;
    struct cg_finding finding = {
        .severity = record->type == CG_RECORD_WARNING ? CG_SEVERITY_WARNING : CG_SEVERITY_ERROR,
        .kind = CG_KIND_OUT_OF_BOUNDS,
        .detector = CG_DETECTOR_ACCESS,
        .access = site->access,
        .space = record->space,
        .has_address = true,
        .has_thread = true,
        .address = record->address,
        .size = record->size,
        .device = check->context->device,
        .mangled = check->function->is_kernel || !kernel ? check->function->name : kernel->mangled,
        .library = kernel ? kernel->library : NULL,
        .file = site->line ? check->binding->unit->files[site->file] : NULL,
        .line = site->line,
        .site = site->position,
        .has_pc = check->binding->unit->is_machine_code,
        .pc = site->pc,
        .block = {record->block[0], record->block[1], record->block[2]},
        .thread = {record->thread[0], record->thread[1], record->thread[2]},
        .stack = source.launch ? source.launch->args.stack : 0,
        .capture_stack = source.args && source.launch && source.launch->graph ? source.args->stack : 0,
    };
    if (site->layer_line && (site->layer_file != site->file || site->layer_line != site->line)) {
        finding.header_file = check->binding->unit->files[site->layer_file];
        finding.header_line = site->layer_line;
    }
    cg_tick launched = source.launch ? source.launch->tick : UINT64_MAX;
    if (record->passed.kind == CG_PASSED_PIECE && has_its_root(record))
        finding.severity = severity_of_leaving_piece(record, launched);
    if (record->type == CG_RECORD_DEAD_TEXTURE)
        place_in_texture(check, &finding);
    else if (record->passed.kind && record->passed.kind != CG_PASSED_PIECE)
        place_by_label(record, &finding);
    else if (record->space == CG_SPACE_GLOBAL)
        place_in_global_memory(record, launched, &finding);
    else if (record->type != CG_RECORD_MISALIGNED || record->bounds.end)
        finding.allocation = (struct cg_buffer){
            .known = true, .address = record->bounds.start, .size = record->bounds.end - record->bounds.start};
    if (record->type == CG_RECORD_MISALIGNED)
        finding.kind = CG_KIND_MISALIGNED;
    cg_add_launch_facts(&finding, record, source, check->function->is_kernel);
    if (is_of_unwritten(check))
        describe_as_unwritten(&finding);
    else
        note_consequences(check, source, &finding);
    return cg_submit(&finding);
}

void cg_access_report(struct cg_context *context, const struct cg_device_record *record)
{
    struct cg_failed_check check;
    if (!cg_check_identify(context, record, &check))
        return;
    bool is_dropped = false;
    struct cg_device_record judged = *record;
    check.record = &judged;
    if (is_of_unwritten(&check))
        is_dropped = false; /* it goes by a value, so an old table doesn't matter */
    else if (record->type == CG_RECORD_DEAD_TEXTURE)
        is_dropped = !cg_texture_freed_buffer(context, record->address);
    else if (record->passed.kind == CG_PASSED_PIECE && !has_its_root(record))
        is_dropped = !cg_judge_without_list(&check, &judged);
    else if (record->passed.kind)
        is_dropped = !label_applies(record);
    else if (record->space == CG_SPACE_GLOBAL && record->type != CG_RECORD_MISALIGNED && record->bounds.start)
        is_dropped = cg_check_is_in_doubt(&check);
    cg_site_note_record(context, record, is_dropped ? 0 : report(&check));
}

bool cg_access_report_suspect(struct cg_context *context, bool only_if_freed)
{
    struct cg_failed_check newest = {0}, check;
    for (size_t index = 0; context->mailbox.host && index < CG_SUSPECT_SLOTS; index++) {
        const struct cg_device_record *record = &context->mailbox.host->unknown_accesses[index];
        if (!record->ticket || (newest.record && (int32_t)(record->ticket - newest.record->ticket) < 0) ||
            !cg_check_identify(context, record, &check) || (only_if_freed && !cg_history_holding(record->address)))
            continue;
        const struct cg_block *block = cg_allocation_at(record->address);
        const struct cg_launch *launch = cg_check_likeliest_launch(&check).launch;
        if (launch && cg_launch_may_be_running(launch) && (!block || block->born > launch->tick))
            newest = check;
    }
    if (newest.record)
        report(&newest);
    return newest.record != NULL;
}
