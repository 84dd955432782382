/* Computes roots, and carries those that depend on the path taken through phis, selects and calls. See state.h. */
#include "libguard/ptx/checks/roots.h"
#include "libguard/ptx/analysis/calls.h"
#include "libguard/ptx/analysis/frames.h"

bool ptx_can_find_root(const struct ptx_search *search, struct ptx_origin origin)
{
    const struct ptx_function *function = search->function;
    struct ptx_operand root = ptx_value_operand(origin.root);
    if (origin.kind == ORIGIN_CARRIED)
        return ptx_precedes(function, function->values.items[origin.root].defined, search->point);
    return origin.kind != ORIGIN_VALUE || ptx_can_evaluate(search, &root);
}

static struct ptx_term convert(struct ptx_code *code, struct ptx_term address, enum ptx_space from, enum ptx_space to)
{
    if (from == to)
        return address;
    if (from != SPACE_GENERIC && to != SPACE_GENERIC)
        return convert(code, convert(code, address, from, SPACE_GENERIC), SPACE_GENERIC, to);
    struct ptx_term result = ptx_temporary(code, 64);
    ptx_emit(code, "cvta%s.%s.u64 %s, %s;", to == SPACE_GENERIC ? "" : ".to",
             ptx_space_name(to == SPACE_GENERIC ? from : to), result.text, address.text);
    return result;
}

static struct ptx_root symbol_root(struct ptx_checks *checks, struct ptx_origin origin, enum ptx_space space)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_declaration *symbol = ptx_symbol(checks->function, origin.root);
    unsigned bits = symbol->space == space && ptx_is_window(space) ? 32 : 64;
    struct ptx_root root = {.address = ptx_temporary(code, bits)};
    ptx_emit(code, "mov.u%u %s, %s;", bits, root.address.text, ptx_symbol_name(checks->function, origin.root));
    root.address = convert(code, ptx_offset(code, root.address, ptx_array_offset(origin)), symbol->space, space);
    if (symbol->sizing == SIZE_DYNAMIC_SHARED)
        root.extent = ptx_copy(code, "%dynamic_smem_size", 32);
    else if (ptx_has_static_size(symbol))
        root.extent = ptx_constant((int64_t)ptx_array_size(&checks->facts, origin), 32);
    else
        root.extent = ptx_constant(symbol->space == SPACE_GLOBAL ? PTX_EXTENT_LOOKUP : PTX_EXTENT_NO_ROOT, 32);
    return root;
}

/* The last variable's root is reused, because a checkpoint's groups mostly share an array and each line slows ptxas. */
static struct ptx_root reused_symbol_root(struct ptx_checks *checks, struct ptx_origin origin, enum ptx_space space)
{
    struct ptx_symbol_root *last = &checks->last_symbol_root;
    if (last->generation != checks->code.generation || last->space != space || !ptx_same_root(last->origin, origin))
        *last = (struct ptx_symbol_root){checks->code.generation, space, origin, symbol_root(checks, origin, space)};
    return last->root;
}

static struct ptx_root new_root(struct ptx_code *code)
{
    return (struct ptx_root){ptx_temporary(code, 64), ptx_temporary(code, 32)};
}

static struct ptx_root carried_root(struct ptx_checks *checks, uint32_t value, enum ptx_space space)
{
    struct ptx_value_checks *known = &checks->values[value];
    if (!known->carried) {
        known->carried = ptx_new(checks->function->arena, struct ptx_root, 1);
        *known->carried = new_root(&checks->code);
        ptx_push(checks->function->arena, &checks->roots_to_carry, value);
    }
    struct ptx_root root = *known->carried;
    root.address = convert(&checks->code, root.address, checks->facts.origins[value].space, space);
    return root;
}

struct ptx_root ptx_emit_root(struct ptx_checks *checks, struct ptx_origin origin, enum ptx_space space,
                              struct ptx_term address)
{
    struct ptx_operand root = ptx_value_operand(origin.root);
    space = ptx_canonical_space(space);
    if (origin.kind == ORIGIN_VALUE)
        return (struct ptx_root){ptx_evaluate(&checks->code, &root, 64), ptx_constant(PTX_EXTENT_LOOKUP, 32)};
    if (origin.kind == ORIGIN_CARRIED)
        return carried_root(checks, origin.root, space);
    if (origin.kind == ORIGIN_SYMBOL && ptx_symbol(checks->function, origin.root)->space != SPACE_PARAM)
        return reused_symbol_root(checks, origin, space);
    return (struct ptx_root){ptx_resize(&checks->code, address, 64, false), ptx_constant(PTX_EXTENT_NO_ROOT, 32)};
}

static void assign_root(struct ptx_code *code, struct ptx_root target, struct ptx_root source)
{
    ptx_assign(code, target.address, source.address);
    ptx_assign(code, target.extent, source.extent);
}

static struct ptx_root root_of_input(struct ptx_checks *checks, const struct ptx_operand *input, uint32_t value)
{
    struct ptx_origin origin = ptx_origin_of(&checks->facts, input);
    unsigned bits = checks->function->values.items[value].bits;
    bool is_undefined = input->kind == OPERAND_REGISTER && !input->value;
    struct ptx_term address = is_undefined ? ptx_constant(0, bits) : ptx_evaluate(&checks->code, input, bits);
    struct ptx_root root = ptx_emit_root(checks, origin, checks->facts.origins[value].space, address);
    root.address = ptx_resize(&checks->code, root.address, 64, false);
    return root;
}

/* Each edge writes a second pair of registers, so that phis which feed each other all read the roots from before. */
static void carry_through_phi(struct ptx_checks *checks, uint32_t value)
{
    const struct ptx_function *function = checks->function;
    const struct ptx_value *phi = &function->values.items[value];
    struct ptx_root incoming = new_root(&checks->code);
    for (uint32_t i = 0; i < ptx_input_count(function, phi); i++) {
        struct ptx_operand input = ptx_value_operand(phi->inputs[i]);
        uint32_t from = function->blocks.items[phi->defined.block].predecessors.items[i];
        ptx_insert_at(&checks->code, ptx_end_of(function, from), PHASE_EDGE);
        assign_root(&checks->code, incoming, root_of_input(checks, &input, value));
    }
    ptx_insert_at(&checks->code, phi->defined, PHASE_ROOT);
    assign_root(&checks->code, *checks->values[value].carried, incoming);
}

/* Picks the array (see analysis/stored_pointers.c) that a loaded pointer is in. With none, it is its own root. */
static struct ptx_root root_of_loaded(struct ptx_checks *checks, uint32_t value)
{
    struct ptx_code *code = &checks->code;
    struct ptx_operand operand = ptx_value_operand(value);
    struct ptx_term pointer = ptx_evaluate(code, &operand, 64);
    struct ptx_root root = {pointer, ptx_constant(PTX_EXTENT_LOOKUP, 32)};
    for (uint32_t i = 0; i < checks->facts.stored_arrays.count; i++) {
        struct ptx_root array = symbol_root(checks, checks->facts.stored_arrays.items[i], SPACE_GENERIC);
        struct ptx_term is_inside = ptx_compare(code, "lt", 'u', ptx_subtract(code, pointer, array.address),
                                                ptx_resize(code, array.extent, 64, false), ptx_no_term);
        root.address = ptx_select(code, is_inside, array.address, root.address);
        root.extent = ptx_select(code, is_inside, array.extent, root.extent);
    }
    return root;
}

void ptx_declare_root_parameters(uint64_t with_roots, struct cg_text *output)
{
    for (uint64_t left = with_roots; left; left &= left - 1)
        cg_text_printf(output, "\t, .param .b64 __cudaguard_root_%d, .param .b32 __cudaguard_extent_%d\n",
                       __builtin_ctzll(left), __builtin_ctzll(left));
}

static struct ptx_root load_passed_root(struct ptx_code *code, uint32_t parameter)
{
    struct ptx_root root = new_root(code);
    ptx_emit(code, "ld.param.b64 %s, [__cudaguard_root_%u];", root.address.text, parameter);
    ptx_emit(code, "ld.param.b32 %s, [__cudaguard_extent_%u];", root.extent.text, parameter);
    return root;
}

static struct ptx_root root_of_alloca(struct ptx_code *code, const struct ptx_instruction *alloca)
{
    struct ptx_operand start = ptx_value_operand(alloca->operands[0].value);
    struct ptx_term size = ptx_evaluate(code, &alloca->operands[1], 32);
    return (struct ptx_root){ptx_resize(code, ptx_evaluate(code, &start, 64), 64, false),
                             ptx_resize(code, size, 32, false)};
}

/* The root of an address in another block of the cluster is the same array in that block. */
static struct ptx_root root_of_mapa(struct ptx_checks *checks, const struct ptx_instruction *mapa)
{
    struct ptx_code *code = &checks->code;
    struct ptx_root own = root_of_input(checks, &mapa->operands[1], mapa->operands[0].value);
    struct ptx_term rank = ptx_evaluate(code, &mapa->operands[2], 32), mapped = ptx_temporary(code, 64);
    ptx_emit(code, "mapa%s.u64 %s, %s, %s;", mapa->opcode->spaces[0] == SPACE_GENERIC ? "" : ".shared::cluster",
             mapped.text, own.address.text, rank.text);
    return (struct ptx_root){mapped, own.extent};
}

static void carry_through_instruction(struct ptx_checks *checks, uint32_t value)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_value *result = &checks->function->values.items[value];
    const struct ptx_instruction *instruction = &checks->function->instructions.items[result->instruction];
    ptx_insert_at(code, result->defined, PHASE_ROOT);
    struct ptx_root root;
    if (instruction->opcode->operation == OP_SELP) {
        struct ptx_root a = root_of_input(checks, &instruction->operands[1], value);
        struct ptx_root b = root_of_input(checks, &instruction->operands[2], value);
        struct ptx_term condition = ptx_evaluate(code, &instruction->operands[3], 1);
        root.address = ptx_select(code, condition, a.address, b.address);
        root.extent = ptx_select(code, condition, a.extent, b.extent);
    } else if (instruction->opcode->operation == OP_ALLOCA) {
        root = root_of_alloca(code, instruction);
    } else if (instruction->opcode->operation == OP_MAPA) {
        root = root_of_mapa(checks, instruction);
    } else if (checks->function->definition->is_kernel) {
        root = root_of_loaded(checks, value);
    } else {
        root = load_passed_root(code, ptx_parameter_with_root(checks->function, instruction));
    }
    assign_root(code, *checks->values[value].carried, root);
}

void ptx_carry_roots(struct ptx_checks *checks)
{
    while (checks->roots_to_carry.count) {
        uint32_t value = checks->roots_to_carry.items[--checks->roots_to_carry.count];
        if (checks->function->values.items[value].kind == VALUE_PHI)
            carry_through_phi(checks, value);
        else
            carry_through_instruction(checks, value);
    }
}
