#include "libguard/sass/exact_calls.h"

#include "libguard/sass/exact_check.h"
#include "libguard/sass/scratch.h"

#define WARP_SIZE 32U
#define CARRY (EXACT_ACTIVE + 1)

static int32_t slot_of(unsigned reg)
{
    return SASS_WINDOW_AT + (int32_t)(reg * sizeof(uint32_t));
}

/* The stub itself keeps the two registers that a call needs. */
static void move_window(struct sass_code *code, bool is_saving)
{
    for (unsigned reg = 0; reg < SASS_WINDOW; reg += 2) {
        unsigned bytes = reg + 1 == SASS_STACK_POINTER ? sizeof(uint32_t) : sizeof(uint64_t);
        if (reg != EXACT_LINK && is_saving)
            sass_store_stack(code, slot_of(reg), bytes, reg);
        else if (reg != EXACT_LINK)
            sass_load_stack(code, reg, bytes, slot_of(reg));
    }
}

struct sass_routines sass_emit_routines(struct sass_code *code, const struct sass_function *function)
{
    struct sass_routines routines = {.save = code->words.count, .latency = sass_longest_latency(function)};
    sass_start_settled(code);
    move_window(code, true);
    sass_move(code, EXACT_LINK + 1, sass_number(0));
    sass_save_predicates(code, EXACT_PREDICATES);
    sass_return(code, EXACT_LINK, SASS_TRUE);

    routines.restore = code->words.count;
    sass_start_settled(code);
    sass_restore_predicates(code, EXACT_PREDICATES);
    move_window(code, false);
    sass_return(code, EXACT_LINK, SASS_TRUE);

    routines.exact_check = code->words.count;
    sass_emit_exact_check(code, function->source);
    return routines;
}

/* Copies the value that a register of the program's had at the checkpoint. */
static void fetch(struct sass_code *code, unsigned d, unsigned reg)
{
    if (reg < SASS_WINDOW && reg != SASS_STACK_POINTER)
        sass_load_stack(code, d, sizeof(uint32_t), slot_of(reg));
    else
        sass_move(code, d, sass_register(reg));
}

static void find_active_threads(struct sass_code *code, const struct sass_address *address)
{
    sass_copy_predicate(code, EXACT_ACTIVE, SASS_TRUE);
    const unsigned guards[] = {address->guard, address->condition};
    for (size_t i = 0; i < CG_COUNT(guards); i++) {
        if (guards[i] == SASS_TRUE)
            continue;
        /* PT is saved as 0, so it needs no case of its own. */
        bool is_negated = guards[i] & SASS_NOT && guards[i] != SASS_FALSE;
        sass_and(code, EXACT_TEMPORARY, EXACT_PREDICATES, sass_number(1 << (guards[i] & ~SASS_NOT)));
        sass_compare(code, EXACT_ACTIVE, EXACT_TEMPORARY, is_negated ? SASS_EQUAL : SASS_UNEQUAL, sass_number(0),
                     SASS_AND(EXACT_ACTIVE));
    }
    if (address->lanes < WARP_SIZE) {
        sass_read_special(code, EXACT_TEMPORARY, SASS_LANE);
        sass_compare(code, EXACT_ACTIVE, EXACT_TEMPORARY, SASS_LESS, sass_number(address->lanes),
                     SASS_AND(EXACT_ACTIVE));
    }
}

static void pass_wide_address(struct sass_code *code, const struct sass_copy *copy, const struct sass_access *access)
{
    const struct sass_address *address = &access->address;
    const struct sass_formula *formula = &access->formula;
    if (access->origin.has_root)
        sass_load_constant(code, EXACT_ROOT, sizeof(uint64_t), access->origin.bank, SASS_RZ, access->origin.offset);
    for (unsigned word = 0; word < 2; word++) {
        if (formula->kind == BASE_ROOT)
            sass_move(code, EXACT_ADDRESS + word, sass_register(EXACT_ROOT + word));
        else
            fetch(code, EXACT_ADDRESS + word, formula->base[word]);
        if (!access->origin.has_root)
            sass_move(code, EXACT_ROOT + word,
                      sass_register(formula->kind == BASE_LOADED ? EXACT_ADDRESS + word : SASS_RZ));
    }
    if (formula->scale) {
        fetch(code, EXACT_TEMPORARY, formula->index[0]);
        (formula->index[1] == SASS_SIGN ? sass_multiply_add_signed : sass_multiply_add)(
            code, EXACT_ADDRESS, EXACT_TEMPORARY, formula->scale, EXACT_ADDRESS);
    }
    if (sass_has_wide_index(formula)) {
        fetch(code, EXACT_TEMPORARY, formula->index[1]);
        sass_multiply_add_word(code, EXACT_ADDRESS + 1, EXACT_TEMPORARY, formula->scale, EXACT_ADDRESS + 1);
    }
    if (address->offset + access->unused_bytes)
        sass_add_wide(code, EXACT_ADDRESS, EXACT_ADDRESS, sass_number(address->offset + access->unused_bytes), CARRY);
    if (address->has_size_in_address) {
        sass_and(code, EXACT_TEMPORARY, EXACT_ADDRESS, sass_number(address->size - 1));
        sass_add3(code, EXACT_ADDRESS, EXACT_ADDRESS, sass_negated(EXACT_TEMPORARY), SASS_RZ);
        sass_add3(code, EXACT_FLAGS, EXACT_FLAGS, sass_negated(EXACT_TEMPORARY), SASS_RZ);
    }
    uint32_t variable_size = sass_variable_size(copy->source, access);
    sass_move_wide(code, EXACT_START, variable_size ? sass_register(EXACT_ROOT) : sass_number(0));
    sass_add_wide(code, EXACT_END, EXACT_START, sass_number(variable_size), CARRY);
    /* The host takes a root for a pointer, which may be the end of the variable before. A name is no such thing. */
    if (variable_size)
        sass_move_wide(code, EXACT_ROOT, sass_number(0));
}

static void pass_window_address(struct sass_code *code, const struct sass_source *source,
                                const struct sass_access *access)
{
    const struct sass_address *address = &access->address;
    struct sass_window window = sass_window_of(source, address);
    uint32_t reserved = address->space == CG_SPACE_SHARED ? source->family->shared_before : 0;
    unsigned origin = window.is_stack ? SASS_STACK_POINTER : SASS_RZ;
    fetch(code, EXACT_ADDRESS, address->base);
    if (address->is_generic) {
        fetch(code, EXACT_ADDRESS + 1, address->base + 1U);
        sass_is_in(sass_when(code, EXACT_ACTIVE), EXACT_ACTIVE, EXACT_ADDRESS, address->space);
        sass_when(code, SASS_TRUE);
    }
    sass_shift_add(code, EXACT_ADDRESS, EXACT_ADDRESS, address->shift, sass_register(address->uniform));
    sass_add3(code, EXACT_ADDRESS, EXACT_ADDRESS, sass_number(address->offset + access->unused_bytes), SASS_RZ);
    if (window.more_at) {
        /* Extending the sign keeps an address just below the window next to it. */
        unsigned ignored_bits = (unsigned)__builtin_clz(window.mask);
        sass_add3(code, EXACT_ADDRESS, EXACT_ADDRESS, sass_negated(origin), SASS_RZ);
        sass_shift_add(code, EXACT_ADDRESS, EXACT_ADDRESS, ignored_bits, sass_register(SASS_RZ));
        sass_shift_right_signed(code, EXACT_ADDRESS, EXACT_ADDRESS, ignored_bits);
        sass_add3(code, EXACT_ADDRESS, EXACT_ADDRESS, sass_register(origin), SASS_RZ);
        sass_load_constant(code, EXACT_END, sizeof(uint32_t), SASS_PARAMETER_BANK, SASS_RZ, window.more_at);
    } else {
        sass_and(code, EXACT_ADDRESS, EXACT_ADDRESS, sass_number(window.mask));
    }
    sass_shift_right_signed(code, EXACT_ADDRESS + 1, EXACT_ADDRESS, 31);
    /* Cooperative groups use the shared memory that the system keeps. */
    sass_compare(code, EXACT_ACTIVE, EXACT_ADDRESS, SASS_AT_LEAST | SASS_UNSIGNED, sass_number(reserved),
                 SASS_AND(EXACT_ACTIVE));
    sass_move_wide(code, EXACT_ROOT, sass_number(0));
    sass_add3(code, EXACT_START, origin, sass_number(reserved), SASS_RZ);
    sass_move(code, EXACT_START + 1, sass_number(0));
    sass_add3(code, EXACT_END, window.more_at ? EXACT_END : SASS_RZ, sass_number(window.size), SASS_RZ);
    sass_move(code, EXACT_END + 1, sass_number(0));
}

static uint32_t flags_of(const struct sass_access *access)
{
    const struct sass_address *address = &access->address;
    uint32_t space = sass_is_wide(address) ? CG_SPACE_GLOBAL : address->space;
    uint32_t alignment_mask = space == CG_SPACE_CONSTANT ? 0 : address->size - 1U;
    return (uint32_t)access->size << EXACT_SIZE_SHIFT | (uint32_t)access->unused_bytes << EXACT_UNUSED_SHIFT |
           alignment_mask << EXACT_ALIGNMENT_MASK_SHIFT | space << EXACT_SPACE_SHIFT |
           (uint32_t)access->used_word << EXACT_WORD_SHIFT | (access->may_overhang ? EXACT_MAY_OVERHANG : 0);
}

void sass_emit_exact_calls(struct sass_code *code, const struct sass_copy *copy, const struct sass_routines *routines,
                           const struct sass_plan *plan, const struct sass_checkpoint *checkpoint, uint32_t first_site)
{
    sass_start_settled(code);
    sass_settle(code, SASS_ALL_BOARDS);
    sass_delay(code, routines->latency);
    sass_store_stack(code, slot_of(EXACT_LINK), sizeof(uint64_t), EXACT_LINK);
    sass_call(code, EXACT_LINK, routines->save);
    for (uint32_t number = checkpoint->first_access; number < checkpoint->end_access; number++) {
        const struct sass_access *access = &plan->accesses.items[number];
        find_active_threads(code, &access->address);
        sass_move(code, EXACT_SITE, sass_number(first_site + number));
        sass_move(code, EXACT_FLAGS, sass_number(flags_of(access)));
        sass_move(code, EXACT_PASSED, sass_number(sass_passed_root_at(copy, access)));
        if (sass_is_wide(&access->address))
            pass_wide_address(code, copy, access);
        else
            pass_window_address(code, copy->source, access);
        unsigned key = access->formula.kind == BASE_LOADED ? EXACT_ROOT : EXACT_ADDRESS;
        if (sass_list_at(copy, access))
            sass_search_list(code, EXACT_PASSED, sass_list_at(copy, access), (unsigned[]){key, key + 1}, EXACT_FOUND,
                             CARRY);
        sass_call(code, EXACT_LINK, routines->exact_check);
    }
    sass_call(code, EXACT_LINK, routines->restore);
    sass_load_stack(code, EXACT_LINK, sizeof(uint64_t), slot_of(EXACT_LINK));
    sass_settle(code, 0);
}
