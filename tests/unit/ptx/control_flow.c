/* Tests basic blocks, dominators, loops and static single assignment form. */
#include "tests/unit/ptx/fixture.h"

START_TEST(neither_arm_of_a_branch_dominates_the_join)
{
    const struct ptx_function *function =
        planned("@%q bra ELSE; mov.u32 %r0, 1; bra JOIN; ELSE: mov.u32 %r0, 2; JOIN: st.u32 [%a], %r0;")->function;
    ck_assert(ptx_dominates(function, 0, 3));
    ck_assert(!ptx_dominates(function, 1, 3));
    ck_assert(!ptx_dominates(function, 2, 3));
    ck_assert_uint_eq(function->blocks.items[3].phis.count, 1);

    struct ptx_operand condition;
    ck_assert(ptx_edge_condition(function, 0, 1, &condition) && condition.is_negated);
    ck_assert(ptx_edge_condition(function, 0, 2, &condition) && !condition.is_negated);
}
END_TEST

START_TEST(a_register_that_is_not_read_again_gets_no_phi)
{
    const struct ptx_function *function = planned("mov.u32 %r0, 1; @%q bra JOIN; mov.u32 %r0, 2; JOIN:")->function;
    ck_assert_uint_eq(function->blocks.items[2].phis.count, 0);
}
END_TEST

START_TEST(an_indexed_branch_leads_to_each_of_its_targets_once)
{
    const struct ptx_function *function =
        planned("LIST: .branchtargets A, B, A; brx.idx %n, LIST; st.u8 [%a], 0; A: ret; B: ret;")->function;
    ck_assert_uint_eq(function->blocks.items[0].successors.count, 2);
    ck_assert_uint_eq(function->blocks.items[1].order, PTX_NONE);
}
END_TEST

START_TEST(loops_nest_and_count_their_exits)
{
    const struct ptx_function *function =
        planned("OUTER: bar.sync 0; INNER: @%q bra OUT; @%q bra INNER; @%q bra OUTER; OUT:")->function;
    ck_assert_uint_eq(function->loops.count, 2);
    const struct ptx_loop *inner = &function->loops.items[0], *outer = &function->loops.items[1];
    ck_assert_uint_eq(inner->parent, 1);
    ck_assert_uint_eq(inner->entry, outer->header);
    ck_assert_uint_eq(inner->exit_count, 2);
    ck_assert_uint_eq(outer->exit_count, 2);
    ck_assert(outer->has_inner_loop);
}
END_TEST

START_TEST(a_cycle_with_two_entries_is_no_loop)
{
    const struct ptx_checks *checks =
        planned("mov.u64 %d0, %a; @%q bra B; A: mov.u64 %d0, %b; B: st.u8 [%d0], 0; @%q bra A;");
    ck_assert_uint_eq(checks->function->loops.count, 0);
    ck_assert_int_eq(last_access(checks)->origin.kind, ORIGIN_CARRIED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ptx control flow");
    TCase *tests = add_case(suite);
    tcase_add_test(tests, neither_arm_of_a_branch_dominates_the_join);
    tcase_add_test(tests, a_register_that_is_not_read_again_gets_no_phi);
    tcase_add_test(tests, an_indexed_branch_leads_to_each_of_its_targets_once);
    tcase_add_test(tests, loops_nest_and_count_their_exits);
    tcase_add_test(tests, a_cycle_with_two_entries_is_no_loop);
    return suite;
}
