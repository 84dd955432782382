#include "libguard/ptx/checks/passed_bounds.h"
#include "libguard/ptx/checks/indices.h"

#include <string.h>

#define ROOTS "__cudaguard_roots"
#define LIMITS "__cudaguard_limits"
#define PARAMETER_SPACE 4096U /* what every GPU and PTX version allows */
#define MAX_COPIES 8U

static uint64_t parameter_bytes(const struct ptx_function *function)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < function->definition->parameter_count; i++) {
        const struct ptx_declaration *parameter = ptx_symbol(function, function->first_parameter + i);
        if (parameter->sizing != SIZE_KNOWN || !parameter->alignment)
            return PARAMETER_SPACE;
        bytes += parameter->size + parameter->alignment - 1;
    }
    return bytes;
}

bool ptx_may_have_twin(const struct ptx_function *function)
{
    const struct ptx_definition *kernel = function->definition;
    uint64_t ours =
        CG_MAX_PASSED_ROOTS * sizeof(struct cg_passed_root) + CG_MAX_PASSED_LIMITS * sizeof(struct cg_passed_limit);
    /* Under -G the roots pass through the stack, and a debugger should find each line in one place. */
    return kernel->is_kernel && function->job->settings->twins && !function->module->is_debug &&
           !kernel->has_own_globals && kernel->parameter_count + 2 <= CG_MAX_TWIN_PARAMETERS &&
           parameter_bytes(function) + ours + sizeof(uint64_t) <= PARAMETER_SPACE;
}

/* Whether `value` is loaded from a fixed place in a parameter, alone or as one of a vector. */
static bool find_place(const struct ptx_checks *checks, uint32_t value, struct cg_root_place *place)
{
    const struct ptx_function *function = checks->function;
    if (function->values.items[value].kind != VALUE_RESULT)
        return false;
    const struct ptx_instruction *load = ptx_writer(function, value);
    const struct ptx_operand *address = ptx_operand_in(load, 1);
    if (load->opcode->operation != OP_LOAD || load->opcode->spaces[0] != SPACE_PARAM || load->guard ||
        load->opcode->type.bits != 64 || !address)
        return false;
    struct ptx_origin origin = ptx_origin_of(&checks->facts, address);
    struct ptx_range range = ptx_range_of(&checks->facts, address, origin, 64);
    uint32_t parameter = origin.root - function->first_parameter;
    if (origin.kind != ORIGIN_SYMBOL || parameter >= function->definition->parameter_count || !range.is_bounded ||
        range.low != range.high || range.low < 0)
        return false;
    uint64_t offset = (uint64_t)range.low;
    for (const struct ptx_operand *lane = load->operands;
         lane < address && (lane->kind != OPERAND_REGISTER || lane->value != value); lane++)
        offset += sizeof(uint64_t);
    *place = (struct cg_root_place){(uint16_t)parameter, (uint16_t)offset};
    return offset + sizeof(uint64_t) <= ptx_symbol(function, origin.root)->size;
}

/* The item's position in the array, to which it is added if it is new. `room` if the array is full. */
static uint32_t find_or_add(void *items, uint32_t *count, uint32_t room, const void *item, size_t size)
{
    uint32_t position = 0;
    while (position < *count && memcmp((char *)items + position * size, item, size) != 0)
        position++;
    if (position == *count && position < room)
        memcpy((char *)items + (*count)++ * size, item, size);
    return position;
}

void ptx_pass_root(struct ptx_checks *checks, struct ptx_access *access)
{
    struct cg_root_place place;
    if (access->origin.kind != ORIGIN_VALUE || ptx_is_window(access->space) ||
        !find_place(checks, access->origin.root, &place))
        return;
    checks->has_parameter_root = true;
    struct cg_twin *twin = checks->twin;
    uint32_t root = twin ? find_or_add(twin->roots, &twin->root_count, CG_MAX_PASSED_ROOTS, &place, sizeof place)
                         : CG_MAX_PASSED_ROOTS;
    access->passed_root = root < CG_MAX_PASSED_ROOTS ? root + 1 : 0;
}

static struct ptx_term load(struct ptx_code *code, const char *parameter, size_t offset, unsigned bits)
{
    struct ptx_term result = ptx_temporary(code, bits);
    ptx_emit(code, "ld.param.u%u %s, [%s+%zu];", bits, result.text, parameter, offset);
    return result;
}

struct ptx_term ptx_load_passed(struct ptx_checks *checks, const struct ptx_access *access, size_t field)
{
    return load(&checks->code, ROOTS, (access->passed_root - 1) * sizeof(struct cg_passed_root) + field, 64);
}

static bool is_root(const struct ptx_function *function, const struct ptx_operand *operand, uint32_t root)
{
    for (unsigned copies = 0; copies < MAX_COPIES && operand->kind == OPERAND_REGISTER; copies++) {
        if (operand->value == root)
            return true;
        const struct ptx_instruction *formula = ptx_integer_formula(function, operand);
        if (!formula || (formula->opcode->operation != OP_MOV &&
                         (formula->opcode->operation != OP_CVTA || formula->opcode->spaces[0] != SPACE_GLOBAL)))
            return false;
        operand = &formula->operands[1];
    }
    return false;
}

/* Across a loop, an index would take a register beside its address. */
static bool is_near(const struct ptx_checks *checks, uint32_t value)
{
    const struct ptx_function *function = checks->function;
    struct ptx_point defined = function->values.items[value].defined, here = checks->code.point;
    return !ptx_precedes(function, defined, here) || checks->regions[defined.block] == checks->regions[here.block];
}

struct ptx_term ptx_test_index(struct ptx_checks *checks, const struct ptx_group *group, struct ptx_term failed)
{
    struct ptx_code *code = &checks->code;
    const struct ptx_access *leader = group->leader;
    if (!leader->passed_root || leader->alignment > UINT8_MAX)
        return ptx_no_term;
    struct ptx_index index = {.scale = leader->alignment};
    if (!is_root(checks->function, &leader->base, leader->origin.root)) {
        index = ptx_index_of(checks->function, leader);
        if (!index.operand || !is_root(checks->function, index.array, leader->origin.root) ||
            !is_near(checks, leader->base.value))
            return ptx_no_term;
    }
    struct cg_indexed_span span = {.scale = (int32_t)index.scale,
                                   .first = (int32_t)group->low,
                                   .last = (int32_t)(group->high - 1),
                                   .root = (uint8_t)(leader->passed_root - 1),
                                   .index_type = !index.operand    ? CG_INDEX_NONE
                                                 : index.is_signed ? CG_INDEX_SIGNED
                                                                   : CG_INDEX_UNSIGNED,
                                   .alignment = (uint8_t)leader->alignment,
                                   .phase = (uint8_t)((uint64_t)leader->offset % leader->alignment)};
    struct cg_twin *twin = checks->twin;
    size_t at = find_or_add(twin->limits, &twin->limit_count, CG_MAX_PASSED_LIMITS, &span, sizeof span);
    if (at == CG_MAX_PASSED_LIMITS)
        return ptx_no_term;
    at *= sizeof(struct cg_passed_limit);
    struct ptx_term position = ptx_constant(0, 32);
    if (index.operand)
        position = ptx_subtract(code, ptx_evaluate(code, index.operand, 32),
                                load(code, LIMITS, at + offsetof(struct cg_passed_limit, first), 32));
    struct ptx_term count = load(code, LIMITS, at + offsetof(struct cg_passed_limit, count), 32);
    return ptx_compare(code, "le", 'u', count, position, failed);
}

void ptx_declare_passed_bounds(const struct cg_twin *twin, struct cg_text *output)
{
    cg_text_printf(output, "\t, .param .align 8 .b8 " ROOTS "[%zu], .param .align 8 .b8 " LIMITS "[%zu]\n",
                   twin->root_count * sizeof(struct cg_passed_root),
                   cg_max(twin->limit_count, 1) * sizeof(struct cg_passed_limit));
}
