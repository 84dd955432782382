/* Tests which loops get a nest filter, a copy or limits. tests/generate.py tests what those do when they run. */
#include "libguard/ptx/checks/filters.h"
#include "tests/unit/ptx/fixture.h"

#define OUTER(body) "mov.u32 %r0, 0; A: " body " add.s32 %r0, %r0, 1; setp.lt.s32 %p0, %r0, %n; @%p0 bra A; OUT:"
#define INNER(limit, body) \
    "mov.u32 %r1, 0; B: " body " add.s32 %r1, %r1, 1; setp.lt.s32 %p1, %r1, " limit "; @%p1 bra B;"
#define STORE(index) index " mad.wide.s32 %d0, %r2, 4, %a; st.u32 [%d0], 0;"
#define CELL STORE("mad.lo.s32 %r2, %r0, %n, %r1;")
#define ROW STORE("mov.u32 %r2, %r0;")
#define IF_SMALL "setp.lt.s32 %p2, %r0, %t;"
#define MATRIX_WITH(extra) OUTER(INNER("%n", CELL extra))

static const struct {
    const char *body;
    unsigned covered, copies; /* `covered` counts filters */
} nests[] = {
    {OUTER(ROW), 0, 0},
    {OUTER(ROW "@%q bra OUT;"), 1, 1},
    {OUTER(ROW "@%q bra OUT; call stop;"), 1, 0},
    {OUTER("ld.u8 %r3, [%b];" STORE("add.s32 %r2, %r0, %r3;")), 1, 1},
    {OUTER("ld.u32 %r3, [%b];" STORE("add.s32 %r2, %r0, %r3;")), 0, 0},
    /* A guard that changes is likely to cut the envelope short, and a limit makes the filter inside cheap. */
    {OUTER(IF_SMALL "mad.wide.s32 %d0, %r0, 4, %a; @%p2 st.u32 [%d0], 0;"), 0, 0},
    {OUTER(IF_SMALL "mad.wide.s32 %d0, %r0, 12, %a; @%p2 st.u32 [%d0], 0;"), 1, 1},
    {OUTER(STORE("mul.lo.s32 %r2, %r0, %r0;")), 0, 0},
    /* The counter's last value ends the loop before it reaches the store, so the envelope would always be too long. */
    {"mov.u32 %r0, 0; A: setp.ge.s32 %p0, %r0, %n; @%p0 bra OUT;" ROW "@%q bra OUT; add.s32 %r0, %r0, 1; bra A; OUT:",
     0, 0},
    {MATRIX_WITH(""), 1, 1},
    {OUTER(INNER("%r0", CELL)), 0, 0},
    {OUTER("mov.u32 %r2, %r0; @%q bra J; add.s32 %r2, %r0, 4; J:" STORE("")), 1, 1},
    {OUTER("mov.u32 %r2, %r0; setp.eq.s32 %p2, %r0, 7; @%p2 bra J; add.s32 %r2, %r0, 4; J:" STORE("")), 0, 0},
    {OUTER("ld.u64 %a, [%b];" INNER("%n", CELL)), 0, 0},
    {OUTER("ld.u64 %d1, [%b]; st.u8 [%d1], 0;" INNER("%n", CELL)), 1, 0},
    {OUTER("bar.sync 0;" INNER("%n", CELL "@%q bra NEXT;") "NEXT:"), 1, 1},
    {MATRIX_WITH("bar.sync 0;"), 1, 0},
    {MATRIX_WITH("activemask.b32 %r4;"), 1, 0},
    {MATRIX_WITH("shfl.sync.down.b32 %r4, %r4, 1, 31, -1;"), 1, 0},
    {MATRIX_WITH("ld.volatile.u32 %r4, [%d0];"), 1, 0},
    {MATRIX_WITH("{ .reg .b32 %own; mov.u32 %own, 0; }"), 1, 1},
    {MATRIX_WITH(".reg .b32 %own; mov.u32 %own, 0;"), 1, 0},
    {MATRIX_WITH("{ .shared .b32 own; mov.u32 %r4, own; }"), 1, 0},
};

START_TEST(a_nest_is_covered_and_copied_only_where_that_is_sound)
{
    struct ptx_checks *checks = planned(nests[_i].body);
    unsigned covered = 0, copies = 0;
    ptx_emit_checks(checks);
    for (uint32_t b = 0; b < checks->function->blocks.count; b++)
        for (uint32_t i = 0; i < checks->checkpoints[b].count; i++)
            covered += checks->checkpoints[b].items[i].nest_failed != NULL;
    for (uint32_t loop = 0; loop < checks->function->loops.count; loop++)
        covered += checks->loops[loop].groups.count && checks->loops[loop].nest_failed;
    for (uint32_t i = 0; i < checks->code.insertions.count; i++)
        copies += checks->code.insertions.items[i].copy != NULL;
    ck_assert_uint_eq(covered, nests[_i].covered);
    ck_assert_uint_eq(copies, nests[_i].copies);
}
END_TEST

START_TEST(a_warp_enters_a_copy_together_and_the_copy_has_labels_of_its_own)
{
    struct cg_unit unit = rewritten(kernel_with(MATRIX_WITH("")), &usual_settings);
    ck_assert_uint_eq(occurrences(unit.text.data, "st.u32 [%d0], 0;"), 2);
    ck_assert_uint_eq(occurrences(unit.text.data, "vote.sync.any"), 1);
    ck_assert_uint_eq(occurrences(unit.text.data, " B:"), 1);
    ck_assert_uint_eq(occurrences(unit.text.data, "bra B;"), 1);
    ck_assert_uint_eq(unit.site_count, 1);
    cg_unit_free(&unit);
}
END_TEST

static const char *const headers_without_copies[] = {
    ".version 6.1\n.target sm_70\n.address_size 64\n",
    ".version 8.0\n.target sm_90, debug\n.address_size 64\n",
};

START_TEST(old_and_debug_code_is_not_copied)
{
    struct ptx_checks *checks = planned_for(headers_without_copies[_i], MATRIX_WITH(""));
    ptx_emit_checks(checks);
    for (uint32_t i = 0; i < checks->code.insertions.count; i++)
        ck_assert_ptr_null(checks->code.insertions.items[i].copy);
}
END_TEST

START_TEST(a_product_is_repeated_in_the_original_but_not_in_the_copy)
{
    struct cg_unit unit = rewritten(
        kernel_with(OUTER("mul.f32 %f0, %f1, %f2;" ROW "add.f32 %f3, %f3, %f0; @%q bra OUT;")), &usual_settings);
    ck_assert_uint_eq(occurrences(unit.text.data, "add.f32"), 2);
    ck_assert_uint_eq(occurrences(unit.text.data, "mul.f32"), 3);
    cg_unit_free(&unit);
}
END_TEST

START_TEST(the_copy_keeps_what_checks_after_the_loop_need)
{
    struct cg_unit unit =
        rewritten(kernel_with(OUTER(ROW "ld.u64 %d5, [%b]; @%q bra OUT;") "st.u8 [%d5], 0;"), &usual_settings);
    ck_assert_uint_eq(occurrences(unit.text.data, ", %d5;"), 2);
    cg_unit_free(&unit);
}
END_TEST

START_TEST(a_filter_does_not_use_the_product_that_its_loop_adds)
{
    struct cg_unit unit = rewritten(
        kernel_with("mul.wide.s32 %d1, %n, 4; mov.u64 %d0, %a;" OUTER("st.u32 [%d0], 0; add.s64 %d0, %d0, %d1;")),
        &usual_settings);
    ck_assert_uint_eq(occurrences(unit.text.data, "mul.lo.s64"), 1);
    cg_unit_free(&unit);
}
END_TEST

#define SQUARE "mul.lo.s32 %r2, %r0, %r0;"
#define ELEMENT(index, scale, array) "mad.wide.s32 %d0, " index ", " scale ", " array "; st.u32 [%d0], 0;"

static const struct {
    const char *body;
    unsigned limits;
} limited[] = {
    {OUTER(SQUARE ELEMENT("%r2", "4", "%a")), 1},
    {OUTER(SQUARE ELEMENT("%r2", "4", "%a") "not.b32 %r3, %r2;" ELEMENT("%r3", "4", "%a")), 1},
    {OUTER(SQUARE ELEMENT("%r2", "4", "%a") ELEMENT("%r2", "8", "%a")), 2},
    {OUTER(SQUARE ELEMENT("%r2", "4", "%a") ELEMENT("%r2", "4", "%b")), 2},
    {"mad.wide.s32 %d1, %n, 4, %a;" OUTER(SQUARE ELEMENT("%r2", "4", "%d1")), 1},
    {OUTER(SQUARE "mad.wide.s32 %d1, %r0, 4, %a;" ELEMENT("%r2", "4", "%d1")), 0},
    {OUTER(SQUARE ELEMENT("%r2", "12", "%a")), 0},
    {OUTER(SQUARE ELEMENT("%r2", "2", "%a")), 0},
    /* These three share one filter, which tests no index. */
    {OUTER(SQUARE IF_SMALL ELEMENT("%r2", "4", "%a") "@%q st.u32 [%d0+4], 0; @%p2 st.u32 [%d0+8], 0;"), 0},
};

START_TEST(indices_into_one_unchanging_array_share_a_limit)
{
    struct ptx_checks *checks = planned(limited[_i].body);
    ptx_emit_checks(checks);
    ck_assert_uint_eq(checks->loops[0].limits.count, limited[_i].limits);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ptx nests");
    TCase *tests = add_case(suite);
    tcase_add_loop_test(tests, a_nest_is_covered_and_copied_only_where_that_is_sound, 0, CG_COUNT(nests));
    tcase_add_test(tests, a_warp_enters_a_copy_together_and_the_copy_has_labels_of_its_own);
    tcase_add_loop_test(tests, old_and_debug_code_is_not_copied, 0, CG_COUNT(headers_without_copies));
    tcase_add_test(tests, a_product_is_repeated_in_the_original_but_not_in_the_copy);
    tcase_add_test(tests, the_copy_keeps_what_checks_after_the_loop_need);
    tcase_add_test(tests, a_filter_does_not_use_the_product_that_its_loop_adds);
    tcase_add_loop_test(tests, indices_into_one_unchanging_array_share_a_limit, 0, CG_COUNT(limited));
    return suite;
}
