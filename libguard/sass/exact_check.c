/* No thread may leave the others here (see filters.c), so the code uses guards, and branches only after a vote. */
#include "libguard/sass/exact_check.h"

#include "libguard/sass/scratch.h"

#include <stddef.h>

#define BYTE 0xff
#define MAX_PAGE_BITS 31
#define MAX_SUSPECTS 1024
#define MAX_POLLS 4000

enum {
    ADDRESS = EXACT_ADDRESS,
    ROOT = EXACT_ROOT,
    START = EXACT_START,
    END = EXACT_END,
    FOUND = EXACT_FOUND,
    FOUND_END = FOUND + 2,
    FLAGS = EXACT_FLAGS,
    PASSED = EXACT_PASSED,
    TYPE = 19,
    TEMPORARY = EXACT_TEMPORARY,
    /* Once the verdict is known, these take the place of the table's entry. */
    POINTER = FOUND,
    VALUE = FOUND + 2,
    TICKET = FOUND + 3,
    COUNTERS = TEMPORARY,
};

/* The predicates. */
enum { ACTIVE = EXACT_ACTIVE, IS_GLOBAL, HAS_BUFFER, IS_OUTSIDE, CARRY, P, Q };
enum { IS_SUSPECT = HAS_BUFFER, WRITES = IS_OUTSIDE };

static_assert(TEMPORARY + 2 == SASS_WINDOW, "the stub saves exactly the registers that are used here");

struct writer {
    struct sass_code *code;
    const struct sass_source *source;
};

#define STATE(member) offsetof(struct cg_module_state, member)
#define RECORD(member) offsetof(struct cg_device_record, member)
#define COUNTER(member) offsetof(struct cg_site_counters, member)

static void load_state(const struct writer *writer, unsigned d, unsigned bytes, size_t member)
{
    sass_load_constant(writer->code, d, bytes, SASS_USER_BANK, SASS_RZ, writer->source->state + member);
}

static void compare_wide(struct sass_code *code, unsigned p, unsigned a, unsigned comparison, struct sass_operand b,
                         struct sass_combination with)
{
    sass_compare_wide(code, p, a, comparison, b, with, CARRY);
}

static void set_if(struct sass_code *code, unsigned predicate, unsigned d, int64_t value)
{
    sass_move(sass_when(code, predicate), d, sass_number(value));
    sass_when(code, SASS_TRUE);
}

static void take_found_bounds(struct sass_code *code, unsigned predicate)
{
    sass_move_wide(sass_when(code, predicate), START, sass_register(FOUND));
    sass_move_wide(code, END, sass_register(FOUND_END));
    sass_when(code, SASS_TRUE);
}

/* p = whether the access leaves the bounds in the four registers from `bounds` on */
static void test_bounds(struct sass_code *code, unsigned p, unsigned bounds)
{
    sass_shift_right(code, TEMPORARY, FLAGS, SASS_RZ, sass_number(__builtin_ctz(EXACT_MAY_OVERHANG)));
    sass_multiply_add(code, TEMPORARY, TEMPORARY, sizeof(uint32_t) - 1, ADDRESS);
    compare_wide(code, p, TEMPORARY, SASS_LESS, sass_register(bounds), SASS_ALONE);
    sass_and(code, TEMPORARY, FLAGS, sass_number(BYTE << EXACT_SIZE_SHIFT));
    sass_multiply_add(code, TEMPORARY, TEMPORARY, 1, ADDRESS);
    compare_wide(code, p, TEMPORARY, SASS_GREATER, sass_register(bounds + 2), SASS_OR(p));
}

/* Loads the entry of `key` into FOUND, and says in HAS_BUFFER whether it is a buffer's. */
static void look_up(const struct writer *writer, unsigned key)
{
    struct sass_code *code = writer->code;
    sass_compare(code, P, key + 1, SASS_LESS | SASS_UNSIGNED, sass_number(1 << (CG_PAGE_SHIFT + MAX_PAGE_BITS - 32)),
                 SASS_AND(IS_GLOBAL));
    sass_shift_right(code, TYPE, key, key + 1, sass_number(CG_PAGE_SHIFT));
    load_state(writer, TEMPORARY, sizeof(uint64_t), STATE(labels));
    sass_and(code, FOUND, TYPE, sass_number(CG_WAY_STRIDE - 1));
    sass_multiply_add(code, TEMPORARY, FOUND, sizeof(struct cg_page_label), TEMPORARY);
    sass_when(code, P);
    for (unsigned way = 0; way < CG_PAGE_WAYS; way++)
        sass_load(code, FOUND + way, sizeof(uint32_t), TEMPORARY, way * CG_WAY_STRIDE * sizeof(struct cg_page_label),
                  true);
    sass_add3(sass_when(code, SASS_TRUE), TEMPORARY + 1, TYPE, sass_number(1), SASS_RZ);
    sass_move(code, TEMPORARY, sass_number(-1));
    for (unsigned way = 0; way < CG_PAGE_WAYS; way++) {
        sass_compare(code, Q, FOUND + way, SASS_EQUAL, sass_register(TEMPORARY + 1), SASS_ALONE);
        set_if(code, Q, TEMPORARY, way * CG_WAY_STRIDE);
    }
    sass_compare(code, P, TEMPORARY, SASS_AT_LEAST, sass_number(0), SASS_AND(P));
    sass_and(code, TYPE, TYPE, sass_number(CG_WAY_STRIDE - 1));
    sass_add3(code, TYPE, TYPE, sass_register(TEMPORARY), SASS_RZ);
    load_state(writer, TEMPORARY, sizeof(uint64_t), STATE(pages));
    sass_move_wide(code, FOUND, sass_number(0));
    sass_move_wide(code, FOUND_END, sass_number(0));
    sass_multiply_add(code, TEMPORARY, TYPE, sizeof(struct cg_bounds), TEMPORARY);
    sass_load(sass_when(code, P), FOUND, sizeof(struct cg_bounds), TEMPORARY, 0, true);
    sass_follow_leaf(code, FOUND, P, key, NULL, true);
    sass_compare(code, HAS_BUFFER, FOUND_END + 1, SASS_UNEQUAL, sass_number(CG_OPEN_END >> 32), SASS_ALONE);
    compare_wide(code, HAS_BUFFER, FOUND_END, SASS_UNEQUAL, sass_number(0), SASS_AND(HAS_BUFFER));
}

/* The address is in another live buffer than its root. That is fine if the root is that buffer's end, or just before
 * its start. Q says where this applies. */
static void judge_jump(const struct writer *writer)
{
    struct sass_code *code = writer->code;
    set_if(code, Q, TYPE, 0);
    if (!writer->source->provenance)
        return;
    compare_wide(code, Q, ROOT, SASS_UNEQUAL, sass_register(FOUND_END), SASS_AND(Q));
    compare_wide(code, P, ROOT, SASS_EQUAL, sass_register(START), SASS_AND(Q));
    set_if(code, P, TYPE, CG_RECORD_ERROR);
    sass_add_wide(code, TEMPORARY, FOUND, sass_negated(ROOT), CARRY);
    compare_wide(code, Q, TEMPORARY, SASS_GREATER | SASS_UNSIGNED, sass_number(CG_ROOT_SLACK), SASS_AND(Q));
    compare_wide(code, Q, ROOT, SASS_GREATER, sass_register(START), SASS_AND(Q));
    compare_wide(code, Q, ROOT, SASS_LESS, sass_register(END), SASS_AND(Q));
    set_if(code, Q, TYPE, CG_RECORD_WARNING);
}

static void judge_by_bounds(const struct writer *writer)
{
    struct sass_code *code = writer->code;
    sass_is_in(code, IS_GLOBAL, ADDRESS, CG_SPACE_GLOBAL);
    compare_wide(code, IS_GLOBAL, END, SASS_EQUAL, sass_number(0), SASS_AND(IS_GLOBAL));
    sass_copy_predicate(sass_when(code, ACTIVE ^ SASS_NOT), IS_GLOBAL, SASS_FALSE);
    sass_when(code, SASS_TRUE);
    look_up(writer, ROOT);
    take_found_bounds(code, HAS_BUFFER);
    look_up(writer, ADDRESS);
    compare_wide(code, P, END, SASS_EQUAL, sass_number(0), SASS_AND(HAS_BUFFER));
    take_found_bounds(code, P);

    sass_move(code, TYPE, sass_number(0));
    compare_wide(code, P, END, SASS_EQUAL, sass_number(0), SASS_AND(IS_GLOBAL));
    compare_wide(code, Q, FOUND_END, SASS_EQUAL, sass_number(0), SASS_AND(P));
    set_if(code, Q, TYPE, CG_RECORD_SUSPECT);
    compare_wide(code, Q, ADDRESS, SASS_LESS | SASS_UNSIGNED, sass_number(CG_NULL_PAGE_END), SASS_AND(P));
    set_if(code, Q, TYPE, CG_RECORD_ERROR);

    test_bounds(code, IS_OUTSIDE, START);
    compare_wide(code, IS_OUTSIDE, END, SASS_UNEQUAL, sass_number(0), SASS_AND(IS_OUTSIDE));
    set_if(code, IS_OUTSIDE, TYPE, CG_RECORD_ERROR);
    test_bounds(code, P, FOUND);
    sass_compare(code, Q, TYPE, SASS_EQUAL, sass_number(CG_RECORD_ERROR), SASS_AND(HAS_BUFFER));
    sass_copy_predicate(sass_when(code, P), Q, SASS_FALSE);
    sass_when(code, SASS_TRUE);
    judge_jump(writer);
}

/* The launch may have come with tighter bounds than the table has. PASSED is cleared unless they give the verdict. */
static void judge_by_passed_bounds(struct sass_code *code)
{
    for (unsigned half = 0; half < 2; half++)
        sass_load_constant(code, FOUND + 2 * half, sizeof(uint64_t), SASS_PARAMETER_BANK, PASSED,
                           half * sizeof(uint64_t));
    test_bounds(code, P, FOUND);
    sass_load_constant(code, TEMPORARY, sizeof(uint32_t), SASS_PARAMETER_BANK, PASSED,
                       offsetof(struct cg_passed_root, label.kind));
    /* A pointer that is in no object of the list, and in no memory that the table knows, is the table's to judge. */
    compare_wide(code, Q, ROOT, SASS_LESS, sass_register(FOUND), SASS_ALONE);
    compare_wide(code, Q, ROOT, SASS_GREATER, sass_register(FOUND_END), SASS_OR(Q));
    compare_wide(code, Q, END, SASS_EQUAL, sass_number(0), SASS_AND(Q));
    sass_compare(code, Q, TEMPORARY, SASS_EQUAL, sass_number(CG_PASSED_PIECE), SASS_AND(Q));
    sass_copy_predicate(sass_when(code, P ^ SASS_NOT), Q, SASS_FALSE);
    set_if(code, Q, PASSED, 0);
    sass_compare(code, Q, PASSED, SASS_UNEQUAL, sass_number(0), SASS_ALONE);
    sass_compare(code, Q, TEMPORARY, SASS_EQUAL, sass_number(CG_PASSED_PIECE), SASS_AND(Q));
    set_if(code, Q, TYPE, 0);
    sass_compare(code, P, PASSED, SASS_UNEQUAL, sass_number(0), SASS_AND(P));
    sass_compare(code, P, TEMPORARY, SASS_UNEQUAL, sass_number(CG_PASSED_BUFFER), SASS_AND(P));
    sass_compare(code, Q, TEMPORARY, SASS_EQUAL, sass_number(CG_PASSED_VIEW), SASS_AND(P));
    sass_compare(sass_when(code, Q), P, TYPE, SASS_EQUAL, sass_number(0), SASS_ALONE);
    set_if(code, P, TYPE, CG_RECORD_ERROR);
    sass_copy_predicate(sass_when(code, Q), Q, P);
    set_if(code, Q, TYPE, CG_RECORD_WARNING);
    take_found_bounds(code, P);
    set_if(code, P ^ SASS_NOT, PASSED, 0);
}

static void judge_alignment(struct sass_code *code)
{
    sass_shift_right(code, TEMPORARY, FLAGS, SASS_RZ, sass_number(EXACT_UNUSED_SHIFT));
    sass_shift_right(code, TEMPORARY + 1, FLAGS, SASS_RZ, sass_number(EXACT_ALIGNMENT_MASK_SHIFT));
    sass_add3(code, TEMPORARY, ADDRESS, sass_negated(TEMPORARY), SASS_RZ);
    sass_and(code, TEMPORARY + 1, TEMPORARY + 1, sass_number(BYTE));
    sass_test_bits(code, P, TEMPORARY, sass_register(TEMPORARY + 1), SASS_FALSE);
    set_if(code, P, TYPE, CG_RECORD_MISALIGNED);
}

/*
 * Tests the used word of an access that is inside its buffer. One word in 2^32 matches by chance, so a neighbour must
 * match too, unless the buffer has just that word. It is counted as a warning, so that it hides no error at its site.
 */
static void judge_value(struct sass_code *code)
{
    static const int distances[] = {-16, -8, -4, 4, 8, 16};
    enum { MATCHES = P, IS_CONFIRMED = Q, EXISTS = HAS_BUFFER, LAST_WORD = FOUND_END };
    sass_test_bits(code, MATCHES, FLAGS, sass_number(EXACT_WORD_MASK), SASS_FALSE);
    sass_compare(code, MATCHES, TYPE, SASS_EQUAL, sass_number(0), SASS_AND(MATCHES));
    compare_wide(code, MATCHES, END, SASS_UNEQUAL, sass_number(0), SASS_AND(MATCHES));
    sass_copy_predicate(sass_when(code, IS_GLOBAL ^ SASS_NOT), MATCHES, SASS_FALSE);
    sass_copy_predicate(sass_when(code, IS_OUTSIDE), MATCHES, SASS_FALSE);
    sass_and(sass_when(code, MATCHES), TEMPORARY, FLAGS, sass_number(EXACT_WORD_MASK));
    sass_shift_right(code, TEMPORARY, TEMPORARY, SASS_RZ, sass_number(EXACT_WORD_SHIFT));
    sass_add3(code, TEMPORARY, TEMPORARY, sass_number(-1), SASS_RZ);
    sass_multiply_add(code, ADDRESS, TEMPORARY, sizeof(uint32_t), ADDRESS);
    sass_load(code, FOUND, sizeof(uint32_t), ADDRESS, 0, true);
    sass_compare(code, MATCHES, FOUND, SASS_EQUAL, sass_number(CG_UNWRITTEN), SASS_ALONE);
    sass_add_wide(sass_when(code, SASS_TRUE), LAST_WORD, END, sass_number(-4), CARRY);
    compare_wide(code, IS_CONFIRMED, LAST_WORD, SASS_EQUAL, sass_register(START), SASS_AND(MATCHES));
    for (size_t i = 0; i < CG_COUNT(distances); i++) {
        sass_add_wide(code, TEMPORARY, ADDRESS, sass_number(distances[i]), CARRY);
        compare_wide(code, EXISTS, TEMPORARY, distances[i] < 0 ? SASS_AT_LEAST : SASS_AT_MOST,
                     sass_register(distances[i] < 0 ? START : LAST_WORD), SASS_AND(MATCHES));
        sass_load(sass_when(code, EXISTS), FOUND, sizeof(uint32_t), TEMPORARY, 0, true);
        sass_compare(code, IS_CONFIRMED, FOUND, SASS_EQUAL, sass_number(CG_UNWRITTEN), SASS_OR(IS_CONFIRMED));
        sass_when(code, SASS_TRUE);
    }
    sass_and(sass_when(code, IS_CONFIRMED), FLAGS, FLAGS, sass_number(~(BYTE << EXACT_SIZE_SHIFT)));
    sass_add3(code, FLAGS, FLAGS, sass_number(EXACT_IS_UNWRITTEN | sizeof(uint32_t) << EXACT_SIZE_SHIFT), SASS_RZ);
    set_if(code, IS_CONFIRMED, TYPE, CG_RECORD_WARNING);
}

/* Only the thread that raises a count from 0, or that meets a new suspect page, gets WRITES. */
static void count(const struct writer *writer)
{
    struct sass_code *code = writer->code;
    load_state(writer, COUNTERS, sizeof(uint64_t), STATE(counters));
    sass_multiply_add(code, COUNTERS, EXACT_SITE, sizeof(struct cg_site_counters), COUNTERS);
    sass_compare(code, IS_SUSPECT, TYPE, SASS_EQUAL, sass_number(CG_RECORD_SUSPECT), SASS_AND(ACTIVE));
    sass_compare(code, WRITES, TYPE, SASS_UNEQUAL, sass_number(CG_RECORD_SUSPECT), SASS_AND(ACTIVE));
    sass_compare(code, P, TYPE, SASS_EQUAL, sass_number(CG_RECORD_WARNING), SASS_ALONE);
    sass_move(code, VALUE, sass_number(COUNTER(errors)));
    set_if(code, P, VALUE, COUNTER(warnings));
    sass_multiply_add(code, POINTER, VALUE, 1, COUNTERS);
    sass_move(code, VALUE, sass_number(1));
    sass_atomic(sass_when(code, WRITES), VALUE, SASS_ATOMIC_ADD, POINTER, 0, VALUE);
    sass_compare(code, WRITES, VALUE, SASS_EQUAL, sass_number(0), SASS_ALONE);

    unsigned last_page = FOUND, progress = FOUND + 1;
    sass_load(sass_when(code, IS_SUSPECT), last_page, sizeof(uint64_t), COUNTERS, COUNTER(suspect_page), true);
    sass_shift_right(code, VALUE, ADDRESS, ADDRESS + 1, sass_number(CG_PAGE_SHIFT));
    sass_add3(code, VALUE, VALUE, sass_number(1), SASS_RZ);
    sass_compare(code, ACTIVE, last_page, SASS_UNEQUAL, sass_register(VALUE), SASS_ALONE);
    sass_compare(code, ACTIVE, progress, SASS_LESS | SASS_UNSIGNED, sass_number(2), SASS_OR(ACTIVE));
    sass_compare(code, ACTIVE, progress, SASS_LESS | SASS_UNSIGNED, sass_number(2 * MAX_SUSPECTS), SASS_AND(ACTIVE));
    sass_copy_predicate(code, IS_SUSPECT, ACTIVE);
    sass_atomic(code, last_page, SASS_ATOMIC_EXCHANGE, COUNTERS, COUNTER(suspect_page), VALUE);
    sass_compare(code, WRITES, last_page, SASS_UNEQUAL, sass_register(VALUE), SASS_ALONE);
    sass_when(code, SASS_TRUE);
}

/* Points POINTER at the record that is next in its ring. */
static void take_ticket(const struct writer *writer)
{
    struct sass_code *code = writer->code;
    load_state(writer, POINTER, sizeof(uint64_t), STATE(tickets));
    sass_move(code, VALUE, sass_number(0));
    set_if(code, IS_SUSPECT, VALUE, sizeof(uint32_t));
    sass_multiply_add(code, POINTER, VALUE, 1, POINTER);
    sass_move(code, TICKET, sass_number(1));
    sass_atomic(sass_when(code, WRITES), TICKET, SASS_ATOMIC_ADD, POINTER, 0, TICKET);
    sass_and(code, VALUE, TICKET, sass_number(CG_RECORD_SLOTS - 1));
    sass_and(sass_when(code, IS_SUSPECT), VALUE, TICKET, sass_number(CG_SUSPECT_SLOTS - 1));
    sass_add3(code, VALUE, VALUE, sass_number(CG_RECORD_SLOTS), SASS_RZ);
    sass_when(code, WRITES);
    load_state(writer, POINTER, sizeof(uint64_t), STATE(records));
    sass_multiply_add(code, POINTER, VALUE, sizeof(struct cg_device_record), POINTER);
}

static void write_record(const struct writer *writer)
{
    struct sass_code *code = writer->code;
    take_ticket(writer);
    sass_store(code, POINTER, RECORD(type), sizeof(uint32_t), TYPE);
    if (writer->source->init_check) {
        sass_test_bits(sass_when(code, SASS_TRUE), P, FLAGS, sass_number(EXACT_IS_UNWRITTEN), SASS_FALSE);
        sass_move(code, VALUE, sass_register(TYPE));
        set_if(code, P, VALUE, CG_RECORD_UNWRITTEN);
        sass_store(sass_when(code, WRITES), POINTER, RECORD(type), sizeof(uint32_t), VALUE);
    }
    sass_store(code, POINTER, RECORD(address), sizeof(uint64_t), ADDRESS);
    sass_store(code, POINTER, RECORD(root), sizeof(uint64_t), ROOT);
    sass_store(code, POINTER, RECORD(bounds.start), sizeof(uint64_t), START);
    sass_store(code, POINTER, RECORD(bounds.end), sizeof(uint64_t), END);
    load_state(writer, VALUE, sizeof(uint32_t), STATE(first_site));
    sass_add3(code, VALUE, VALUE, sass_register(EXACT_SITE), SASS_RZ);
    sass_store(code, POINTER, RECORD(site), sizeof(uint32_t), VALUE);
    sass_and(code, VALUE, FLAGS, sass_number(BYTE << EXACT_SIZE_SHIFT));
    sass_test_bits(sass_when(code, SASS_TRUE), P, FLAGS, sass_number(EXACT_MAY_OVERHANG), SASS_FALSE);
    set_if(code, P, VALUE, sizeof(uint32_t));
    sass_store(sass_when(code, WRITES), POINTER, RECORD(size), sizeof(uint32_t), VALUE);
    sass_shift_right(code, VALUE, FLAGS, SASS_RZ, sass_number(EXACT_SPACE_SHIFT));
    sass_and(code, VALUE, VALUE, sass_number(~EXACT_MAY_OVERHANG >> EXACT_SPACE_SHIFT));
    sass_store(code, POINTER, RECORD(space), sizeof(uint16_t), VALUE);
    for (unsigned axis = 0; axis < 3; axis++) {
        sass_read_special(code, VALUE, SASS_BLOCK_X + axis);
        sass_store(code, POINTER, RECORD(block) + axis * sizeof(uint32_t), sizeof(uint32_t), VALUE);
        sass_read_special(code, VALUE, SASS_THREAD_X + axis);
        sass_store(code, POINTER, RECORD(thread) + axis * sizeof(uint16_t), sizeof(uint16_t), VALUE);
    }
    sass_load_constant(code, START, sizeof(uint64_t), SASS_PARAMETER_BANK, PASSED,
                       offsetof(struct cg_passed_root, label));
    sass_compare(sass_when(code, SASS_TRUE), P, PASSED, SASS_EQUAL, sass_number(0), SASS_ALONE);
    sass_move_wide(sass_when(code, P), START, sass_number(0));
    sass_store(sass_when(code, WRITES), POINTER, RECORD(passed.kind), sizeof(uint32_t), START);
    sass_store(code, POINTER, RECORD(passed.number), sizeof(uint32_t), START + 1);
    sass_fence(code);
    sass_add3(code, TICKET, TICKET, sass_number(1), SASS_RZ);
    sass_store(code, POINTER, RECORD(ticket), sizeof(uint32_t), TICKET);
    sass_fence(code);

    sass_move(sass_when(code, SASS_TRUE), VALUE, sass_number(2));
    sass_compare(code, P, TYPE, SASS_EQUAL, sass_number(CG_RECORD_SUSPECT), SASS_AND(WRITES));
    sass_atomic(sass_when(code, P), SASS_RZ, SASS_ATOMIC_ADD, COUNTERS, COUNTER(progress), VALUE);
    sass_move(sass_when(code, SASS_TRUE), TICKET, sass_number(1));
    sass_compare(code, P, TYPE, SASS_UNEQUAL, sass_number(CG_RECORD_SUSPECT), SASS_AND(WRITES));
    sass_compare(code, P, TYPE, SASS_UNEQUAL, sass_number(CG_RECORD_WARNING), SASS_AND(P));
    sass_atomic(sass_when(code, P), SASS_RZ, SASS_ATOMIC_OR, COUNTERS, COUNTER(progress), TICKET);
    sass_when(code, SASS_TRUE);
}

/* Even an access one byte too far can fault, which kills the thread that is writing the record. So wait for that. */
static void wait_for_record(struct sass_code *code)
{
    unsigned mask = FOUND, polls_left = FOUND + 1;
    sass_compare(code, ACTIVE, TYPE, SASS_UNEQUAL, sass_number(CG_RECORD_WARNING), SASS_AND(ACTIVE));
    sass_move(code, mask, sass_number(1));
    set_if(code, IS_SUSPECT, mask, ~1);
    sass_move(code, polls_left, sass_number(MAX_POLLS));
    sass_settle(code, 0);
    size_t poll = code->words.count;
    sass_load(sass_when(code, ACTIVE), VALUE, sizeof(uint32_t), COUNTERS, COUNTER(progress), true);
    sass_add3(sass_when(code, SASS_TRUE), polls_left, polls_left, sass_number(-1), SASS_RZ);
    sass_test_bits(code, P, VALUE, sass_register(mask), ACTIVE ^ SASS_NOT);
    sass_compare(code, ACTIVE, polls_left, SASS_UNEQUAL, sass_number(0), SASS_AND(P ^ SASS_NOT));
    sass_any(code, P, ACTIVE);
    sass_settle(code, 0);
    sass_branch(code, P, poll);
}

void sass_emit_exact_check(struct sass_code *code, const struct sass_source *source)
{
    struct writer writer = {code, source};
    sass_start_settled(code);
    load_state(&writer, TEMPORARY, sizeof(uint64_t), STATE(records));
    compare_wide(code, ACTIVE, TEMPORARY, SASS_UNEQUAL, sass_number(0), SASS_AND(ACTIVE));
    sass_any(code, P, ACTIVE);
    sass_return(code, EXACT_LINK, P ^ SASS_NOT);

    judge_by_bounds(&writer);
    judge_by_passed_bounds(code);
    judge_alignment(code);
    if (source->init_check)
        judge_value(code);
    sass_compare(code, ACTIVE, TYPE, SASS_UNEQUAL, sass_number(0), SASS_AND(ACTIVE));
    sass_any(code, P, ACTIVE);
    sass_return(code, EXACT_LINK, P ^ SASS_NOT);

    count(&writer);
    sass_any(code, P, WRITES);
    sass_settle(code, 0);
    size_t without_record = sass_branch(code, P ^ SASS_NOT, 0);
    write_record(&writer);
    sass_settle(code, 0);
    sass_aim(code, without_record, code->words.count);
    wait_for_record(code);
    sass_return(code, EXACT_LINK, SASS_TRUE);
}
