/*
 * Gets a root's bounds (terms are in state.h). An array's come from its declaration. A buffer's come with the launch,
 * or are loaded from the table in kernels/checks_abi.h: first the entry for its page and then, if buffers share that
 * page, a "leaf" entry.
 */
#include "libguard/ptx/checks/bounds.h"
#include "kernels/checks_abi.h"
#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/checks/passed_bounds.h"
#include "libguard/ptx/checks/roots.h"

#include <stddef.h>

static struct ptx_term load_state(struct ptx_checks *checks, size_t field, unsigned bits)
{
    struct ptx_term result = ptx_temporary(&checks->code, bits);
    const struct ptx_exact_check *exact_check = checks->exact_check;
    ptx_emit(&checks->code, "ld.%s.u%u %s, [%s+%zu];", exact_check->has_state_in_global_memory ? "global.nc" : "const",
             bits, result.text, exact_check->unit->state_name, field);
    return result;
}

struct ptx_term ptx_load_texture_mark(struct ptx_checks *checks, struct ptx_term handle)
{
    struct ptx_code *code = &checks->code;
    struct ptx_term marks = load_state(checks, offsetof(struct cg_module_state, dead_textures), 64);
    struct ptx_term is_filled = ptx_compare(code, "ne", 'u', marks, ptx_constant(0, 64), ptx_no_term);
    struct ptx_term slot = ptx_binary(code, "and.b", handle, ptx_constant(CG_TEXTURE_SLOTS - 1, 64));
    struct ptx_term address = ptx_add(code, marks, slot), mark = ptx_copy(code, "0", 32);
    ptx_emit(code, "@%s ld.global.nc.u8 %s, [%s];", is_filled.text, mark.text, address.text);
    return mark;
}

static void load_entry(struct ptx_code *code, struct ptx_bounds entry, struct ptx_term table, struct ptx_term index,
                       struct ptx_term guard)
{
    struct ptx_term address = ptx_temporary(code, 64);
    ptx_emit(code, "mad.wide.s32 %s, %s, %zu, %s;", address.text, index.text, sizeof(struct cg_bounds), table.text);
    ptx_emit(code, "%s%s%sld.global.nc.v2.u64 {%s, %s}, [%s];", guard.bits ? "@" : "", guard.text,
             guard.bits ? " " : "", entry.start.text, entry.end.text, address.text);
}

static void load_page(struct ptx_checks *checks, struct ptx_lookup *lookup)
{
    struct ptx_code *code = &checks->code;
    struct ptx_term page = ptx_binary(code, "shr.u", lookup->root.address, ptx_constant(CG_PAGE_SHIFT, 32));
    page = ptx_resize(code, page, 32, false);
    struct ptx_term slot =
        ptx_binary(code, "and.b", page, load_state(checks, offsetof(struct cg_module_state, page_mask), 32));
    load_entry(code, lookup->bounds, load_state(checks, offsetof(struct cg_module_state, pages), 64), slot,
               ptx_no_term);
}

static void load_leaf(struct ptx_code *code, const struct ptx_lookup *lookup, bool is_certain)
{
    struct ptx_term is_leaf =
        is_certain ? ptx_no_term : ptx_compare(code, "lt", 's', lookup->bounds.end, ptx_constant(0, 64), ptx_no_term);
    struct ptx_term offset = ptx_resize(code, lookup->root.address, 32, false);
    offset = ptx_binary(code, "and.b", offset, ptx_constant(CG_PAGE_SIZE - 1, 32));
    struct ptx_term index = ptx_binary(code, "shr.u", offset, ptx_resize(code, lookup->bounds.end, 32, false));
    load_entry(code, lookup->bounds, lookup->bounds.start, index, is_leaf);
}

static struct ptx_bounds choose(struct ptx_code *code, struct ptx_term condition, struct ptx_bounds a,
                                struct ptx_bounds b)
{
    struct ptx_term start = ptx_select(code, condition, a.start, b.start);
    return (struct ptx_bounds){.start = start, .end = ptx_select(code, condition, a.end, b.end)};
}

/* The bounds of the root's array, or `otherwise` if its extent shows at run time that it is no array. */
static struct ptx_bounds array_bounds(struct ptx_code *code, struct ptx_root root, unsigned bits,
                                      struct ptx_bounds otherwise)
{
    struct ptx_bounds bounds = {.start = ptx_resize(code, root.address, bits, false)};
    if (!otherwise.start.bits && root.extent.is_constant && root.extent.constant > 0) {
        bounds.size = root.extent.constant;
        return bounds;
    }
    bounds.end = ptx_add(code, bounds.start, ptx_resize(code, root.extent, bits, false));
    if (!otherwise.start.bits)
        return bounds;
    return choose(code, ptx_compare(code, "lt", 'u', root.extent, ptx_constant(PTX_EXTENT_NO_ROOT, 32), ptx_no_term),
                  bounds, otherwise);
}

static struct ptx_bounds shared_window(struct ptx_code *code, struct ptx_term address)
{
    struct ptx_term start = ptx_binary(code, "and.b", address, ptx_constant(~PTX_SHARED_OFFSET_MASK, 32));
    struct ptx_term size = ptx_offset(code, ptx_copy(code, "%total_smem_size", 32), PTX_RESERVED_SHARED);
    return (struct ptx_bounds){.start = start, .end = ptx_add(code, start, size)};
}

static bool is_kernel_parameter(const struct ptx_function *function, struct ptx_origin origin)
{
    const struct ptx_instruction *formula = origin.kind == ORIGIN_VALUE ? ptx_formula(function, origin.root) : NULL;
    return formula && formula->opcode->operation == OP_LOAD;
}

static struct ptx_lookup **latest_lookup(const struct ptx_checks *checks, struct ptx_origin origin)
{
    return origin.kind == ORIGIN_VALUE || origin.kind == ORIGIN_CARRIED ? &checks->values[origin.root].lookup : NULL;
}

/* Whether an earlier lookup serves at `point`. None is kept across another loop, where it would waste registers. */
static bool knows_bounds(const struct ptx_checks *checks, const struct ptx_access *access, struct ptx_point point)
{
    struct ptx_lookup **latest = latest_lookup(checks, access->origin);
    if (!latest || !*latest || (*latest)->space != access->space ||
        !ptx_precedes(checks->function, (*latest)->valid_from, point))
        return false;
    uint32_t region = checks->regions[(*latest)->valid_from.block];
    return region == checks->regions[point.block] || region == checks->regions[checks->code.point.block];
}

struct ptx_lookup *ptx_start_bounds(struct ptx_checks *checks, const struct ptx_access *access, struct ptx_term address,
                                    struct ptx_point valid_from)
{
    struct ptx_origin origin = access->origin;
    struct ptx_lookup **known = access->passed_root ? NULL : latest_lookup(checks, origin);
    if (known && knows_bounds(checks, access, valid_from)) {
        if (checks->regions[(*known)->valid_from.block] != checks->regions[valid_from.block])
            (*known)->valid_from = valid_from;
        return *known;
    }
    struct ptx_lookup *lookup = ptx_new(checks->function->arena, struct ptx_lookup, 1);
    *lookup = (struct ptx_lookup){.valid_from = valid_from, .space = access->space};
    if (known)
        *known = lookup;
    if (!ptx_has_bounds(checks, access))
        return lookup;
    if (access->passed_root) {
        lookup->bounds.start = ptx_load_passed(checks, access, offsetof(struct cg_passed_root, bounds.start));
        lookup->bounds.end = ptx_load_passed(checks, access, offsetof(struct cg_passed_root, bounds.end));
        return lookup;
    }
    if (ptx_has_window_check(access)) {
        lookup->bounds = shared_window(&checks->code, address);
        return lookup;
    }
    lookup->root = ptx_emit_root(checks, origin, access->space, address);
    if (ptx_needs_lookup(checks, access)) {
        lookup->is_uniform = is_kernel_parameter(checks->function, origin);
        lookup->may_be_window = access->space == SPACE_GENERIC && !lookup->is_uniform;
        lookup->bounds.start = ptx_temporary(&checks->code, 64);
        lookup->bounds.end = ptx_temporary(&checks->code, 64);
        ptx_push(checks->function->arena, &checks->unfinished_lookups, lookup);
    } else {
        struct ptx_bounds anywhere = {.start = ptx_constant(0, 32), .end = ptx_constant(INT32_MAX, 32)};
        lookup->bounds = array_bounds(&checks->code, lookup->root, ptx_address_bits(access),
                                      origin.kind == ORIGIN_CARRIED ? anywhere : (struct ptx_bounds){0});
    }
    return lookup;
}

/* The table has nothing for a generic pointer to shared or local memory, so that gets its whole window as bounds. */
static void allow_windows(struct ptx_code *code, struct ptx_lookup *lookup)
{
    /* The shared and local windows in the generic address space are aligned to at least this size. */
    enum { WINDOW_BYTES = 1 << 24 };
    struct ptx_term is_global = ptx_temporary(code, 1);
    ptx_emit(code, "isspacep.global %s, %s;", is_global.text, lookup->root.address.text);
    struct ptx_bounds window = {.start =
                                    ptx_binary(code, "and.b", lookup->root.address, ptx_constant(-WINDOW_BYTES, 64))};
    window.end = ptx_offset(code, window.start, WINDOW_BYTES);
    lookup->bounds = choose(code, is_global, lookup->bounds, window);
}

static void load_bounds(struct ptx_checks *checks, struct ptx_lookup *const *lookups, uint32_t count)
{
    struct ptx_code *code = &checks->code;
    uint32_t done = ptx_new_label(code);
    bool is_uniform = true;
    for (uint32_t i = 0; i < count; i++)
        is_uniform &= lookups[i]->is_uniform;

    struct ptx_term ends = ptx_no_term;
    for (uint32_t i = 0; i < count; i++) {
        load_page(checks, lookups[i]);
        ends = i ? ptx_binary(code, "or.b", ends, lookups[i]->bounds.end) : lookups[i]->bounds.end;
    }
    /* Kernels spend their time on large buffers, which need no leaf, so one branch skips all the second loads. */
    struct ptx_term none = ptx_compare(code, "ge", 's', ends, ptx_constant(0, 64), ptx_no_term);
    ptx_emit(code, "@%s bra%s $cg_%u;", none.text, is_uniform ? ".uni" : "", done);
    ptx_mark_hot(code, code->point.block);
    for (uint32_t i = 0; i < count; i++)
        load_leaf(code, lookups[i], count == 1);
    ptx_place_label(code, done);
    ptx_mark_hot(code, code->point.block);
}

void ptx_finish_lookups(struct ptx_checks *checks)
{
    struct ptx_lookup *const *lookups = checks->unfinished_lookups.items;
    if (checks->unfinished_lookups.count)
        load_bounds(checks, lookups, checks->unfinished_lookups.count);
    for (uint32_t i = 0; i < checks->unfinished_lookups.count; i++) {
        if (lookups[i]->may_be_window)
            allow_windows(&checks->code, lookups[i]);
        if (!lookups[i]->root.extent.is_constant)
            lookups[i]->bounds = array_bounds(&checks->code, lookups[i]->root, 64, lookups[i]->bounds);
    }
    checks->unfinished_lookups.count = 0;
}
