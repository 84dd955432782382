#include "libguard/core/heap/sharing.h"

#include "libguard/core/heap/blocks.h"
#include "libguard/core/mirror/backlog.h"
#include "libguard/core/mirror/batch.h"
#include "libguard/core/mirror/setup.h"
#include "libguard/core/state/contexts.h"
#include "libguard/core/state/core.h"
#include "libguard/core/state/registry.h"

/* An address in the null page, which the driver never knows. */
#define UNKNOWN_ADDRESS 256U
#define NOTE_MAGIC 0x6472617567616475ULL

/* An importer is handed the start of the front guard, and learns from this note there where the buffer is. */
struct note {
    uint64_t magic, offset, size, check;
};

static uint64_t check_of(struct note note)
{
    return ~(note.magic + cg_mix(note.offset) + note.size);
}

static bool is_padded(const struct cg_block *block)
{
    return block && (block->raw != block->start || block->raw_size != block->size);
}

struct cg_view cg_view_of(uint64_t address)
{
    struct cg_view view = {.address = address};
    if (!cg_may_be_known(address))
        return view;
    CG_LOCK_BLOCK();
    const struct cg_block *block = cg_allocation_at(address);
    if (block && block->died && cg_kind_is_ours(block->kind))
        view.address = UNKNOWN_ADDRESS;
    else if (is_padded(block))
        view = (struct cg_view){address - block->start < block->size ? address : UNKNOWN_ADDRESS, true, block->start,
                                block->size, block->raw};
    return view;
}

static void leave_note(struct cg_block *block)
{
    static bool has_warned;
    struct cg_context *context = block->context;
    struct note note = {NOTE_MAGIC, block->start - block->raw, block->size, 0};
    note.check = check_of(note);
    if (!has_warned)
        cg_notice(1, "a buffer is being shared with another process, which must also run under cudaguard to find its "
                     "start; if it can't, set padding_before=0");
    has_warned = true;

    cg_block_set_canaries(block, CG_NO_CANARIES);
    cg_backlog_flush(context->own);
    struct cg_placement placement = cg_block_placement(block);
    placement.before -= sizeof note;
    cg_block_place(block, placement);
    block->shared.has_note = true;
    cg_block_set_canaries(block, CG_IN_GUARDS);
    cg_backlog_flush(context->own);
    CG_IN_CONTEXT(context);
    CUresult result = cg_core.driver->cuMemcpyHtoDAsync(block->raw, &note, sizeof note, context->own->handle);
    if (cg_context_expect(context, result, "marking a shared buffer"))
        cg_own_stream_wait(context);
}

CUresult cg_ipc_export(CUipcMemHandle *handle, CUdeviceptr address, PFN_cuIpcGetMemHandle_v4010 real)
{
    CUresult result = real(handle, cg_view_of(address).address);
    CG_LOCK_BLOCK();
    struct cg_block *block = cg_allocation_at(address);
    if (result != CUDA_SUCCESS && block && block->kind == CG_BLOCK_FENCE)
        cg_notice(0, "a fenced buffer can't be shared through an IPC handle; run this program with fence=off");
    else if (result == CUDA_SUCCESS && block && block->kind == CG_BLOCK_DEVICE && block->context && block->before &&
             !block->shared.has_note)
        leave_note(block);
    return result;
}

/* Unlocks and relocks. The note is all zero if it can't be read. */
static struct note read_note(struct cg_context *context, uint64_t raw)
{
    struct note note = {0};
    CUstream own = context->own->handle;
    CG_IN_CONTEXT(context);
    cg_unlock();
    if (own && cg_core.driver->cuMemcpyDtoHAsync(&note, raw, sizeof note, own) == CUDA_SUCCESS)
        cg_core.driver->cuStreamSynchronize(own);
    cg_lock();
    return note;
}

static struct cg_block *imported_at(uint64_t raw)
{
    struct cg_block *block = cg_allocation_at(raw);
    return block && block->kind == CG_BLOCK_IMPORT && block->raw == raw ? block : NULL;
}

static struct cg_block *import(uint64_t raw, cg_stack_id stack)
{
    struct cg_context *context = cg_context_current();
    CUdeviceptr base;
    size_t size;
    if (!context || cg_core.driver->cuMemGetAddressRange(&base, &size, raw) != CUDA_SUCCESS)
        return NULL;
    size -= raw - base;
    struct note note = size >= sizeof note ? read_note(context, raw) : (struct note){0};
    /* Another thread may have opened the same handle while the lock was released. */
    if (context->closed || imported_at(raw))
        return imported_at(raw);
    struct cg_placement placement = cg_placement_exact(raw, size);
    if (note.magic == NOTE_MAGIC && note.check == check_of(note) && cg_range_holds(0, size, note.offset, note.size)) {
        placement.start += note.offset;
        placement.size = note.size;
    }
    struct cg_block *block = cg_block_new(CG_BLOCK_IMPORT, placement, context, stack);
    if (block)
        cg_block_add(block);
    return block;
}

uint64_t cg_ipc_opened(uint64_t raw)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_block *block = imported_at(raw);
    if (!block)
        block = import(raw, stack);
    if (block)
        block->import_opens++;
    return block ? block->start : raw;
}

uint64_t cg_ipc_closing(uint64_t address)
{
    cg_stack_id stack = cg_stack_capture();
    CG_LOCK_BLOCK();
    struct cg_block *block = cg_allocation_at(address);
    if (block && block->kind == CG_BLOCK_IMPORT && block->start == address && block->import_opens) {
        address = block->raw;
        block->freed_stack = stack;
        if (--block->import_opens == 0)
            cg_block_retire(block);
    }
    return address;
}
