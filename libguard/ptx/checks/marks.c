/*
 * Each mark is a 32-bit register, which is 0 or the ticket of a load that found unwritten memory (see unwritten.ptx).
 * Instructions are dealt with in "runs", each ending before a use, a write to memory or the end of its block:
 *
 *       the run's own instructions
 *       set its marks to 0
 *       if no loaded word is the pattern, and no mark from before the run is set, skip the next line
 *       look at the loads' memory again, compute the marks, and report the use
 *
 * So written data costs one comparison for each word, and one branch for each run.
 */
#include "libguard/ptx/checks/marks.h"
#include "kernels/checks_abi.h"
#include "libguard/ptx/analysis/uses.h"
#include "libguard/ptx/checks/fills.h"
#include "libguard/ptx/checks/plan.h"
#include "libguard/ptx/checks/roots.h"
#include "libguard/ptx/checks/unwritten.h"

/* A run keeps its loads' addresses and its selects' operands in registers until its end. */
#define MAX_LOADS_IN_RUN 16U
#define MAX_RUN 256U
#define MAX_RUN_WITHOUT_BRANCH 8U

struct value_marks {
    uint32_t registers[MARK_NONE]; /* 1 + the number of each mark's register, or 0 */
    uint32_t known_in[MARK_NONE];  /* the latest run that computes that mark, or has tested it */
};

struct marker {
    struct ptx_checks *checks;
    struct ptx_code *code;
    const struct ptx_function *function;
    struct ptx_uses uses;
    struct value_marks *values;
    const struct ptx_access **accesses; /* for each instruction: its first one, or NULL */
    uint8_t *slots;                     /* for each load: 1 + the slot that has its address, or 0 */
    ptx_indices run;                    /* the instructions in the open run that have wanted marks */
    uint32_t run_number, run_loads;
    unsigned tested_spaces; /* a bit for each enum ptx_space */
};

#define EACH_OPERAND(operand, instruction)                            \
    for (const struct ptx_operand *operand = (instruction)->operands; \
         (operand) < (instruction)->operands + (instruction)->operand_count; (operand)++)

static struct ptx_term mark_of(struct marker *marker, uint32_t value, enum cg_value_mark mark)
{
    mark = ptx_possible_mark(&marker->uses, value, mark);
    if (mark == MARK_NONE)
        return ptx_constant(0, 32);
    uint32_t *number = &marker->values[value].registers[mark];
    if (!*number)
        *number = ptx_reserve_register(marker->code, 32) + 1;
    return ptx_numbered_register(32, *number - 1);
}

static bool is_wanted_result(const struct marker *marker, const struct ptx_operand *operand, enum cg_value_mark mark)
{
    return operand->is_result && operand->kind == OPERAND_REGISTER &&
           ptx_is_wanted(&marker->uses, operand->value, mark);
}

/* The later ticket wins, since its entry is the less likely to have been overwritten. */
static struct ptx_term merge(struct ptx_code *code, struct ptx_term a, struct ptx_term b)
{
    return a.is_constant ? b : b.is_constant ? a : ptx_binary(code, "max.u", a, b);
}

static struct ptx_term only_if(struct ptx_code *code, struct ptx_term condition, struct ptx_term mark)
{
    return mark.is_constant || !condition.bits ? mark : ptx_select(code, condition, mark, ptx_constant(0, 32));
}

static struct ptx_term is_set(struct ptx_code *code, struct ptx_term term, struct ptx_term otherwise)
{
    return ptx_compare(code, "ne", 'u', term, ptx_constant(0, term.bits), otherwise);
}

static struct ptx_term guard_of(struct ptx_code *code, const struct ptx_instruction *instruction)
{
    return instruction->guard ? ptx_evaluate(code, instruction->guard, 1) : ptx_no_term;
}

/* Gives one of the program's operands as plain bits. */
static struct ptx_term bits_of(struct ptx_code *code, const struct ptx_operand *operand, unsigned bits)
{
    return ptx_resize(code, ptx_evaluate(code, operand, bits), bits, false);
}

static struct ptx_term is_pattern(struct ptx_code *code, struct ptx_term value, struct ptx_term otherwise)
{
    if (value.bits == 16)
        otherwise = ptx_compare(code, "eq", 'u', value, ptx_constant(CG_UNWRITTEN >> 16, 16), otherwise);
    else
        value = ptx_resize(code, value, 32, false);
    return ptx_compare(code, "eq", 'u', value, ptx_constant(CG_UNWRITTEN, value.bits), otherwise);
}

static struct ptx_term generic_address(struct ptx_code *code, const struct ptx_access *access)
{
    unsigned bits = ptx_address_bits(access);
    struct ptx_term address = ptx_offset(code, bits_of(code, &access->base, bits), access->offset);
    address = ptx_resize(code, address, 64, false);
    if (!ptx_is_window(access->space) && !address.is_constant)
        return address;
    address = ptx_copy(code, address.text, 64);
    if (ptx_is_window(access->space))
        ptx_emit(code, "cvta.%s.u64 %s, %s;", ptx_space_name(access->space), address.text, address.text);
    return address;
}

/* Emits the call that gives a ticket if an access's element number `element` was never written. */
static struct ptx_term confirm(struct marker *marker, uint32_t index, uint32_t element)
{
    struct ptx_code *code = marker->code;
    struct ptx_exact_check *exact_check = marker->checks->exact_check;
    const struct ptx_instruction *instruction = &marker->function->instructions.items[index];
    const struct ptx_access *access = marker->accesses[index];
    if (!access || access->space > SPACE_LOCAL)
        return ptx_constant(0, 32);
    struct cg_site site = exact_check->sites.items[access->site];
    site.is_for_unwritten = true;
    uint32_t number = ptx_push(&exact_check->job->module_arena, &exact_check->sites, site);
    uint32_t size = instruction->opcode->type.bits / 8U;
    struct ptx_term address = marker->slots[index] ? ptx_temporary(code, 64) : generic_address(code, access);
    if (marker->slots[index])
        ptx_emit(code, "ld.local.b64 %s, [" PTX_SLOTS "+%u];", address.text, 8U * (marker->slots[index] - 1U));
    address = ptx_offset(code, address, (int64_t)element * size);
    /* A buffer is found by the address alone, which spares the registers of its root. */
    struct ptx_root root = {ptx_constant(0, 64), ptx_constant(PTX_EXTENT_NO_ROOT, 32)};
    if (access->space != SPACE_GLOBAL && access->origin.kind != ORIGIN_VALUE)
        root = ptx_emit_root(marker->checks, access->origin, SPACE_GENERIC, address);
    struct ptx_term load = ptx_constant(number << UNWRITTEN_SITE_SHIFT | size, 32);
    if (instruction->guard)
        load = ptx_select(code, guard_of(code, instruction), load, ptx_constant(0, 32));
    marker->tested_spaces |= 1U << access->space;
    return ptx_call_confirm(marker->checks, address, root, load);
}

/* The condition under which an operand's mark goes into the result; no term if it always does. */
static struct ptx_term condition_for(struct marker *marker, uint32_t index, const struct ptx_operand *operand)
{
    struct ptx_code *code = marker->code;
    const struct ptx_instruction *instruction = &marker->function->instructions.items[index];
    const struct ptx_operand *operands = instruction->operands;
    enum ptx_flow flow = marker->uses.flows[index];
    unsigned bits = instruction->opcode->source_type.bits;
    if (flow == FLOW_EXTREME)
        return ptx_compare(code, "eq", 'u', bits_of(code, operand, bits), bits_of(code, operands, bits), ptx_no_term);
    if (flow == FLOW_SELECT && operand->slot == 3)
        return ptx_compare(code, "ne", 'u', bits_of(code, &operands[1], bits), bits_of(code, &operands[2], bits),
                           ptx_no_term);
    if (operand->slot > 2 || (flow != FLOW_SELECT && flow != FLOW_PRODUCT && flow != FLOW_AND && flow != FLOW_OR))
        return ptx_no_term;
    const struct ptx_operand *other = &operands[flow == FLOW_SELECT ? 3 : 3 - operand->slot];
    if (flow == FLOW_PRODUCT)
        return is_set(code, bits_of(code, other, bits), ptx_no_term);
    struct ptx_term condition = ptx_copy(code, ptx_evaluate(code, other, 1).text, 1);
    if (flow == FLOW_OR || (flow == FLOW_SELECT && operand->slot == 2))
        ptx_emit(code, "not.pred %s, %s;", condition.text, condition.text);
    return flow == FLOW_SELECT ? condition : is_set(code, mark_of(marker, other->value, MARK_ANY), condition);
}

static struct ptx_term mark_from_operands(struct marker *marker, uint32_t index, enum cg_value_mark mark)
{
    enum ptx_flow flow = marker->uses.flows[index];
    bool needs_all = flow == FLOW_PACK || flow == FLOW_CONVERT_PAIR;
    struct ptx_term result = ptx_no_term;
    EACH_OPERAND (operand, &marker->function->instructions.items[index]) {
        if (operand->is_result || operand->kind != OPERAND_REGISTER)
            continue;
        struct ptx_term own = mark_of(marker, operand->value, ptx_source_mark(&marker->uses, index, operand, mark));
        if (!own.is_constant)
            own = only_if(marker->code, condition_for(marker, index, operand), own);
        if (result.bits)
            own = needs_all ? ptx_binary(marker->code, "min.u", result, own) : merge(marker->code, result, own);
        result = own;
    }
    return result.bits ? result : ptx_constant(0, 32);
}

static void compute_marks(struct marker *marker, uint32_t index)
{
    struct ptx_code *code = marker->code;
    const struct ptx_instruction *instruction = &marker->function->instructions.items[index];
    EACH_OPERAND (result, instruction) {
        for (enum cg_value_mark mark = 0; mark < MARK_NONE; mark++) {
            if (!is_wanted_result(marker, result, mark))
                continue;
            struct ptx_term value = marker->uses.flows[index] == FLOW_LOAD && mark == MARK_ANY
                                        ? confirm(marker, index, (uint32_t)(result - instruction->operands))
                                        : mark_from_operands(marker, index, mark);
            if (instruction->guard)
                value = ptx_select(code, guard_of(code, instruction), value,
                                   mark_of(marker, marker->function->values.items[result->value].previous, mark));
            ptx_assign(code, mark_of(marker, result->value, mark), value);
        }
    }
}

/* Adds to `*any` whether a mark from before this run is set. */
static void test_mark(struct marker *marker, uint32_t value, enum cg_value_mark mark, struct ptx_term *any)
{
    mark = ptx_possible_mark(&marker->uses, value, mark);
    if (mark == MARK_NONE || marker->values[value].known_in[mark] == marker->run_number)
        return;
    marker->values[value].known_in[mark] = marker->run_number;
    *any = is_set(marker->code, mark_of(marker, value, mark), *any);
}

/* Clears an instruction's marks, and adds to `*any` whether that may be wrong. */
static void test_instruction(struct marker *marker, uint32_t index, struct ptx_term *any)
{
    const struct ptx_instruction *instruction = &marker->function->instructions.items[index];
    EACH_OPERAND (result, instruction) {
        for (enum cg_value_mark mark = 0; mark < MARK_NONE; mark++) {
            if (!is_wanted_result(marker, result, mark))
                continue;
            if (marker->uses.flows[index] == FLOW_LOAD && mark == MARK_ANY)
                *any = is_pattern(marker->code, ptx_snapshot(marker->code, result->value), *any);
            EACH_OPERAND (operand, instruction)
                test_mark(marker, operand->value, ptx_source_mark(&marker->uses, index, operand, mark), any);
            test_mark(marker, marker->function->values.items[result->value].previous, mark, any);
            marker->values[result->value].known_in[mark] = marker->run_number;
            ptx_assign(marker->code, mark_of(marker, result->value, mark), ptx_constant(0, 32));
        }
    }
}

static bool tests_atomic(const struct marker *marker, uint32_t index)
{
    return marker->accesses[index] && ptx_is_counting_atomic(&marker->function->instructions.items[index]);
}

static bool has_use(const struct marker *marker, uint32_t index)
{
    const struct ptx_instruction *user = &marker->function->instructions.items[index];
    EACH_OPERAND (operand, user)
        if (ptx_used_mark(&marker->uses, index, operand) != MARK_NONE)
            return true;
    return ptx_used_mark(&marker->uses, index, user->guard) != MARK_NONE || tests_atomic(marker, index);
}

/* An atomic's word is read beforehand, since afterwards the neighbours that would confirm it have changed too. */
static void test_use(struct marker *marker, uint32_t index, struct ptx_term *any)
{
    struct ptx_code *code = marker->code;
    const struct ptx_instruction *user = &marker->function->instructions.items[index];
    EACH_OPERAND (operand, user)
        test_mark(marker, operand->value, ptx_used_mark(&marker->uses, index, operand), any);
    if (user->guard)
        test_mark(marker, user->guard->value, ptx_used_mark(&marker->uses, index, user->guard), any);
    if (!tests_atomic(marker, index))
        return;
    struct ptx_term address = generic_address(code, marker->accesses[index]), guard = guard_of(code, user);
    struct ptx_term old = ptx_copy(code, "0", 32);
    ptx_emit(code, "%s%s ld.cg.b32 %s, [%s];", guard.bits ? "@" : "", guard.text, old.text, address.text);
    *any = is_pattern(code, old, *any);
}

/* Marks are lost in shared memory, where a result may yet be dropped, so storing one there is at most a warning. */
static void report_stored(struct marker *marker, uint32_t index, struct ptx_term stored)
{
    struct ptx_code *code = marker->code;
    const struct ptx_access *access = marker->accesses[index];
    if (stored.is_constant || !access)
        return;
    struct ptx_term type = ptx_constant(ptx_is_window(access->space) ? CG_RECORD_WARNING : CG_RECORD_ERROR, 32);
    if (access->space == SPACE_GENERIC) {
        struct ptx_term address = generic_address(code, access), is_in = ptx_temporary(code, 1);
        ptx_emit(code, "isspacep.local %s, %s;", is_in.text, address.text);
        stored = ptx_select(code, is_in, ptx_constant(0, 32), stored);
        ptx_emit(code, "isspacep.global %s, %s;", is_in.text, address.text);
        type = ptx_select(code, is_in, type, ptx_constant(CG_RECORD_WARNING, 32));
    }
    ptx_call_report(marker->checks, stored, type);
}

static void report_use(struct marker *marker, uint32_t index)
{
    struct ptx_code *code = marker->code;
    const struct ptx_instruction *user = &marker->function->instructions.items[index];
    struct ptx_term stored = ptx_constant(0, 32), guard = guard_of(code, user);
    struct ptx_term used = tests_atomic(marker, index) ? confirm(marker, index, 0) : stored;
    EACH_OPERAND (operand, user) {
        struct ptx_term *total =
            user->opcode->addresses[0].access == CG_ACCESS_WRITE && !operand->is_address ? &stored : &used;
        *total = merge(code, *total, mark_of(marker, operand->value, ptx_used_mark(&marker->uses, index, operand)));
    }
    used = only_if(code, guard, used);
    if (user->guard)
        used = merge(code, used, mark_of(marker, user->guard->value, ptx_used_mark(&marker->uses, index, user->guard)));
    if (!used.is_constant)
        ptx_call_report(marker->checks, used, ptx_constant(CG_RECORD_ERROR, 32));
    report_stored(marker, index, only_if(code, guard, stored));
}

/*
 * In a loop, a run goes on past a load whose address may be marked, so that the loads of a gather still overlap. If
 * such an address is wild, the bounds check reports it.
 */
static bool is_reported_late(const struct marker *marker, uint32_t index)
{
    const struct ptx_function *function = marker->function;
    return marker->uses.flows[index] == FLOW_LOAD && has_use(marker, index) &&
           function->blocks.items[function->instructions.items[index].block].loop != PTX_NONE;
}

/* Addresses that wait in registers across the calls make ptxas spill in the program's own loops. */
static void store_addresses(struct marker *marker)
{
    struct ptx_code *code = marker->code;
    uint8_t count = 0;
    /* Other functions may be recursive, and the device's stack is small. */
    for (uint32_t i = 0; marker->function->definition->is_kernel && marker->run_loads > 1 && i < marker->run.count;
         i++) {
        uint32_t index = marker->run.items[i];
        if (marker->uses.flows[index] != FLOW_LOAD || !marker->accesses[index])
            continue;
        struct ptx_term address = generic_address(code, marker->accesses[index]);
        ptx_emit(code, "st.local.b64 [" PTX_SLOTS "+%u], %s;", 8U * count++, address.text);
        marker->slots[index] = count;
    }
    code->slot_count = (uint32_t)cg_max(code->slot_count, count);
}

/* fusion.c must know of each branch that is added, and learns of them as checkpoints. */
static void note_branch(struct marker *marker, struct ptx_point point)
{
    __typeof__(marker->checks->checkpoints) list = &marker->checks->checkpoints[point.block];
    uint32_t at = ptx_push(marker->function->arena, list, (struct ptx_checkpoint){0});
    for (; at && list->items[at - 1].point.position > point.position; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = (struct ptx_checkpoint){.point = point};
}

/* `user` is the instruction at `point` if it has a use, or else PTX_NONE. */
static void end_run(struct marker *marker, struct ptx_point point, uint32_t user)
{
    struct ptx_code *code = marker->code;
    if (!marker->run.count && user == PTX_NONE)
        return;
    ptx_insert_at(code, point, PHASE_MARKS);
    marker->run_number++;
    bool branches = marker->run_loads || user != PTX_NONE || marker->run.count > MAX_RUN_WITHOUT_BRANCH;
    uint32_t done = ptx_new_label(code);
    if (branches) {
        struct ptx_term any = ptx_no_term;
        for (uint32_t i = 0; i < marker->run.count; i++) {
            if (is_reported_late(marker, marker->run.items[i]))
                test_use(marker, marker->run.items[i], &any);
            test_instruction(marker, marker->run.items[i], &any);
        }
        if (user != PTX_NONE)
            test_use(marker, user, &any);
        ptx_branch_if(code, any.bits ? any : is_set(code, ptx_constant(0, 32), any), false, done);
        ptx_mark_cold(code);
        note_branch(marker, point);
        store_addresses(marker);
    }
    for (uint32_t i = 0; i < marker->run.count; i++) {
        if (is_reported_late(marker, marker->run.items[i]))
            report_use(marker, marker->run.items[i]);
        compute_marks(marker, marker->run.items[i]);
    }
    if (user != PTX_NONE)
        report_use(marker, user);
    if (branches) {
        ptx_place_label(code, done);
        ptx_mark_hot(code, point.block);
    }
    marker->run.count = marker->run_loads = 0;
}

/* Every lane must take part, so this stays out of the code that threads skip. */
static void shuffle_marks(struct marker *marker, uint32_t index)
{
    struct ptx_code *code = marker->code;
    const struct ptx_instruction *shuffle = &marker->function->instructions.items[index];
    ptx_insert_at(code, ptx_before(marker->function, index), PHASE_MARKS);
    for (enum cg_value_mark mark = 0; mark < MARK_NONE; mark++) {
        if (!is_wanted_result(marker, shuffle->operands, mark))
            continue;
        struct ptx_term source = ptx_copy(code, mark_from_operands(marker, index, mark).text, 32);
        EACH_OPERAND (operand, shuffle)
            if (operand->slot > 1) /* This emits whatever the line below needs, which can't come in its middle. */
                ptx_evaluate(code, operand, 32);
        ptx_emit(code, "%s %s, %s", shuffle->opcode->mnemonic, mark_of(marker, shuffle->operands->value, mark).text,
                 source.text);
        EACH_OPERAND (operand, shuffle)
            if (operand->slot > 1)
                ptx_continue(code, ", %s", ptx_evaluate(code, operand, 32).text);
        ptx_continue(code, ";");
    }
}

static void mark_block(struct marker *marker, uint32_t b)
{
    const struct ptx_function *function = marker->function;
    for (uint32_t i = function->blocks.items[b].first; i <= function->blocks.items[b].last; i++) {
        const struct ptx_instruction *instruction = &function->instructions.items[i];
        enum ptx_operation operation = instruction->opcode->operation;
        enum ptx_flow flow = marker->uses.flows[i];
        bool is_wanted = is_reported_late(marker, i);
        EACH_OPERAND (result, instruction)
            is_wanted |= is_wanted_result(marker, result, MARK_ANY) || is_wanted_result(marker, result, MARK_COMPUTED);
        /* A load is confirmed from memory, so that must come before anything that lets memory change. */
        bool lets_memory_change =
            operation >= OP_CALL || operation == OP_NO_EFFECT || (instruction->opcode->modifiers & MOD_ORDERED);
        if (has_use(marker, i) && !is_reported_late(marker, i))
            end_run(marker, ptx_before(function, i), i);
        else if ((lets_memory_change && marker->run_loads) || (is_wanted && flow == FLOW_SHUFFLE) ||
                 (is_wanted && flow == FLOW_LOAD && marker->run_loads == MAX_LOADS_IN_RUN) ||
                 marker->run.count == MAX_RUN ||
                 (i + 1 < function->instructions.count && instruction[1].in_call_sequence))
            end_run(marker, ptx_before(function, i), PTX_NONE);
        if (is_wanted && flow == FLOW_SHUFFLE) {
            shuffle_marks(marker, i);
        } else if (is_wanted) {
            ptx_push(function->arena, &marker->run, i);
            marker->run_loads += flow == FLOW_LOAD;
        }
    }
    end_run(marker, ptx_end_of(function, b), PTX_NONE);
}

/* Each edge writes a second register, so that phis which feed each other all read the marks from before. */
static void carry_through_phi(struct marker *marker, uint32_t value, enum cg_value_mark mark)
{
    const struct ptx_function *function = marker->function;
    const struct ptx_value *phi = &function->values.items[value];
    struct ptx_term incoming = ptx_temporary(marker->code, 32);
    for (uint32_t i = 0; i < ptx_input_count(function, phi); i++) {
        uint32_t from = function->blocks.items[phi->defined.block].predecessors.items[i];
        ptx_insert_at(marker->code, ptx_end_of(function, from), PHASE_MARKS);
        ptx_assign(marker->code, incoming, mark_of(marker, phi->inputs[i], mark));
    }
    ptx_insert_at(marker->code, phi->defined, PHASE_ROOT);
    ptx_assign(marker->code, mark_of(marker, value, mark), incoming);
}

bool ptx_emit_marks(struct ptx_checks *checks)
{
    const struct ptx_function *function = checks->function;
    /* ptxas can't fit a call into warps that have given up their registers. */
    if (checks->calling == CALLING_INLINE)
        return false;
    struct marker marker = {.checks = checks, .code = &checks->code, .function = function};
    marker.values = ptx_new(function->arena, struct value_marks, function->values.count);
    marker.accesses = ptx_new(function->arena, const struct ptx_access *, function->instructions.count);
    marker.slots = ptx_new(function->arena, uint8_t, function->instructions.count);
    for (uint32_t i = checks->accesses.count; i--;)
        marker.accesses[checks->accesses.items[i].instruction] = &checks->accesses.items[i];
    /* Frequencies are given for all of a function's blocks or for none. */
    checks->code.marks_frequencies &= checks->code.insertions.count > 0;
    ptx_find_uses(&marker.uses, function);
    for (uint32_t i = 0; i < function->order.count; i++)
        mark_block(&marker, function->order.items[i]);
    for (uint32_t value = 0; value < function->values.count; value++)
        for (enum cg_value_mark mark = 0; mark < MARK_NONE; mark++)
            if (function->values.items[value].kind == VALUE_PHI && ptx_is_wanted(&marker.uses, value, mark))
                carry_through_phi(&marker, value, mark);
    ptx_fill_arrays(checks, marker.tested_spaces);
    return true;
}
