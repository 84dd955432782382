/* Traces each value back to its root, with a rule for each integer operation. facts.h defines root and origin. */
#include "libguard/ptx/analysis/provenance.h"
#include "libguard/ptx/analysis/calls.h"
#include "libguard/ptx/analysis/frames.h"

#define MAX_ROUNDS 16
#define MAX_ALIGNMENT 4096
#define MIN_POINTER (1LL << 32)

static const struct ptx_origin integer = {.kind = ORIGIN_INTEGER}, mixed = {.kind = ORIGIN_MIXED},
                               difference = {.kind = ORIGIN_DIFFERENCE}, distance = {.kind = ORIGIN_DISTANCE};

static bool is_difference(struct ptx_origin origin)
{
    return origin.kind == ORIGIN_DIFFERENCE || origin.kind == ORIGIN_DISTANCE;
}

static bool has_value_as_root(struct ptx_origin origin)
{
    return origin.kind == ORIGIN_VALUE || origin.kind == ORIGIN_CARRIED;
}

/* A difference between two variables leads from one to the other, however it is later scaled or narrowed. */
static bool is_between_variables(struct ptx_origin origin)
{
    return is_difference(origin) && origin.is_certain;
}

static struct ptx_origin combined_difference(struct ptx_origin a, struct ptx_origin b)
{
    struct ptx_origin result = a.kind == ORIGIN_DISTANCE || b.kind == ORIGIN_DISTANCE ? distance : difference;
    result.is_certain = is_between_variables(a) || is_between_variables(b);
    result.is_external = (a.is_external || a.kind == ORIGIN_INTEGER) && (b.is_external || b.kind == ORIGIN_INTEGER);
    return result;
}

/* The origin of a value that we can't trace: it is its own root if it is wide enough to be a pointer. */
static struct ptx_origin untraced(const struct ptx_facts *facts, uint32_t value)
{
    if (facts->function->values.items[value].bits != 64)
        return integer;
    return (struct ptx_origin){.kind = ORIGIN_VALUE, .root = value};
}

static struct ptx_origin symbol_origin(const struct ptx_function *function, uint32_t symbol)
{
    enum ptx_space space = ptx_canonical_space(ptx_symbol(function, symbol)->space);
    return (struct ptx_origin){.kind = ORIGIN_SYMBOL, .space = space, .is_certain = true, .root = symbol};
}

struct ptx_origin ptx_origin_of(const struct ptx_facts *facts, const struct ptx_operand *operand)
{
    if (operand->kind == OPERAND_REGISTER)
        return facts->origins[operand->value];
    if (operand->kind == OPERAND_SYMBOL)
        return symbol_origin(facts->function, operand->id);
    /* A constant this large may be an address that the host wrote into the code. */
    return operand->kind == OPERAND_INTEGER && operand->integer >= MIN_POINTER << 8 ? mixed : integer;
}

struct ptx_origin ptx_join_origins(struct ptx_origin a, struct ptx_origin b, uint32_t value)
{
    struct ptx_origin joined = ptx_has_root(a) ? a : b;
    if (is_difference(a) || is_difference(b))
        joined = combined_difference(a, b);
    else if (!ptx_has_root(a) && !ptx_has_root(b))
        joined = a.kind == ORIGIN_INTEGER && b.kind == ORIGIN_INTEGER ? integer : mixed;
    else if (ptx_has_root(a) && ptx_has_root(b) && a.space != b.space)
        joined = mixed;
    else if (!ptx_same_root(a, b))
        joined = (struct ptx_origin){
            .kind = ORIGIN_CARRIED, .space = joined.space, .is_certain = a.is_certain || b.is_certain, .root = value};
    joined.is_word_arithmetic = a.is_word_arithmetic || b.is_word_arithmetic;
    return joined;
}

/* A shared or local array keeps its root in text[end - start], if those 64-bit numbers can't be its own addresses. */
static bool is_index_into(struct ptx_origin array, struct ptx_origin index)
{
    return array.kind == ORIGIN_SYMBOL && ptx_is_window(array.space) && is_difference(index) && index.is_external;
}

/* A sum keeps a root if its other term is an integer, or if only one of its terms is surely a pointer. */
static struct ptx_origin sum(struct ptx_origin a, struct ptx_origin b)
{
    struct ptx_origin result = mixed;
    if (is_index_into(a, b) || is_index_into(b, a))
        result = is_difference(a) ? b : a;
    else if (is_difference(a) || is_difference(b))
        result = combined_difference(a, b);
    else if (a.kind == ORIGIN_INTEGER || b.kind == ORIGIN_INTEGER)
        result = a.kind == ORIGIN_INTEGER ? b : a;
    else if (a.is_certain != b.is_certain)
        result = a.is_certain ? a : b;
    result.is_word_arithmetic = a.is_word_arithmetic || b.is_word_arithmetic;
    return result;
}

static struct ptx_origin negation(struct ptx_origin origin)
{
    if (origin.kind == ORIGIN_INTEGER || is_difference(origin))
        return origin;
    return (struct ptx_origin){.kind = ORIGIN_DIFFERENCE, .is_external = origin.is_external};
}

static struct ptx_origin subtraction(struct ptx_origin a, struct ptx_origin b)
{
    struct ptx_origin result = sum(a, negation(b));
    if (ptx_has_root(a) && ptx_same_root(a, b) && a.space == b.space)
        result = (struct ptx_origin){.kind = ORIGIN_INTEGER, .is_word_arithmetic = result.is_word_arithmetic};
    else if (a.kind == ORIGIN_SYMBOL && b.kind == ORIGIN_SYMBOL)
        result.is_certain = !ptx_same_root(a, b);
    return result;
}

static struct ptx_origin product(const struct ptx_facts *facts, const struct ptx_instruction *instruction)
{
    struct ptx_origin a = ptx_origin_of(facts, &instruction->operands[1]);
    int64_t factor;
    if (instruction->opcode->operation != OP_SHL &&
        ptx_constant_of(facts->function, &instruction->operands[2], &factor) &&
        ptx_wrap((uint64_t)factor, instruction->opcode->type.bits) == -1)
        return negation(a);
    struct ptx_origin b = ptx_origin_of(facts, &instruction->operands[2]);
    bool keeps_distance =
        a.kind == ORIGIN_DISTANCE || b.kind == ORIGIN_DISTANCE || is_between_variables(a) || is_between_variables(b);
    return keeps_distance ? combined_difference(a, b) : integer;
}

/* After an operation that we can't follow, such as xor, a 64-bit pointer becomes its own root. */
static struct ptx_origin after_unknown_operation(const struct ptx_facts *facts, struct ptx_origin a,
                                                 struct ptx_origin b, uint32_t value)
{
    if (!ptx_has_root(a) && !ptx_has_root(b))
        return ptx_join_origins(a, b, value);
    return facts->function->values.items[value].bits == 64 ? untraced(facts, value) : mixed;
}

/* A mask that only aligns a pointer keeps its root, and one that leaves under 32 bits makes an integer. */
static struct ptx_origin masked(const struct ptx_facts *facts, struct ptx_origin origin, int64_t mask, uint32_t value)
{
    if (mask < 0 && mask >= -MAX_ALIGNMENT && (~mask & -mask) == 0) {
        origin.is_word_arithmetic = mask == -4;
        return origin;
    }
    if (mask >= 0 && mask < MIN_POINTER)
        return (struct ptx_origin){.kind = ORIGIN_INTEGER, .is_word_arithmetic = mask < 4};
    origin = after_unknown_operation(facts, origin, integer, value);
    origin.is_word_arithmetic = (mask & 7) == 4;
    return origin;
}

static struct ptx_origin bitwise(const struct ptx_facts *facts, const struct ptx_instruction *instruction,
                                 uint32_t value)
{
    enum ptx_operation operation = instruction->opcode->operation;
    struct ptx_origin a = ptx_origin_of(facts, &instruction->operands[1]),
                      b = ptx_origin_of(facts, &instruction->operands[2]);
    int64_t constant = 0;
    bool has_constant = ptx_constant_of(facts->function, &instruction->operands[2], &constant);
    constant = ptx_wrap((uint64_t)constant, instruction->opcode->type.bits);
    if (operation == OP_AND)
        return has_constant ? masked(facts, a, constant, value) : after_unknown_operation(facts, a, b, value);
    if (operation == OP_XOR && has_constant && constant == -1)
        return negation(a);
    if (operation == OP_OR && has_constant && constant >= 0 && constant < MAX_ALIGNMENT)
        return a;
    /* Compilers add to an aligned array with `or`. Dynamic shared memory is one array, so a swizzle stays inside it. */
    struct ptx_origin array = a.kind == ORIGIN_INTEGER ? b : b.kind == ORIGIN_INTEGER ? a : integer;
    if (array.kind == ORIGIN_SYMBOL && ptx_is_window(array.space) &&
        (operation == OP_OR || ptx_symbol(facts->function, array.root)->sizing == SIZE_DYNAMIC_SHARED))
        return array;
    return after_unknown_operation(facts, a, b, value);
}

static struct ptx_origin resized(struct ptx_origin origin, const struct ptx_opcode *opcode)
{
    unsigned narrower = (unsigned)cg_min(opcode->type.bits, opcode->source_type.bits);
    if (narrower == 64 || is_between_variables(origin) ||
        (narrower == 32 && (ptx_is_window(origin.space) || origin.kind == ORIGIN_DIFFERENCE)))
        return origin;
    return (struct ptx_origin){.kind = ORIGIN_INTEGER, .is_word_arithmetic = origin.is_word_arithmetic};
}

/* The origin of a cvta, whose operand is surely a pointer. */
static struct ptx_origin converted(struct ptx_origin origin, const struct ptx_opcode *opcode, uint32_t value)
{
    enum ptx_space space = ptx_canonical_space(opcode->spaces[0]);
    bool to_space = opcode->modifiers & MOD_TO;
    if (!ptx_has_root(origin) || origin.space != (to_space ? SPACE_GENERIC : space) ||
        (origin.kind == ORIGIN_VALUE && space != SPACE_GENERIC)) {
        /* The bounds table holds only global memory, so only a global pointer can become its own root. */
        origin = (struct ptx_origin){.kind = ORIGIN_MIXED, .is_word_arithmetic = origin.is_word_arithmetic};
        if (space == SPACE_GENERIC && opcode->type.bits == 64) {
            origin.kind = ORIGIN_VALUE;
            origin.root = value;
        }
    }
    origin.space = to_space ? space : SPACE_GENERIC;
    origin.is_certain = true;
    return origin;
}

static struct ptx_origin computed(const struct ptx_facts *facts, const struct ptx_instruction *instruction,
                                  uint32_t value)
{
    const struct ptx_operand *operands = instruction->operands;
    struct ptx_origin a = ptx_origin_of(facts, &operands[1]);
    struct ptx_origin b = instruction->operand_count > 2 ? ptx_origin_of(facts, &operands[2]) : integer;
    switch (instruction->opcode->operation) {
    case OP_MOV:
        return a;
    case OP_ADD:
        if (a.kind == ORIGIN_SYMBOL && ptx_selects_frame_array(facts->function, instruction))
            a.array = (uint32_t)operands[2].integer + 1;
        return sum(a, b);
    case OP_SUB:
        return subtraction(a, b);
    case OP_NEG:
    case OP_NOT:
        return negation(a);
    case OP_MUL:
    case OP_SHL:
        return product(facts, instruction);
    case OP_MAD:
        return sum(product(facts, instruction), ptx_origin_of(facts, &operands[3]));
    case OP_SHR:
    case OP_DIV:
        return is_difference(a) ? combined_difference(a, distance) : integer;
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return bitwise(facts, instruction, value);
    case OP_MIN:
    case OP_MAX:
        return after_unknown_operation(facts, a, b, value);
    case OP_SELP:
        return ptx_join_origins(a, b, value);
    case OP_CVT:
        return resized(a, instruction->opcode);
    case OP_CVTA:
        return converted(a, instruction->opcode, value);
    default:
        return integer;
    }
}

static uint32_t value_root(const struct ptx_facts *facts, const struct ptx_operand *operand)
{
    struct ptx_origin origin = ptx_origin_of(facts, operand);
    return has_value_as_root(origin) ? origin.root : 0;
}

static struct ptx_ends ends_of_operands(const struct ptx_facts *facts, const struct ptx_instruction *instruction)
{
    struct ptx_ends ends = {0};
    for (uint32_t i = 1; i < instruction->operand_count && !ends.from; i++)
        ends = ptx_origin_of(facts, &instruction->operands[i]).ends;
    return ends;
}

/* In a + k * (b - a) the product looks like an index, but it cancels the root `a`, so the sum has no root. */
static struct ptx_origin without_cancelled_root(const struct ptx_facts *facts,
                                                const struct ptx_instruction *instruction, struct ptx_origin origin)
{
    struct ptx_ends ends = ends_of_operands(facts, instruction);
    if (instruction->opcode->operation == OP_SUB && is_difference(origin) &&
        value_root(facts, &instruction->operands[2]))
        ends = (struct ptx_ends){value_root(facts, &instruction->operands[2]),
                                 value_root(facts, &instruction->operands[1])};
    if (has_value_as_root(origin) && ends.from && (origin.root == ends.from || origin.root == ends.to))
        return (struct ptx_origin){.kind = ORIGIN_DIFFERENCE, .is_word_arithmetic = origin.is_word_arithmetic};
    origin.ends = ptx_has_root(origin) ? (struct ptx_ends){0} : ends;
    return origin;
}

/* If the instruction `load` reads a call's result, and results.c has found that result's root, this sets `origin`. */
static void follow_result(const struct ptx_facts *facts, uint32_t load, struct ptx_origin *origin)
{
    const struct ptx_function *function = facts->function;
    const struct ptx_definition *callee = ptx_callee_behind(function, load);
    struct ptx_result_root root = callee ? callee->result_root : (struct ptx_result_root){0};
    const struct ptx_instruction *call = &function->instructions.items[load - 1];
    if (root.kind == RESULT_VARIABLE && root.index < function->definition->declarations_before) {
        *origin = symbol_origin(function, root.index);
        origin->space = SPACE_GENERIC;
    } else if (root.kind == RESULT_PARAMETER && root.index + 2 < call->operand_count) {
        const struct ptx_operand *value = ptx_passed_value(function, load - 1, &call->operands[root.index + 2]);
        struct ptx_origin passed = value ? ptx_origin_of(facts, value) : *origin;
        if (ptx_has_root(passed) && passed.space == SPACE_GENERIC)
            *origin = passed;
    }
    origin->is_word_arithmetic |= root.is_word_arithmetic;
}

static struct ptx_origin loaded(const struct ptx_facts *facts, const struct ptx_instruction *instruction,
                                uint32_t value)
{
    struct ptx_origin origin = instruction->opcode->type.bits == 64 ? untraced(facts, value) : integer;
    const struct ptx_operand *address = ptx_operand_in(instruction, 1);
    if (origin.kind == ORIGIN_VALUE && address && address->kind == OPERAND_SYMBOL)
        origin.is_certain = ptx_symbol(facts->function, address->id)->is_pointer;
    if (origin.kind == ORIGIN_VALUE && ptx_parameter_with_root(facts->function, instruction) != PTX_NONE)
        origin.kind = ORIGIN_CARRIED;
    enum ptx_space space = instruction->opcode->spaces[0];
    bool is_kernel_parameter =
        space == SPACE_PARAM && address && address->kind == OPERAND_SYMBOL && facts->function->definition->is_kernel;
    origin.is_external = origin.kind == ORIGIN_VALUE && (is_kernel_parameter || space == SPACE_GLOBAL);
    if (origin.kind == ORIGIN_VALUE && facts->stored_arrays.count && !instruction->guard &&
        (space == SPACE_LOCAL || space == SPACE_SHARED || space == SPACE_GENERIC))
        origin.kind = ORIGIN_CARRIED;
    if (origin.kind == ORIGIN_VALUE)
        follow_result(facts, facts->function->values.items[value].instruction, &origin);
    return origin;
}

/* alloca makes an array whose size is known only at run time, and mapa leads to another block's copy of an array. */
static struct ptx_origin new_array(const struct ptx_facts *facts, const struct ptx_instruction *instruction,
                                   uint32_t value)
{
    struct ptx_origin origin = {.kind = ORIGIN_CARRIED, .space = SPACE_LOCAL, .is_certain = true, .root = value};
    if (!instruction->is_simple || instruction->guard)
        return untraced(facts, value);
    if (instruction->opcode->operation == OP_ALLOCA)
        return origin;
    struct ptx_origin own = ptx_origin_of(facts, &instruction->operands[1]);
    origin.space = ptx_canonical_space(instruction->opcode->spaces[0]);
    origin.is_word_arithmetic = own.is_word_arithmetic;
    bool is_array = own.kind == ORIGIN_SYMBOL || own.kind == ORIGIN_CARRIED;
    return is_array && own.space == origin.space && instruction->operand_count == 3 ? origin : untraced(facts, value);
}

static struct ptx_origin origin_of_result(const struct ptx_facts *facts, uint32_t value)
{
    const struct ptx_function *function = facts->function;
    const struct ptx_instruction *instruction = ptx_writer(function, value);
    if (instruction->opcode->operation == OP_LOAD)
        return loaded(facts, instruction, value);
    if (instruction->opcode->operation == OP_ALLOCA || instruction->opcode->operation == OP_MAPA)
        return new_array(facts, instruction, value);
    if (!ptx_is_integer_arithmetic(function, instruction)) {
        /* A difference of two pointers still cancels one of them after it has passed through floating point. */
        bool is_conversion = instruction->opcode->operation == OP_CVT;
        struct ptx_origin number = is_conversion ? integer : untraced(facts, value);
        if (is_conversion || instruction->opcode->type.is_float)
            number.ends = ends_of_operands(facts, instruction);
        return number;
    }
    struct ptx_origin origin = without_cancelled_root(facts, instruction, computed(facts, instruction, value));
    if (!instruction->guard)
        return origin;
    struct ptx_origin previous = facts->origins[function->values.items[value].previous];
    bool keeps_root = ptx_same_root(origin, previous) && origin.space == previous.space && origin.root != value;
    return keeps_root ? ptx_join_origins(origin, previous, value)
                      : after_unknown_operation(facts, origin, previous, value);
}

static struct ptx_origin join_inputs(const struct ptx_facts *facts, uint32_t value, bool with_back_edges)
{
    const struct ptx_value *phi = &facts->function->values.items[value];
    struct ptx_origin origin = facts->origins[phi->inputs[0]];
    for (uint32_t i = 1; i < ptx_input_count(facts->function, phi); i++)
        if (with_back_edges || !ptx_is_back_edge(facts->function, phi, i))
            origin = ptx_join_origins(origin, facts->origins[phi->inputs[i]], value);
    return origin;
}

static bool agree(struct ptx_origin a, struct ptx_origin b)
{
    return ptx_same_root(a, b) && a.space == b.space && (!is_difference(a) || a.is_external == b.is_external);
}

/*
 * One round over all values. It assumes that a loop's back edge brings a phi no origin other than those `seen` in
 * earlier rounds, and returns whether that held. Starting afresh in each round keeps an inner loop from carrying a root
 * that only the outer loop changes.
 */
static bool run_round(struct ptx_facts *facts, struct ptx_origin *seen, bool *has_seen, bool give_up)
{
    const struct ptx_function *function = facts->function;
    for (uint32_t i = 0; i < function->value_order.count; i++) {
        uint32_t value = function->value_order.items[i];
        const struct ptx_value *phi = &function->values.items[value];
        if (phi->kind != VALUE_PHI)
            facts->origins[value] = origin_of_result(facts, value);
        else if (give_up && ptx_is_back_edge(function, phi, ptx_input_count(function, phi) - 1))
            facts->origins[value] = difference;
        else if (has_seen[value])
            facts->origins[value] = ptx_join_origins(seen[value], join_inputs(facts, value, false), value);
        else
            facts->origins[value] = join_inputs(facts, value, false);
    }
    bool holds = true;
    for (uint32_t i = 0; i < function->value_order.count; i++) {
        uint32_t value = function->value_order.items[i];
        if (function->values.items[value].kind != VALUE_PHI)
            continue;
        struct ptx_origin joined = ptx_join_origins(facts->origins[value], join_inputs(facts, value, true), value);
        if (!agree(joined, facts->origins[value])) {
            /* A phi whose inputs are in different spaces must lose its root for good, or it would be carried again. */
            seen[value] = has_seen[value] && joined.kind == ORIGIN_MIXED ? difference : joined;
            has_seen[value] = true;
            holds = false;
        }
    }
    return holds;
}

void ptx_find_origins(struct ptx_facts *facts, struct ptx_function *function)
{
    *facts = (struct ptx_facts){.function = function, .stored_arrays = facts->stored_arrays};
    facts->origins = ptx_new(function->arena, struct ptx_origin, function->values.count);
    struct ptx_origin *seen = ptx_new(function->arena, struct ptx_origin, function->values.count);
    bool *has_seen = ptx_new(function->arena, bool, function->values.count);
    for (unsigned round = 0; round <= MAX_ROUNDS && !run_round(facts, seen, has_seen, round == MAX_ROUNDS);)
        round++;
    ptx_find_frame_offsets(facts);
}
