/* Finds a function's memory accesses, and those among them that are provably safe. Terms are in state.h. */
#include "libguard/ptx/checks/accesses.h"
#include "libguard/ptx/analysis/frames.h"
#include "libguard/ptx/checks/passed_bounds.h"
#include "libguard/ptx/checks/sizes.h"
#include "libguard/ptx/checks/tiles.h"

#define MAX_OFFSET (1LL << 28)
#define MAX_FOLDS 32U

static bool is_small(int64_t offset)
{
    return offset > -MAX_OFFSET && offset < MAX_OFFSET;
}

/* Moves constants from the base into the offset, so that neighbouring accesses share a base. */
static void fold_constants(const struct ptx_checks *checks, struct ptx_access *access)
{
    for (unsigned folds = 0; folds < MAX_FOLDS; folds++) {
        const struct ptx_instruction *formula = ptx_integer_formula(checks->function, &access->base);
        if (!formula || formula->operands[1].kind != OPERAND_REGISTER || !formula->operands[1].value)
            return;
        const struct ptx_opcode *opcode = formula->opcode;
        int64_t constant = 0;
        if (opcode->operation == OP_ADD || (opcode->operation == OP_OR && ptx_or_adds(&checks->facts, formula))) {
            if (!ptx_constant_of(checks->function, &formula->operands[2], &constant))
                return;
        } else if (opcode->operation != OP_MOV && (opcode->operation != OP_CVTA || opcode->spaces[0] != SPACE_GLOBAL)) {
            return;
        }
        constant = ptx_wrap((uint64_t)constant, opcode->type.bits);
        if (!is_small(constant) || !is_small(access->offset + constant))
            return;
        access->offset += constant;
        access->base = formula->operands[1];
    }
}

static enum ptx_space space_of(const struct ptx_opcode *opcode, unsigned address, enum ptx_measure measure)
{
    /* A copy names its target's space, then its source's. Its mbarrier is in the target's, unless that is global. */
    if (measure == MEASURE_BARRIER && address)
        return opcode->spaces[0] == SPACE_GLOBAL ? SPACE_SHARED : opcode->spaces[0];
    return opcode->spaces[address ? 1 : 0];
}

/*
 * Atomics on 1 or 2 bytes are emulated on the enclosing 4-byte word, which may overhang the buffer. We can't see the
 * address being rounded if it is passed to a function, but the access is then still a compare-and-swap or an ordered
 * load. Under -G even atomicOr is such a function, so there it is enough that the module rounds something.
 */
static bool may_overhang(const struct ptx_function *function, const struct ptx_access *access)
{
    enum cg_access kind = access->kind;
    unsigned modifiers = function->instructions.items[access->instruction].opcode->modifiers;
    if (access->measure != MEASURE_TYPE || access->alignment != 4 || kind == CG_ACCESS_WRITE)
        return false;
    if (kind == CG_ACCESS_ATOMIC && function->module->rounds_to_words && !function->definition->is_kernel)
        return true;
    return access->origin.is_word_arithmetic || (modifiers & MOD_CAS) ||
           ((modifiers & MOD_ORDERED) && kind == CG_ACCESS_READ && !function->definition->is_kernel);
}

static bool describe(const struct ptx_checks *checks, struct ptx_access *access)
{
    const struct ptx_function *function = checks->function;
    const struct ptx_operand *address = access->address;
    if (address->kind == OPERAND_REGISTER) {
        if (!address->value || address->is_negated ||
            function->values.items[address->value].bits < ptx_address_bits(access))
            return false;
    } else if (address->kind != OPERAND_SYMBOL && address->kind != OPERAND_INTEGER) {
        return false;
    }
    access->base = *address;
    if (ptx_is_tile(access)) {
        access->origin = checks->tile_origin;
        ptx_describe_tile(checks, access);
        return ptx_measure_access(function, access);
    }
    if (ptx_is_fetch(access)) {
        access->origin = (struct ptx_origin){.kind = ORIGIN_MIXED};
        access->size = access->alignment = 1;
        /* A register may also hold a texture reference, whose number could be that of a destroyed object. */
        return address->kind == OPERAND_REGISTER && !function->module->has_texture_references;
    }
    access->offset = address->integer;
    access->origin = ptx_origin_of(&checks->facts, address);
    /* A generic access that names a variable means the variable's generic address. */
    if (address->kind == OPERAND_SYMBOL && access->space == SPACE_GENERIC)
        access->space = ptx_symbol(function, address->id)->space;
    if (!is_small(access->offset) || !ptx_measure_access(function, access))
        return false;
    access->may_overhang = may_overhang(function, access);
    if (ptx_has_root(access->origin) && access->origin.space != ptx_canonical_space(access->space))
        access->origin = (struct ptx_origin){.kind = ORIGIN_MIXED};
    fold_constants(checks, access);
    return true;
}

static bool is_parameter(const struct ptx_checks *checks, const struct ptx_access *access)
{
    return access->space == SPACE_PARAM || (access->origin.kind == ORIGIN_SYMBOL &&
                                            ptx_symbol(checks->function, access->origin.root)->space == SPACE_PARAM);
}

static struct ptx_range offset_range(const struct ptx_checks *checks, const struct ptx_access *access)
{
    return ptx_range_of(&checks->facts, access->address, access->origin, 64);
}

static bool is_proved_inside(const struct ptx_checks *checks, const struct ptx_access *access)
{
    if (access->origin.kind != ORIGIN_SYMBOL ||
        ptx_symbol(checks->function, access->origin.root)->sizing != SIZE_KNOWN || !access->size)
        return false;
    uint32_t block = checks->function->instructions.items[access->instruction].block;
    struct ptx_range range = ptx_range_in_block(&checks->facts, block, access->address, access->origin);
    return range.is_bounded && range.low + access->unused_bytes >= 0 &&
           (uint64_t)range.high + access->unused_bytes + access->size <= ptx_array_size(&checks->facts, access->origin);
}

static void add_access(struct ptx_checks *checks, struct ptx_access access)
{
    struct ptx_exact_check *exact_check = checks->exact_check;
    const struct ptx_instruction *instruction = &checks->function->instructions.items[access.instruction];
    if (access.space == SPACE_PARAM && access.address->kind != OPERAND_REGISTER)
        return;
    if (!describe(checks, &access)) {
        checks->unchecked_count++;
    } else if (is_parameter(checks, &access)) {
        checks->unchecked_count += !is_proved_inside(checks, &access);
    } else {
        struct cg_site site = {.function = exact_check->function,
                               .file = instruction->source.file,
                               .line = instruction->source.line,
                               .layer_file = instruction->source.layer_file,
                               .layer_line = instruction->source.layer_line,
                               .position = instruction->line,
                               .access = access.kind};
        access.site = ptx_push(&exact_check->job->module_arena, &exact_check->sites, site);
        ptx_pass_root(checks, &access);
        if (checks->twin)
            checks->twin->lookup_count += ptx_needs_lookup(checks, &access);
        ptx_push(checks->function->arena, &checks->accesses, access);
        /* An access with no bounds is kept for the sake of its alignment, but that doesn't make it checked. */
        checks->checked_count += ptx_has_bounds(checks, &access);
        checks->unchecked_count += !ptx_has_bounds(checks, &access);
    }
}

static void find_tiles(struct ptx_checks *checks, uint32_t index)
{
    const struct ptx_instruction *wgmma = &checks->function->instructions.items[index];
    if (wgmma->opcode->modifiers & MOD_SPARSE) {
        checks->unchecked_count++;
        return;
    }
    for (enum ptx_measure tile = MEASURE_TILE_A; tile <= MEASURE_TILE_B; tile++) {
        struct ptx_access access = {.instruction = index,
                                    .kind = CG_ACCESS_READ,
                                    .measure = tile,
                                    .space = SPACE_SHARED,
                                    .address = ptx_tile_descriptor(wgmma, tile)};
        if (access.address)
            add_access(checks, access);
    }
}

static void find_in_instruction(struct ptx_checks *checks, uint32_t index)
{
    const struct ptx_instruction *instruction = &checks->function->instructions.items[index];
    const struct ptx_opcode *opcode = instruction->opcode;
    unsigned seen = 0;
    if (opcode->operation == OP_WGMMA)
        find_tiles(checks, index);
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        if (!instruction->operands[i].is_address)
            continue;
        if (seen == PTX_MAX_ADDRESSES || opcode->addresses[seen].measure == MEASURE_UNKNOWN) {
            checks->unchecked_count++;
            return;
        }
        struct ptx_address_rule rule = opcode->addresses[seen];
        struct ptx_access access = {
            .instruction = index, .kind = rule.access, .measure = rule.measure, .address = &instruction->operands[i]};
        access.space = space_of(opcode, seen++, rule.measure);
        if (rule.measure != MEASURE_NONE)
            add_access(checks, access);
    }
    /* A load or store has no operand in brackets if it is written as array[index], which we don't parse. */
    if (!seen && opcode->addresses[0].measure == MEASURE_TYPE)
        checks->unchecked_count++;
}

void ptx_find_accesses(struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    checks->tile_origin = ptx_find_tile_origin(&checks->facts);
    for (uint32_t i = 0; i < function->order.count; i++) {
        const struct ptx_block *block = &function->blocks.items[function->order.items[i]];
        for (uint32_t index = block->first; index <= block->last; index++)
            find_in_instruction(checks, index);
    }
}

bool ptx_needs_lookup(const struct ptx_checks *checks, const struct ptx_access *access)
{
    if (access->origin.kind != ORIGIN_SYMBOL || ptx_is_window(access->space))
        return !ptx_is_window(access->space) && !access->passed_root;
    const struct ptx_declaration *symbol = ptx_symbol(checks->function, access->origin.root);
    return symbol->sizing != SIZE_DYNAMIC_SHARED && !ptx_has_static_size(symbol);
}

bool ptx_has_window_check(const struct ptx_access *access)
{
    return ptx_canonical_space(access->space) == SPACE_SHARED && !ptx_has_root(access->origin);
}

bool ptx_has_bounds(const struct ptx_checks *checks, const struct ptx_access *access)
{
    return !ptx_is_window(access->space) || ptx_has_window_check(access) || access->origin.kind == ORIGIN_CARRIED ||
           (access->origin.kind == ORIGIN_SYMBOL &&
            ptx_symbol(checks->function, access->origin.root)->sizing != SIZE_UNKNOWN);
}

bool ptx_has_aligned_offset(const struct ptx_checks *checks, const struct ptx_access *access)
{
    return offset_range(checks, access).zeros >= __builtin_ctz(access->alignment);
}

bool ptx_is_proved_aligned(const struct ptx_checks *checks, const struct ptx_access *access)
{
    struct ptx_origin origin = access->origin;
    if (access->alignment == 1)
        return true;
    if (origin.kind == ORIGIN_SYMBOL &&
        (ptx_symbol(checks->function, origin.root)->alignment | ptx_array_offset(origin)) % access->alignment)
        return false;
    return origin.kind != ORIGIN_VALUE && ptx_has_aligned_offset(checks, access);
}

bool ptx_is_proved_safe(const struct ptx_checks *checks, const struct ptx_access *access)
{
    return ptx_is_proved_aligned(checks, access) &&
           (!ptx_has_bounds(checks, access) || is_proved_inside(checks, access));
}
