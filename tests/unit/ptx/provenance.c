/* Tests roots, stack frames and value ranges. libguard/ptx/analysis/facts.h defines root and origin. */
#include "libguard/ptx/analysis/frames.h"
#include "tests/unit/ptx/fixture.h"

#include <string.h>

#define USE " ld.u8 %h0, [%d0];"
#define USE_SHARED " ld.shared.u32 %r9, [%r0];"

static const struct {
    const char *body;
    const char *root; /* a register or a symbol; "" for none */
    bool is_carried;
} roots[] = {
    {"mul.wide.s32 %d1, %n, 4; add.s64 %d0, %d1, %a;" USE, "%a", false},
    {"shl.b64 %d1, %b, 2; sub.s64 %d0, %a, %d1;" USE, "%a", false},
    {"mad.lo.s64 %d0, %a, %a, %b;" USE, "%b", false},
    {"add.s64 %d0, %a, %b;" USE, "", false},
    {"cvta.to.global.u64 %d1, %b; add.s64 %d0, %a, %d1;" USE, "%b", false},
    {"ld.u64 %d1, [%a]; and.b64 %d0, %d1, -16;" USE, "%d1", false},
    {"xor.b64 %d0, %a, %b;" USE, "%d0", false},
    {"ld.u64 %d1, [%a]; cvta.to.global.u64 %d1, %d1; sub.s64 %d2, %b, %a; add.s64 %d0, %d1, %d2;" USE, "", false},
    {"sub.s64 %d1, %b, %a; shr.s64 %d1, %d1, 2; shl.b64 %d1, %d1, 2; add.s64 %d0, %a, %d1;" USE, "", false},
    {"cvta.to.global.u64 %d1, %a; mad.lo.s64 %d0, %b, -1, %d1;" USE, "", false},
    {"selp.b64 %d0, %a, %b, %q;" USE, "%d0", true},
    {"add.s64 %d1, %a, 8; selp.b64 %d0, %a, %d1, %q;" USE, "%a", false},
    {"mov.u64 %d0, %a; L: add.s64 %d0, %d0, 4; @%q bra L;" USE, "%a", false},
    {"mov.u64 %d0, %a; L:" USE " ld.u64 %d0, [%d0]; @%q bra L;", "%d0", true},
    {"mov.u32 %r1, tile; cvt.u64.u32 %d1, %r1; cvta.shared.u64 %d0, %d1;" USE, "tile", false},
    {"mov.u32 %r1, tile; mov.u32 %r2, other; sub.s32 %r3, %r2, %r1; add.s32 %r0, %r1, %r3;" USE_SHARED, "", false},
    {"mov.u32 %r1, tile; xor.b32 %r0, %r1, 256;" USE_SHARED, "", false},
    {"mov.u32 %r1, dynamic; xor.b32 %r0, %r1, 256;" USE_SHARED, "dynamic", false},
    {"mov.u32 %r1, tile; mapa.shared::cluster.u32 %r0, %r1, 1;" USE_SHARED, "%r0", true},
    {"mapa.shared::cluster.u32 %r0, %n, 1;" USE_SHARED, "", false},
    {"cvta.shared.u64 %d1, tile; mapa.u64 %d2, %d1, 1; add.s64 %d0, %d2, %a;" USE, "%d2", true},
    {"alloca.u64 %d1, %a, 16; cvta.local.u64 %d0, %d1;" USE, "%d1", true},
};

static bool is_root(const struct ptx_function *function, struct ptx_origin origin, const char *name)
{
    if (origin.kind == ORIGIN_SYMBOL)
        return strcmp(ptx_symbol_name(function, origin.root), name) == 0;
    if (!ptx_has_root(origin))
        return !*name;
    return ptx_span_is(function->job, function->registers.items[function->values.items[origin.root].reg].name, name);
}

START_TEST(the_root_is_the_one_unscaled_positive_term)
{
    const struct ptx_checks *checks = planned(roots[_i].body);
    struct ptx_origin origin = last_access(checks)->origin;
    ck_assert_msg(is_root(checks->function, origin, roots[_i].root), "%s", roots[_i].body);
    ck_assert_int_eq(origin.kind == ORIGIN_CARRIED, roots[_i].is_carried);
}
END_TEST

START_TEST(joining_is_symmetric_and_a_difference_wins)
{
    const struct ptx_origin all[] = {{.kind = ORIGIN_INTEGER},
                                     {.kind = ORIGIN_VALUE, .root = 1},
                                     {.kind = ORIGIN_VALUE, .root = 2},
                                     {.kind = ORIGIN_SYMBOL, .space = SPACE_SHARED},
                                     {.kind = ORIGIN_MIXED},
                                     {.kind = ORIGIN_DIFFERENCE}};
    for (const struct ptx_origin *a = all; a < all + CG_COUNT(all); a++) {
        ck_assert(ptx_same_root(ptx_join_origins(*a, *a, 9), *a));
        ck_assert_int_eq(ptx_join_origins(*a, all[CG_COUNT(all) - 1], 9).kind, ORIGIN_DIFFERENCE);
        for (const struct ptx_origin *b = all; b < a; b++)
            ck_assert(ptx_same_root(ptx_join_origins(*a, *b, 9), ptx_join_origins(*b, *a, 9)));
    }
}
END_TEST

START_TEST(a_local_array_ends_where_the_next_starts)
{
    const struct ptx_checks *checks =
        planned("mov.u64 %SPL, __local_depot0; add.u64 %d1, %SPL, 0; add.u64 %d2, %SPL, 16; add.s64 %d3, %d2, 8;"
                "st.local.u8 [%d1], 0; st.local.u8 [%d3], 0; st.local.u8 [%SPL+20], 0;");
    ck_assert_uint_eq(ptx_array_size(&checks->facts, checks->accesses.items[0].origin), 16);
    ck_assert_uint_eq(ptx_array_size(&checks->facts, checks->accesses.items[1].origin), 32);
    ck_assert_uint_eq(ptx_array_size(&checks->facts, checks->accesses.items[2].origin), 48);
}
END_TEST

#define ONLY_IF(predicate) "@" predicate " bra IN; ret; IN:"
#define COUNTING(first, step, comparison, limit)                                                                    \
    "mov.u32 %r5, " first "; L: mov.u32 %r1, %r5; add.s32 %r5, %r5, " step "; setp." comparison " %p0, %r5, " limit \
    "; @%p0 bra L;"

/* Each computes an index into the 64 words of `tile`. */
static const struct {
    const char *index;
    bool is_safe;
} indices[] = {
    {"and.b32 %r1, %n, 63;", true},
    {"and.b32 %r1, %n, 64;", false},
    {"shr.u32 %r1, %t, 4;", true},
    {"shr.u32 %r1, %t, 3;", false},
    {"shr.s32 %r1, %n, 26;", false},
    {"rem.u32 %r1, %n, 64;", true},
    {"rem.s32 %r1, %n, 64;", false},
    {"min.u32 %r1, %n, 63;", true},
    {"min.s32 %r1, %n, 63;", false},
    {"min.s32 %r2, %n, 63; max.s32 %r1, %r2, 0;", true},
    {"ld.u8 %h0, [%a]; cvt.u32.u16 %r2, %h0; div.u32 %r1, %r2, 4;", true},
    {"ld.s8 %h0, [%a]; cvt.u32.u16 %r2, %h0; div.u32 %r1, %r2, 4;", false},
    {"mov.u32 %r2, %laneid; sub.s32 %r1, 31, %r2;", true},
    {"mov.u32 %r2, %laneid; sub.s32 %r1, 30, %r2;", false},
    {"mov.u32 %r1, 0; @%q mov.u32 %r1, 63;", true},
    {"mov.u32 %r1, 64; @%q mov.u32 %r1, 63;", false},
    {"mov.u32 %r1, 0; L: add.s32 %r1, %r1, 1; @%q bra L;", false},
    {"setp.ge.u32 %p0, %n, 64;" ONLY_IF("!%p0") "mov.u32 %r1, %n;", true},
    {"setp.gt.u32 %p0, %n, 64;" ONLY_IF("!%p0") "mov.u32 %r1, %n;", false},
    {"setp.ge.s32 %p0, %n, 64;" ONLY_IF("!%p0") "mov.u32 %r1, %n;", false},
    {"shl.b32 %r1, %t, 1; setp.ge.s32 %p0, %t, 32;" ONLY_IF("!%p0"), true},
    {"setp.ge.s32 %p0, %t, 64; @%p0 bra JOIN; bar.sync 0; JOIN: mov.u32 %r1, %t;", false},
    {"setp.lt.u32 %p0, %n, 64; and.pred %p1, %p0, %q;" ONLY_IF("%p1") "mov.u32 %r1, %n;", true},
    {"setp.lt.u32 %p0, %n, 64; or.pred %p1, %p0, %q;" ONLY_IF("%p1") "mov.u32 %r1, %n;", false},
    {COUNTING("0", "1", "lt.s32", "64"), true},
    {COUNTING("0", "1", "le.s32", "64"), false},
    {COUNTING("0", "4", "ne.s32", "64"), true},
    {COUNTING("0", "3", "ne.s32", "64"), false},
    {COUNTING("63", "-1", "ge.s32", "0"), true},
    {COUNTING("63", "-1", "ge.u32", "0"), false},
    {COUNTING("0", "1", "lt.s32", "%n"), false},
    {COUNTING("0", "%n", "lt.s32", "64"), false},
    {"mov.u32 %r5, 0; mov.u32 %r6, 0; L: mov.u32 %r1, %r6; add.s32 %r6, %r6, 9; add.s32 %r5, %r5, 1;"
     "setp.ne.s32 %p0, %r5, 8; @%p0 bra L;",
     true},
    {"mov.u32 %r5, 0; mov.u32 %r6, 1; L: mov.u32 %r1, %r6; add.s32 %r6, %r6, 9; add.s32 %r5, %r5, 1;"
     "setp.ne.s32 %p0, %r5, 8; @%p0 bra L;",
     false},
};

START_TEST(a_check_is_dropped_only_where_ranges_prove_it)
{
    struct cg_text body = {0};
    cg_text_printf(&body, "%s mov.u32 %%r3, tile; mad.lo.s32 %%r0, %%r1, 4, %%r3; %s", indices[_i].index, USE_SHARED);
    const struct ptx_checks *checks = planned(body.data);
    cg_text_free(&body);
    ck_assert_msg(ptx_is_proved_safe(checks, last_access(checks)) == indices[_i].is_safe, "%s", indices[_i].index);
}
END_TEST

START_TEST(alignment_is_followed_around_a_loop)
{
    const struct ptx_checks *checks =
        planned("mov.u64 %d0, %a; L: st.u32 [%d0], 0; st.u64 [%d0], 0; add.s64 %d0, %d0, 12; @%q bra L;");
    ck_assert(ptx_has_aligned_offset(checks, &checks->accesses.items[0]));
    ck_assert(!ptx_has_aligned_offset(checks, &checks->accesses.items[1]));
}
END_TEST

START_TEST(only_a_rounded_word_may_overhang)
{
    const struct ptx_checks *checks =
        planned("and.b64 %d0, %a, -4; ld.u32 %r0, [%d0]; st.u32 [%d0], 0; ld.u32 %r0, [%a];");
    ck_assert(checks->accesses.items[0].may_overhang);
    ck_assert(!checks->accesses.items[1].may_overhang);
    ck_assert(!checks->accesses.items[2].may_overhang);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ptx provenance");
    TCase *tests = add_case(suite);
    tcase_add_loop_test(tests, the_root_is_the_one_unscaled_positive_term, 0, CG_COUNT(roots));
    tcase_add_test(tests, joining_is_symmetric_and_a_difference_wins);
    tcase_add_test(tests, a_local_array_ends_where_the_next_starts);
    tcase_add_loop_test(tests, a_check_is_dropped_only_where_ranges_prove_it, 0, CG_COUNT(indices));
    tcase_add_test(tests, alignment_is_followed_around_a_loop);
    tcase_add_test(tests, only_a_rounded_word_may_overhang);
    return suite;
}
