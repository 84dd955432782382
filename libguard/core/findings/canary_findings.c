#include "libguard/core/findings/canary_findings.h"

#include "libguard/core/findings/suspects.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/history.h"
#include "libguard/core/state/registry.h"

/* A run of writes may skip a few bytes, or happen to store the canary's own value. */
#define LARGEST_GAP 64U

struct damage {
    uint64_t start, end;
    cg_tick launch; /* the tick of the kernel that the sweep followed, or 0 */
    uint32_t serial;
};

static CG_VECTOR(struct damage) noted;

/* The block that had the damaged canaries, which may have left the registry since. */
struct owner {
    struct cg_past_block past;
    struct cg_block *block;
    struct cg_past_block *remembered;
};

static bool find_owner(struct damage damage, struct owner *owner)
{
    *owner = (struct owner){0};
    struct cg_block *layers[] = {cg_piece_at(damage.start), cg_allocation_at(damage.start)};
    for (size_t index = 0; index < CG_COUNT(layers); index++) {
        if (layers[index] && layers[index]->serial == damage.serial) {
            *owner = (struct owner){cg_block_as_past(layers[index]), layers[index], NULL};
            return true;
        }
    }
    owner->remembered = cg_history_of_serial(damage.serial);
    if (owner->remembered)
        owner->past = *owner->remembered;
    return owner->remembered != NULL;
}

/* A pool may have given a freed object's memory to work on another stream before our last check of it ran. */
static bool may_be_recycled(const struct cg_context *context, const struct owner *owner)
{
    if (owner->block || owner->past.kind != CG_BLOCK_PIECE)
        return false;
    CG_VECTOR_EACH (stream, &context->streams)
        if (*stream != owner->past.stream && (*stream)->progress.last_work > owner->past.died)
            return true;
    return false;
}

static bool could_be_writer(const struct cg_launch *launch, const struct owner *owner, struct damage damage,
                            bool after_free)
{
    if (damage.launch && !after_free)
        return launch->tick == damage.launch;
    if (after_free)
        return launch->tick > owner->past.died;
    return launch->tick > cg_max(launch->stream->progress.sweep_read_through, owner->past.born) &&
           (!owner->past.died || launch->first_tick < owner->past.died);
}

/* A site writes no second record until the host has read the first, so launches that were queued by then may have
 * repeated its bad write without a record. */
static bool has_reported_writes(struct cg_launch_cursor cursor, bool after_free)
{
    const struct cg_kernel_history *history = cursor.args->kernel->history;
    return cursor.args->checked && history &&
           cursor.launch->first_tick <= (after_free ? history->last_late_write : history->last_overrun);
}

/* Another thread's sync may mark a launch as swept before the record of its damage is read. */
static bool was_given_to_reported_writer(const struct cg_context *context, const struct owner *owner, bool after_free)
{
    for (struct cg_launch_cursor cursor = {.context = context}; cg_launch_log_next(&cursor);)
        if (cursor.launch->tick > owner->past.born && has_reported_writes(cursor, after_free) &&
            cg_kernel_was_given(cursor.args, owner->past.start, owner->past.size))
            return true;
    return false;
}

/* Lists the launches that may have done it. False if a kernel whose bad writes are reported is the likely one. */
static bool list_suspects(const struct cg_context *context, const struct owner *owner, struct damage damage,
                          bool after_free, struct cg_suspect_list *list)
{
    bool is_explained = false;
    int passes = owner->block && owner->block->pool.peers_write ? 2 : 3;
    /* First unchecked kernels that were given the buffer, then any that were, then any unchecked one. */
    for (int pass = 0; pass < passes && !list->count && !is_explained; pass++) {
        for (struct cg_launch_cursor cursor = {.context = context, .with_forgotten = true};
             cg_launch_log_next(&cursor) && !list->overflowed;) {
            const struct cg_kernel_args *args = cursor.args;
            if (!could_be_writer(cursor.launch, owner, damage, after_free))
                continue;
            bool is_reported = has_reported_writes(cursor, after_free);
            bool was_given = cg_kernel_was_given(args, owner->past.start, owner->past.size);
            if (args->call.is_reported && was_given)
                return false;
            /* A kernel that overran one buffer may use others correctly, but hardly others of the same size. */
            const struct cg_kernel_history *history = args->kernel->history;
            if (is_reported && was_given && (pass > 0 || history->last_victim_size == owner->past.size))
                return false;
            is_explained |= is_reported;
            if (pass == 0   ? was_given && cg_may_access_unchecked(args)
                : pass == 1 ? was_given
                            : cg_may_access_unchecked(args) || damage.launch)
                cg_suspects_add(list, cursor.launch, args);
        }
    }
    return list->count || !(is_explained || was_given_to_reported_writer(context, owner, after_free));
}

static void report(struct cg_context *context, const struct owner *owner, struct damage damage)
{
    const struct cg_past_block *past = &owner->past;
    bool after_free = past->died && damage.start < past->start + past->size && damage.end > past->start;
    struct cg_suspect_list *list = cg_suspects_begin();
    if (past->is_reported || may_be_recycled(context, owner) ||
        !list_suspects(context, owner, damage, after_free, list))
        return;
    struct cg_finding finding = {
        .kind = after_free ? CG_KIND_USE_AFTER_FREE : CG_KIND_OUT_OF_BOUNDS,
        .detector = CG_DETECTOR_CANARY,
        .access = CG_ACCESS_WRITE,
        .space = CG_SPACE_GLOBAL,
        .has_address = true,
        .address = damage.start,
        .size = damage.end - damage.start,
        .device = context->device,
        .allocation = owner->block ? cg_block_buffer(owner->block) : cg_past_buffer(past),
    };
    if (!after_free) {
        finding.allocation.freed = false;
        finding.allocation.freed_stack = 0;
    }
    cg_suspects_rank_as_writers(list, past->start, past->size);
    cg_suspects_show(list, &finding);
    if (owner->block && owner->block->pool.peers_write)
        finding.note = "The buffer is in a symmetric heap, so the write may have come from another PE.";
    else if (list->count != 1 && cg_core.options.verify != CG_VERIFY_LAUNCH)
        finding.note = "With verify=launch the guard zones are swept after each kernel, which names the writer.";
    cg_submit(&finding);
}

/* No more damage to the block is reported until its guard zones are written again. */
static void mark_damaged(const struct owner *owner)
{
    struct cg_block *block = owner->block;
    if (!block) {
        owner->remembered->is_reported = true;
        return;
    }
    cg_block_set_blame(block, true, block->blame.explained);
    /* A stream-ordered buffer isn't repaired: a free on another stream could overtake the fill. */
    if (!block->died && cg_context_works(block->context) &&
        (cg_stream_is_own(block->stream) || block->kind == CG_BLOCK_PIECE || block->pool.framework_owned))
        cg_block_set_canaries(block, CG_IN_GUARDS);
}

static int by_address(const void *left, const void *right)
{
    const struct damage *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool is_past_end(const struct owner *owner, struct damage damage)
{
    return damage.start >= owner->past.start + owner->past.size;
}

/* Takes the records from `first` on that one run of writes explains, and returns how many. */
static size_t report_run(struct cg_context *context, const struct damage *first, size_t count)
{
    struct owner blamed, other;
    if (!find_owner(*first, &blamed))
        return 1;
    struct damage whole = *first;
    size_t length = 1;
    for (; length < count; length++) {
        struct damage next = first[length];
        bool is_same_side = next.serial == whole.serial &&
                            (is_past_end(&blamed, whole) || next.start < blamed.past.start || blamed.past.died);
        if (!is_same_side && next.start > whole.end + LARGEST_GAP)
            break;
        if (!is_same_side && next.serial == whole.serial)
            break;
        /* Damage that doesn't begin at this buffer's end is an underrun of the next buffer. */
        if (!is_same_side && is_past_end(&blamed, whole) &&
            whole.start > blamed.past.start + blamed.past.size + LARGEST_GAP && find_owner(next, &other)) {
            blamed = other;
            whole.serial = next.serial;
        }
        whole.end = cg_max(whole.end, next.end);
    }
    report(context, &blamed, whole);
    for (size_t index = 0; index < length; index++)
        if ((!index || first[index].serial != first[index - 1].serial) && find_owner(first[index], &other))
            mark_damaged(&other);
    return length;
}

void cg_damage_note(struct cg_context *context, const struct cg_device_record *record)
{
    struct damage damage = {record->address, record->address + record->size, record->root, record->site};
    if (!context->degraded && !cg_vector_push(&noted, damage))
        report_run(context, &damage, 1);
}

void cg_damage_report(struct cg_context *context)
{
    if (!noted.count)
        return;
    qsort(noted.items, noted.count, sizeof *noted.items, by_address);
    for (size_t index = 0; index < noted.count;)
        index += report_run(context, &noted.items[index], noted.count - index);
    noted.count = 0;
}
