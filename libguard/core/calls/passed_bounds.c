#include "libguard/core/calls/passed_bounds.h"

#include "libguard/core/state/core.h"
#include "libguard/core/state/coverage.h"
#include "libguard/core/state/graph_objects.h"
#include "libguard/core/state/registry.h"

#include <string.h>

/* It lies above every object, also for machine code, which compares addresses with their signs. */
#define UNUSED_ENTRY ((uint64_t)INT64_MAX)

static CG_THREAD_LOCAL struct {
    const struct cg_view_span *items;
    size_t count;
} views;

void cg_views_set(const struct cg_view_span *items, size_t count)
{
    views.items = items;
    views.count = count;
}

bool cg_twin_take_parameters(struct cg_twin_launch *twin, const struct cg_kernel *kernel, void *const *parameters,
                             const char *buffer, size_t buffer_size)
{
    size_t count = kernel->parameter_count;
    struct cg_parameter last = kernel->parameters[count - 1];
    if (!parameters && (!buffer || buffer_size != last.offset + last.size))
        return false;
    for (size_t index = 0; index < count; index++) {
        twin->parameters[index] = parameters ? parameters[index] : (char *)buffer + kernel->parameters[index].offset;
        if (!twin->parameters[index])
            return false;
    }
    twin->parameters[count] = twin->roots;
    twin->parameters[count + 1] = twin->limits;
    twin->limits[0] = (struct cg_passed_limit){0};
    return true;
}

uint64_t cg_root_pointer(const struct cg_kernel *kernel, void *const *parameters, size_t root)
{
    struct cg_root_place place = kernel->twin->roots[root];
    uint64_t pointer;
    memcpy(&pointer, (const char *)parameters[place.parameter] + place.offset, sizeof pointer);
    return pointer;
}

struct cg_passed_root *cg_passed_roots(const struct cg_kernel *kernel, void *const *parameters)
{
    return parameters[kernel->parameter_count];
}

void cg_fill_limits(const struct cg_kernel *kernel, void *const *parameters)
{
    struct cg_passed_limit *limits = parameters[kernel->parameter_count + 1];
    for (size_t index = 0; index < kernel->twin->limit_count; index++) {
        const struct cg_indexed_span *span = &kernel->twin->limits[index];
        limits[index] = cg_limit_of(span, cg_root_pointer(kernel, parameters, span->root),
                                    cg_passed_roots(kernel, parameters)[span->root].bounds);
    }
}

static bool holds(const struct cg_block *block, uint64_t pointer)
{
    return block && !block->died && pointer - block->start < block->size;
}

/* Where pieces lie side by side, a pointer may be meant as the end of the one before. */
static bool ends_an_object(uint64_t pointer)
{
    return cg_core.has_unpadded_pieces &&
           (holds(cg_piece_at(pointer - 1), pointer - 1) || holds(cg_graph_object_at(pointer - 1), pointer - 1));
}

/* A graph keeps the bounds of its capture, so their label says how to learn that they no longer hold. */
static struct cg_passed_label captured_label(struct cg_block *block, uint64_t pointer)
{
    bool is_object = block->kind == CG_BLOCK_PIECE && holds(block, pointer);
    if (is_object && (block->pool.is_packed || (pointer == block->start && ends_an_object(pointer))))
        return (struct cg_passed_label){CG_PASSED_BUFFER, 0};
    if (is_object && block->pool.is_temporary)
        return (struct cg_passed_label){CG_PASSED_TEMPORARY, block->stack};
    if (!is_object && (block->died || !cg_kind_is_ours(block->kind)))
        return (struct cg_passed_label){CG_PASSED_BUFFER, 0};
    block->is_in_graph = true;
    return (struct cg_passed_label){is_object ? CG_PASSED_OBJECT : CG_PASSED_BUFFER, block->serial};
}

/* Several arguments may have one pointer, and then the kernel may use it for any of them. */
static void narrow_to_view(struct cg_passed_root *root, uint64_t pointer)
{
    struct cg_bounds view = {UINT64_MAX, 0};
    for (const struct cg_view_span *span = views.items; span < views.items + views.count; span++) {
        if (span->pointer == pointer) {
            view.start = cg_min(view.start, span->bounds.start);
            view.end = cg_max(view.end, span->bounds.end);
        }
    }
    if (view.start >= view.end || view.start < root->bounds.start || view.end > root->bounds.end ||
        view.end - view.start == root->bounds.end - root->bounds.start)
        return;
    root->bounds = view;
    root->label =
        (struct cg_passed_label){CG_PASSED_VIEW, root->label.kind == CG_PASSED_TEMPORARY ? 0 : root->label.number};
}

/* Only the table can tell that a root is meant for an object close by, or that a small atomic's word starts outside. */
static bool may_judge_alone(const struct cg_block *piece, uint64_t pointer)
{
    return cg_core.options.provenance && !cg_core.options.init_check && holds(piece, pointer) &&
           piece->after > CG_ROOT_SLACK && piece->start % sizeof(uint32_t) == 0 &&
           (pointer != piece->low || !ends_an_object(pointer));
}

/* Keeps the list in order. False if it is full. */
static bool add_to_list(struct cg_passed_root *list, const struct cg_block *piece)
{
    size_t place = 0;
    while (place < CG_LIST_LENGTH && list[place].bounds.start < piece->start)
        place++;
    if (place < CG_LIST_LENGTH && list[place].bounds.start == piece->start)
        return true;
    if (list[CG_LIST_LENGTH - 1].bounds.start != UNUSED_ENTRY)
        return false;
    memmove(&list[place + 1], &list[place], (CG_LIST_LENGTH - 1 - place) * sizeof *list);
    list[place].bounds = (struct cg_bounds){piece->start, cg_block_end(piece)};
    return true;
}

/* Structs have old pointers in their unused members. So a word that points at no live object is left out, where it is
 * sure that the pool has none there. False if the list can't stand in for the table. */
static bool fill_list(struct cg_passed_root *list, const struct cg_kernel_args *args)
{
    const struct cg_kernel_history *history = args->kernel->history;
    if (args->pointer_count == CG_MAX_POINTERS || (history && history->has_left_list))
        return false;
    for (size_t place = 0; place < CG_LIST_LENGTH; place++)
        list[place] = (struct cg_passed_root){{UNUSED_ENTRY, UNUSED_ENTRY}, {CG_PASSED_PIECE, 0}};
    for (size_t index = 0; index < args->pointer_count; index++) {
        const struct cg_block *segment = cg_allocation_at(args->pointers[index]);
        const struct cg_block *piece = segment ? cg_piece_at(args->pointers[index]) : NULL;
        if (piece && !piece->died ? !may_judge_alone(piece, piece->start) || !add_to_list(list, piece)
                                  : segment && !cg_block_shows_all_objects(segment))
            return false;
    }
    return true;
}

bool cg_twin_fill(struct cg_twin_launch *twin, const struct cg_kernel_args *args)
{
    const struct cg_kernel *kernel = args->kernel;
    bool knows_more_than_table = false;
    twin->needs_table = kernel->twin_uses_table;
    for (size_t index = 0; index < kernel->twin->root_count; index++) {
        struct cg_passed_root *root = &twin->roots[index];
        uint64_t pointer = cg_root_pointer(kernel, twin->parameters, index);
        struct cg_block *block = twin->is_captured ? cg_graph_object_at(pointer) : NULL;
        if (!holds(block, pointer))
            block = cg_block_at(pointer);
        /* What a graph finds at such an address is known only when it runs. */
        if (twin->is_captured && pointer && (!block || block->kind == CG_BLOCK_GRAPH))
            return false;
        *root = (struct cg_passed_root){0};
        if (block && !block->died)
            root->bounds = (struct cg_bounds){cg_block_data(block), cg_block_end(block)};
        if (block && twin->is_captured)
            root->label = captured_label(block, pointer);
        else if (block && block->kind == CG_BLOCK_PIECE && may_judge_alone(block, pointer))
            root->label.kind = CG_PASSED_PIECE;
        if (views.count && cg_core.options.view_bounds != CG_VIEWS_OFF)
            narrow_to_view(root, pointer);
        twin->needs_table |= root->label.kind != CG_PASSED_PIECE && pointer;
        knows_more_than_table |= root->label.kind != CG_PASSED_BUFFER;
    }
    struct cg_passed_root *list = &twin->roots[kernel->twin->root_count];
    if (kernel->twin->list_length && (twin->needs_table || twin->is_captured || !fill_list(list, args))) {
        memset(list, 0, CG_LIST_LENGTH * sizeof *list);
        twin->needs_table = true;
    }
    cg_fill_limits(kernel, twin->parameters);
    /* A graph's bounds go stale where we can't change its node, as in a child graph, and the table's never do. */
    return knows_more_than_table || !twin->is_captured;
}

void cg_twin_name_launch(struct cg_twin_launch *twin, struct cg_launch *launch)
{
    const struct cg_twin *layout = launch->args.kernel->twin;
    for (size_t index = 0; index < layout->root_count + layout->list_length; index++)
        if (twin->roots[index].label.kind == CG_PASSED_PIECE)
            twin->roots[index].label.number = (uint32_t)launch->first_tick;
    launch->announces_traps = layout->announces_traps && twin->roots[0].label.kind == CG_PASSED_PIECE;
}

static bool has_own_bounds(const struct cg_kernel *kernel, void *const *parameters, uint64_t pointer)
{
    for (size_t root = 0; parameters && root < kernel->twin->root_count; root++)
        if (cg_root_pointer(kernel, parameters, root) == pointer &&
            cg_passed_roots(kernel, parameters)[root].label.kind != CG_PASSED_BUFFER)
            return true;
    return false;
}

bool cg_has_segment(const struct cg_kernel_args *args, void *const *parameters)
{
    for (size_t index = 0; index < args->pointer_count; index++) {
        uint64_t pointer = args->pointers[index];
        const struct cg_block *block = args->sure_pointers >> index & 1U ? cg_block_at(pointer) : NULL;
        const struct cg_block *outline = block && block->pool.replayed ? cg_outline_at(pointer) : NULL;
        block = outline ? outline : block;
        if (holds(block, pointer) && (block->pool.has_had_pieces || block->pool.replayed) &&
            !has_own_bounds(args->kernel, parameters, pointer))
            return true;
    }
    return false;
}
